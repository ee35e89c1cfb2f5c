"""The terms of a problem and the rules between them, settled before any row is read.

A term's columns enter together, so every rule is one between terms.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from parsubset.data.expressions import Expression
from parsubset.data.table import as_spelled, listed, unknown
from parsubset.errors import InputError
from parsubset.search.constraints import Constraints

MAX_SEARCH_COLUMNS = 5_000  # the constraints and R are square

Term = tuple[str, ...]  # the labels of the variables that it multiplies
Columns = tuple[int, ...]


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
        name, labelled, count = int(name), str(name) in self.columns, len(self.positions)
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
    return sorted(re.sub(r"[\s`]", "", name).replace('"', "'").split(":"))


def check_search_limit(columns: int) -> None:
    if columns > MAX_SEARCH_COLUMNS:
        raise InputError(
            f"there are {columns:,} predictor columns, and the limit for choosing subsets is "
            f"{MAX_SEARCH_COLUMNS:,}; exclude some, or screen them with the lasso"
        )


class Rules(NamedTuple):
    """The constraints as lists of column positions. Each term of several columns is a group."""

    include: Columns = ()
    groups: Sequence[Columns] = ()
    requires: Sequence[tuple[Columns, Columns]] = ()
    exclusive: Sequence[Sequence[Columns]] = ()

    def constraints(self, names: Sequence[str]) -> Constraints:
        check_search_limit(len(names))
        built = Constraints.build(len(names), *self)
        for alternatives in self.exclusive:
            forced = [names[j] for term in alternatives for j in term if built.forced[j]]
            if sum(built.forced[list(term)].any() for term in alternatives) > 1:
                raise InputError(
                    f"include forces {listed(forced)} into every model (with their groups and "
                    "main effects), but they are exclusive"
                )
            for one, other in combinations(filter(None, alternatives), 2):
                if built.needs[one[0], other[0]] and built.needs[other[0], one[0]]:
                    pair = listed(dict.fromkeys([names[one[0]], names[other[0]]]))
                    raise InputError(f"{pair} must enter together, and so cannot be exclusive")
        return built


class Choices:
    """The user's options, as terms. `kept` holds the terms that may enter."""

    def __init__(
        self, terms: Terms, include: Any, exclude: Any, groups: Any, exclusive: Any, hierarchy: bool
    ) -> None:
        self._include = terms.find("include", include)
        self._groups = [terms.find("groups", group) for group in _lists("groups", groups)]
        self._exclusive = [
            [terms.find("exclusive", name) for name in names]
            for names in _lists("exclusive", exclusive)
        ]
        self._requires = terms.margins() if hierarchy else []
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
        return Rules(
            positions(self._include),
            [group for group in groups if len(group) > 1],
            [pair for pair in requires if all(pair)],
            [list(filter(None, map(positions, terms))) for terms in self._exclusive],
        )


def _lists(option: str, lists: Any) -> list[Any]:
    if lists is None:
        return []
    lists = lists.values() if isinstance(lists, Mapping) else lists
    lists = list(lists) if isinstance(lists, Iterable) else [lists]
    if any(isinstance(names, str) or not isinstance(names, Iterable) for names in lists):
        raise InputError(f"{option} takes a list of lists, such as [['a', 'b'], ['c', 'd']]")
    return lists
