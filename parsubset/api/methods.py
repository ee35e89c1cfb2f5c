"""The register of methods, and how each reads its data."""

import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.data.preparing import prepare
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.named import FAMILIES
from parsubset.options.declare import Keywords, Options, declared, takes
from parsubset.options.subsets import Grouped, Rows, TermRules
from parsubset.results.sequence import ModelSequence
from parsubset.search.constraints import Constraints

Given = TypeVar("Given", bound=Rows)
Fitted = TypeVar("Fitted", bound=ModelSequence)
_FITS: dict[Any, Callable[[Design, Any], Any]] = {}


def method(
    options: Callable[Keywords, Given],
) -> Callable[[Callable[[Design, Given], Fitted]], Callable[Keywords, Fitted]]:
    """Register a fit of a design, and make it a public function that reads its own data."""

    def register(fit: Callable[[Design, Given], Fitted]) -> Callable[Keywords, Fitted]:
        @functools.wraps(fit)
        def from_the_data(given: Given) -> Fitted:
            return fit(read(given), given)

        _FITS[options] = fit
        return takes(options)(from_the_data)

    return register


@dataclass(frozen=True)
class Method:
    """A registered fit with its options, but without the rows, so that it is cheap to send."""

    options: Any

    @classmethod
    def of(cls, options: Rows) -> "Method":
        bulky = dict.fromkeys(
            [
                "X",
                "y",
                "data",
                "weights",
                "offset",
                "client",
                "exclude",
                "include",
                "exclusive",
                "requires",
            ]
        )
        if getattr(options, "groups", None) is not None:
            bulky["groups"] = ()
        return cls(options).changed(**bulky)

    def changed(self, **changes: Any) -> "Method":
        """With other values for those of these options that the method has."""
        known = declared(type(self.options))
        return Method(
            replace(self.options, **{name: changes[name] for name in changes.keys() & known.keys()})
        )

    @property
    def needs_rows(self) -> bool:
        """Whether R is not enough, or not the quickest way, for the fit."""
        return (
            not isinstance(self.options, TermRules)
            or getattr(self.options, "family", "") != "gaussian"
        )

    def fit(self, design: Design) -> Any:
        return _FITS[type(self.options)](design, self.options)


def family_of(options: Options) -> Family:
    return FAMILIES[getattr(options, "family", "gaussian")]


def read(options: Rows, reserved: Sequence[str] = (), own_coding: bool = False) -> Design:
    """The checked design. The `reserved` columns are no candidates, unless a formula names them."""
    keywords = {
        name: getattr(options, name) for name in declared(TermRules) if hasattr(options, name)
    }
    keywords |= {name: getattr(options, name) for name in declared(Rows)}
    searches, labels = isinstance(options, TermRules), None
    if isinstance(options, Grouped) and not searches:
        keywords["groups"], labels = _lists_or_labels(options.groups)
    design = prepare(
        **keywords,
        response=family_of(options).response,
        positive=getattr(options, "positive", None),
        own_coding=own_coding or (searches and not getattr(options, "ridge", 0)),
        client=getattr(options, "client", None),
        reserved=reserved,
    )
    if searches:
        _name_terms_too_wide(
            design, getattr(options, "size", None) or getattr(options, "max_size", None)
        )
    return design if labels is None else _with_labels(design, labels)


def group_labels(design: Design) -> Ints:
    """Each column's group, where factors and the user's lists join columns, as in the search."""
    return Constraints.of(
        design.rules._replace(requires=(), exclusive=()), design.encoding.names
    ).term_of


def _name_terms_too_wide(design: Design, max_size: int | None) -> None:
    terms = design.encoding.terms if design.encoding.recipes else {}
    spare = set(design.encoding.spare)
    widths = {name: len(set(columns) - spare) for name, columns in terms.items()}
    for group in design.rules.groups if max_size else ():
        if design.encoding.term_at(group[0]) != design.encoding.term_at(group[-1]):
            widths[" + ".join(dict.fromkeys(map(design.encoding.term_at, group)))] = len(
                set(group) - spare
            )
    if wide := [
        f"{name} ({width} columns)"
        for name, width in widths.items()
        if max_size and width > max_size
    ]:
        more = f" and {len(wide) - 5} more" * (len(wide) > 5)
        warnings.warn(
            f"a term enters whole, so a size of at most {max_size} leaves no room for all of "
            f"{', '.join(wide[:5])}{more}; raise max_size to let such a term in",
            stacklevel=5,
        )


def _lists_or_labels(groups: Any) -> tuple[list[Any] | None, Any]:
    """A path's `groups` holds lists of columns, as for the search, or else one label a column."""
    if groups is not None and not pd.api.types.is_list_like(groups):
        kind = type(groups).__name__
        raise InputError(f"groups must be lists of columns, or one label a column, not a {kind}")
    if isinstance(groups, Iterator):
        groups = list(groups)
    if isinstance(groups, dict):
        groups = pd.Series(groups)
    if groups is None or all(map(pd.api.types.is_list_like, groups)):
        return None if groups is None else list(groups), None
    return None, groups


def _with_labels(design: Design, groups: Iterable[Any]) -> Design:
    names = design.encoding.names
    if isinstance(groups, pd.Series) and not pd.api.types.is_integer_dtype(groups.index):
        groups = groups.reindex(names)
    labels = pd.factorize(pd.Series(groups))[0]
    if len(labels) != len(names):
        raise InputError(
            f"groups has {len(labels)} labels for {len(names)} columns; give one label a column, "
            "or lists of columns such as [['a', 'b'], ['c', 'd']]"
        )
    if labels.min() < 0:
        raise InputError(f"groups has no label for column {names[labels.argmin()]!r}")
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    return design.with_rules(
        design.rules._replace(groups=[tuple(some.tolist()) for some in members if len(some) > 1])
    )
