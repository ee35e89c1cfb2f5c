"""The user's rules on a model's fit, checked and by the positions of columns."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from parsubset.data.encoding import Encoding
from parsubset.data.rules import EVERY, MARGINAL, Rules
from parsubset.data.terms import Terms
from parsubset.errors import InputError

SIGNS = {1: 1, "+": 1, -1: -1, "-": -1, "marginal": MARGINAL}


def with_fit_rules(
    rules: Rules,
    terms: Callable[[], Terms],
    encoding: Encoding,
    signs: Any = None,
    bounds: Any = None,
    **limits: Any,
) -> Rules:
    """`terms` is called only if a rule names one, since there may be a million."""

    def by_column(option: str, given: Any, read: Callable[[Any, str], Any]) -> list[Any]:
        """In the columns' order, so that a checkpoint knows the same rules in any other."""
        if not hasattr(given, "items"):
            return [] if given is None else [(EVERY, read(given, ""))]
        known, found = terms(), dict[int, Any]()
        for name, value in given.items():
            for term in map(":".join, known.find(option, name)):
                columns = encoding.terms.get(term, ())  # it may be excluded
                if len(columns) > 1:
                    raise InputError(
                        f"{option} has {term!r}, which has {len(columns)} columns, as a factor or "
                        f"a spline does; only a term of one column can have {option}"
                    )
                rule = read(value, f" for {term!r}")
                if any(found.setdefault(column, rule) != rule for column in columns):
                    raise InputError(f"{option} has {term!r} twice, with different values")
        return sorted(found.items())

    rules = rules._replace(
        signs=by_column("signs", signs, _sign),
        bounds=[(j, *ends) for j, ends in by_column("bounds", bounds, _ends)],
        **dict[str, Any]({name: most and float(most) for name, most in limits.items()}),
    )
    _refuse_empty_ranges(rules, encoding)
    return rules


def _sign(given: Any, where: str) -> int:
    word = given.lower() if isinstance(given, str) else given
    if not isinstance(word, str | Real) or word not in SIGNS:
        advice = "" if where else ", or a dict of those such as {'income': -1}"
        raise InputError(f"signs{where} must be 1, -1 or 'marginal'{advice}, not {given!r}")
    return SIGNS[word]  # type: ignore[index]


def _ends(given: Any, where: str) -> tuple[float | None, float | None]:
    ends = list(given) if np.iterable(given) else []
    if len(ends) != 2 or not all(end is None or isinstance(end, Real) for end in ends):
        raise InputError(f"bounds{where} must be a pair such as (0, 2) or (0, None), not {given!r}")
    low, high = -np.inf if ends[0] is None else ends[0], np.inf if ends[1] is None else ends[1]
    if not low < high:
        raise InputError(f"bounds{where} is an empty range: {low:g} is not below {high:g}")
    return float(low) if low > -np.inf else None, float(high) if high < np.inf else None


def _refuse_empty_ranges(rules: Rules, encoding: Encoding) -> None:
    signs = dict(rules.signs)
    for column, low, high in rules.bounds:
        for signed in signs if column == EVERY else signs.keys() & {column, EVERY}:
            sign, named = signs[signed], max(column, signed)
            end = {1: high, -1: low}.get(sign)
            if end is None or end * sign > 0:
                continue
            if column == signed or named in encoding.numeric:  # EVERY leaves factors out
                where = "" if named == EVERY else f" for {encoding.names[named]!r}"
                raise InputError(
                    f"signs and bounds leave an empty range{where}: the sign is {sign:+}, and the "
                    f"bounds are ({low}, {high})"
                )
