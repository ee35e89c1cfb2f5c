"""From any method's options to its design."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.design.design import Design
from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.named import FAMILIES
from parsubset.io.messages import warn
from parsubset.options.declare import Options, declared
from parsubset.options.subsets import ModelOptions, Outcome, Rows, TermRules
from parsubset.search.constraints import Constraints

MOST_NAMED = 5  # terms in one warning


def family_of(options: Options) -> Family:
    family = FAMILIES[getattr(options, "family", "gaussian")]
    if not isinstance(options, Outcome):
        return family()
    given = {name: getattr(options, name) for name in ("theta", "power")}
    given = {name: float(value) for name, value in given.items() if value is not None}
    for name in given.keys() - _settings_of(family):
        owner = next(key for key, other in FAMILIES.items() if name in _settings_of(other))
        raise InputError(f"{name} is for family={owner!r}, not {family.name!r}")
    return family(**given, **dict.fromkeys(_settings_of(family) & {"against_first"}, True))


def _settings_of(family: type[Family]) -> set[str]:
    return {field.name for field in fields(family)}


def read(
    options: Rows,
    reserved: Mapping[str, str] | None = None,
    needs_rows: bool = False,
    client: Any = None,
) -> Design:
    """The checked design. The other arguments are as for `prepare`."""
    names = [*declared(Rows), *declared(TermRules), "positive", "absorb"]
    keywords = {name: getattr(options, name) for name in names if hasattr(options, name)}
    labels = None
    if "groups" in keywords and not isinstance(options, ModelOptions):
        keywords["groups"], labels = _lists_or_labels(keywords["groups"])
    # A penalty depends on the coding, so a penalised fit keeps that of the whole formula.
    is_shrunken = isinstance(options, ModelOptions) and options.ridge > 0
    design = prepare(
        **keywords,
        family=family_of(options),
        own_coding=isinstance(options, TermRules) and not is_shrunken,
        client=getattr(options, "client", None) or client,
        reserved=reserved,
        needs_rows=needs_rows,
    )
    if labels is not None:
        design = _with_labels(design, labels)
    if design.response.groups and not isinstance(options, Outcome):
        raise InputError("a penalised path cannot have a random intercept; best_subsets can")
    name_terms_too_wide(design, getattr(options, "size", None) or getattr(options, "max_size", 0))
    return design


def group_labels(design: Design) -> Ints:
    """Each column's group, where factors and the user's lists join columns, as in the search."""
    rules = design.rules._replace(requires=(), exclusive=())
    return Constraints.of(rules, design.encoding.names).term_of


def name_terms_too_wide(design: Design, max_size: int | None) -> None:
    """Warn of the terms that have more columns than any model may."""
    if not max_size or not design.rules.groups:
        return
    term_of = group_labels(design)
    widths = np.bincount(np.delete(term_of, design.encoding.spare))
    if len(wide := np.flatnonzero(widths > max_size)):
        names = design.encoding.term_names(term_of, design.rules.labels)
        shown = ", ".join(f"{names[term]} ({widths[term]} columns)" for term in wide[:MOST_NAMED])
        if len(wide) > MOST_NAMED:
            shown += f" and {len(wide) - MOST_NAMED} more"
        warn(
            f"a term enters whole, so a size of at most {max_size} leaves no room for all of "
            f"{shown}; raise max_size to let such a term in"
        )


def _lists_or_labels(groups: Any) -> tuple[list[Any] | None, Any]:
    """A path's `groups` holds lists of columns, as for the search, or else one label a column."""
    if groups is None:
        return None, None
    if not pd.api.types.is_list_like(groups):
        kind = type(groups).__name__
        raise InputError(f"groups must be lists of columns, or one label a column, not a {kind}")
    if isinstance(groups, Iterator):
        groups = list(groups)
    if isinstance(groups, dict):
        groups = pd.Series(groups)
    if all(map(pd.api.types.is_list_like, groups)):
        return list(groups), None
    return None, groups


def _with_labels(design: Design, groups: Any) -> Design:
    """The labels take the place of all other groups, those of factors too."""
    encoding = design.encoding
    usual = np.delete(np.arange(len(encoding.names)), encoding.spare)
    names = [encoding.names[j] for j in usual]
    if isinstance(groups, pd.Series) and not pd.api.types.is_integer_dtype(groups.index):
        groups = groups.reindex(names)
    codes = pd.factorize(pd.Series(groups))[0]
    if len(codes) != len(names):
        raise InputError(
            f"groups has {len(codes)} labels for {len(names)} columns; give one label a column, "
            "or lists of columns such as [['a', 'b'], ['c', 'd']]"
        )
    if codes.min() < 0:
        raise InputError(f"groups has no label for column {names[codes.argmin()]!r}")
    # A spare column follows the usual ones of its term, and goes with the last of them.
    labels = codes[np.searchsorted(usual, np.arange(len(encoding.names)), side="right") - 1]
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    lists = [tuple(columns.tolist()) for columns in members if len(columns) > 1]
    return replace(design, rules=design.rules._replace(groups=lists))
