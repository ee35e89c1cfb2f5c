"""The terms of a problem and the rules between them, settled before any row is read.

A term's columns enter together, so every rule is one between terms.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from parsubset.data.expressions import Expression
from parsubset.data.rules import Columns, Rules
from parsubset.data.table import as_spelled, listed, unknown
from parsubset.errors import InputError

MAX_DENSE_COLUMNS = 5_000  # R is square

Term = tuple[str, ...]  # the labels of the variables that it multiplies


@dataclass(frozen=True)
class Terms:
    """The candidates, and the ways in which a user may name one."""

    terms: Sequence[Term]
    columns: Collection[str]  # of the data
    positions: Sequence[str]  # what a position names
    expressions: Mapping[str, Expression] = field(default_factory=dict)

    def inputs(self, label: str) -> tuple[str, ...]:
        return self.expressions[label].inputs if label in self.expressions else (label,)

    def find(self, option: str, names: Any) -> list[Term]:
        """The terms that these names or positions stand for."""
        if names is None:
            return []
        nested_label = isinstance(names, tuple) and str(names) in self.columns
        if nested_label or isinstance(names, str) or not isinstance(names, Iterable):
            return self._find(option, self._name(option, names))
        return list(dict.fromkeys(term for name in names for term in self.find(option, name)))

    def margins(self) -> list[tuple[Term, Term]]:
        """Each interaction, paired with each term that it contains."""
        interactions = [term for term in self.terms if len(term) > 1]
        known = {frozenset(term): term for term in self.terms} if interactions else {}
        return [
            (term, known[part])
            for term in interactions
            for order in range(1, len(term))
            for part in map(frozenset, combinations(term, order))
            if part in known
        ]

    @cached_property
    def _named(self) -> dict[str, Term]:
        return {":".join(term): term for term in self.terms}

    def _name(self, option: str, name: Any) -> str:
        if isinstance(name, bool | np.bool_):
            raise InputError(f"{option} takes names or positions, not True and False")
        if not isinstance(name, int | np.integer):
            return str(name)
        name, count = int(name), len(self.positions)
        labelled = str(name) in self.columns
        if not 0 <= name < count:
            if labelled:
                return str(name)
            raise InputError(f"{option} has position {name}; positions run from 0 to {count - 1}")
        if labelled and self.positions[name] != str(name):
            raise InputError(
                f"{option} has {name}, which is one column's name and another's position; "
                f"write '{name}' or {self.positions[name]!r}"
            )
        return self.positions[name]

    def _find(self, option: str, name: str) -> list[Term]:
        if name not in self._named:
            name = as_spelled(name, self.columns)
        if name in self._named:
            return [self._named[name]]
        if name in self.columns:
            using = [t for t in self.terms if any(name in self.inputs(label) for label in t)]
            if option == "exclude":
                return using
            if not using:
                raise InputError(f"{option} has {name!r}, which is not among the predictors")
            return [term for term in using if len(term) == min(map(len, using))]
        # Another spelling of a term, or one of its columns: `b:a`, `I(x**2)`, `colour[T.red]`.
        for spelling in _spelling(name), _spelling(re.sub(r"\[[^\[]*\](?=:|$)", "", name)):
            alike = [term for text, term in self._named.items() if _spelling(text) == spelling]
            if len(alike) == 1:
                return alike
        raise unknown(f"in {option}, the name", name, self._named)


def _spelling(name: str) -> list[str]:
    labels = re.sub(r"[\s`]", "", name).replace('"', "'").replace("^", "**").split(":")
    return sorted(re.sub(r"^(?:C|factor|as\.factor)\((.*)\)$", r"\1", label) for label in labels)


def check_dense_limit(columns: int) -> None:
    if columns > MAX_DENSE_COLUMNS:
        raise InputError(
            f"there are {columns:,} predictor columns, and the limit for this is "
            f"{MAX_DENSE_COLUMNS:,}; best_subsets takes more, with a small max_size"
        )


class Choices:
    """The user's options, as terms. `kept` holds the terms that may enter."""

    def __init__(
        self,
        terms: Terms,
        include: Any = None,
        exclude: Any = None,
        groups: Any = None,
        exclusive: Any = None,
        hierarchy: bool = True,
        requires: Any = None,
    ) -> None:
        self._include = terms.find("include", include)
        self._groups = [terms.find("groups", group) for group in _lists("groups", groups)]
        self._exclusive = [
            [terms.find("exclusive", name) for name in names]
            for names in _lists("exclusive", exclusive)
        ]
        self._labels = list(map(str, groups)) if isinstance(groups, Mapping) else []
        self.margins = terms.margins() if hierarchy else []
        self._requires = self.margins + _requirements(terms, requires)
        out, count = set(terms.find("exclude", exclude)), 0
        while len(out) > count:  # what needs an excluded term is excluded too
            count = len(out)
            out.update(term for term, needed in self._requires if needed in out)
            out.update(*(group for group in self._groups if not out.isdisjoint(group)))
        if both := [":".join(term) for term in self._include if term in out]:
            raise InputError(
                f"{listed(both)} is in include, but exclude has it, or a term that it needs"
            )
        self.kept = [term for term in terms.terms if term not in out]

    def rules(self, columns: Mapping[str, Columns]) -> Rules:
        """The same by position, given each kept term's columns."""

        def positions(terms: Iterable[Term]) -> Columns:
            return tuple(j for term in terms for j in columns.get(":".join(term), ()))

        groups = [*map(positions, self._groups), *columns.values()]
        requires = [(positions([term]), positions([needed])) for term, needed in self._requires]
        named = zip(groups, self._labels, strict=False)
        return Rules(
            positions(self._include),
            [group for group in groups if len(group) > 1],
            [pair for pair in requires if all(pair)],
            [list(filter(None, map(positions, terms))) for terms in self._exclusive],
            [(group[0], label) for group, label in named if group],
        )


def _requirements(terms: Terms, requires: Any) -> list[tuple[Term, Term]]:
    if requires is not None and not isinstance(requires, Mapping):
        raise InputError("requires takes a dict of lists, such as {'I(x**2)': ['x']}")
    return [
        (term, needed)
        for name, others in (requires or {}).items()
        for term in terms.find("requires", name)
        for needed in terms.find("requires", others)
    ]


def _lists(option: str, lists: Any) -> list[Any]:
    if lists is None:
        return []
    lists = lists.values() if isinstance(lists, Mapping) else lists
    lists = list(lists) if isinstance(lists, Iterable) else [lists]
    if any(isinstance(names, str) or not isinstance(names, Iterable) for names in lists):
        raise InputError(f"{option} takes a list of lists, such as [['a', 'b'], ['c', 'd']]")
    return lists
