"""The rules on a fit, and what they cost, in words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from parsubset.data.rules import EVERY, MARGINAL
from parsubset.design.design import Design
from parsubset.report.text import joined
from parsubset.search.criteria import label_of

if TYPE_CHECKING:
    from parsubset.results.subset_table import Cost

MOST_NAMES = 40


def stated(design: Design, names: Iterable[str]) -> list[str]:
    """These rules, as they were given."""

    def shown(name: str, value: Any) -> str:
        if not isinstance(value, list | tuple):
            return f"{value:g}"
        parts = []
        for column, *rule in value:
            if name == "signs":
                text = "marginal" if rule[0] == MARGINAL else f"{rule[0]:+}"
            else:
                text = f"({', '.join('None' if end is None else f'{end:g}' for end in rule)})"
            if column == EVERY:
                return text
            parts.append(f"{design.encoding.names[column]}: {text}")
        return f"{{{joined(parts, MOST_NAMES)}}}"

    return [f"{name}={shown(name, design.rules.on_fit[name])}" for name in names]


def rules_note(design: Design) -> list[str]:
    rules = stated(design, design.rules.on_fit)
    return [f"Rules: {', '.join(rules)}."] if rules else []


def cost_note(cost: Cost | None) -> list[str]:
    if cost is None:
        return []
    label, found = label_of(cost.criterion), "" if cost.proven else " that was found"
    if not cost.ahead:
        return [f"The rules cost nothing: the best model{found} by {label} keeps them."]
    breach = f", and breaks {' and '.join(cost.broken)}" if cost.broken else ""
    return [
        f"Without the rules, the best model{found} is {cost.ahead:.4g} ahead by {label}{breach}. "
        f"Its terms: {joined(cost.terms, MOST_NAMES)}"
    ]
