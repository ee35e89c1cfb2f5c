"""A path's arguments, checked."""

from collections.abc import Iterator, Mapping, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design, prepare
from parsubset.errors import InputError
from parsubset.families.families import GAUSSIAN, Family

MOST_CLASSES = 200  # the Hessian has a row for each class of each active predictor


def read(X: Any, y: Any, family: Family = GAUSSIAN, **keywords: Any) -> Design:
    """The checked design. A fold of cross-validation is one already."""
    return X if isinstance(X, Design) else prepare(X, y, response=family.response, **keywords)


def read_grouped(X: Any, y: Any, groups: Any, **keywords: Any) -> tuple[Design, Ints]:
    """The design, and each column's group counted from 0.

    `groups` holds lists of columns, as for the search, or else one label a column.
    """
    if groups is not None and not pd.api.types.is_list_like(groups):
        kind = type(groups).__name__
        raise InputError(f"groups must be lists of columns, or one label a column, not a {kind}")
    if isinstance(groups, Iterator):
        groups = list(groups)
    if isinstance(groups, dict):
        groups = pd.Series(groups)
    if groups is None or all(map(pd.api.types.is_list_like, groups)):
        design = read(X, y, groups=None if groups is None else list(groups), **keywords)
        return design, joint_columns(design)
    design = read(X, y, **keywords)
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
    return design, labels


def row_count(given: Any) -> int:
    """The number of rows in an array, a frame or a dict of columns."""
    rows = next(iter(given.values()), ()) if isinstance(given, Mapping) else given
    return len(rows) if isinstance(rows, Sized) else 0


def joint_columns(design: Design) -> Ints:
    """Each column's group, where factors and the user's lists join columns, as in the search."""
    labels = np.arange(len(design.encoding.names))
    for group in design.rules.groups:
        joined = labels[list(group)]
        labels[np.isin(labels, joined)] = joined[:1]
    return pd.factorize(labels)[0]


def response(design: Design, family: Family) -> tuple[Floats, tuple[Any, ...]]:
    """y with one column an output, and the classes or responses that those stand for."""
    y, name = design.y, design.response_names[0]
    if family.response == "classes":
        classes = tuple(design.classes)
        if len(classes) < 2 or (family.name == "binomial" and len(classes) > 2):
            need = "2, or family='multinomial'" if len(classes) > 2 else "at least 2"
            raise InputError(f"{name!r} has {len(classes)} classes; {family.name} needs {need}")
        if len(classes) > MOST_CLASSES:
            raise InputError(f"{name!r} has {len(classes):,} classes; the limit is {MOST_CLASSES}")
        indicators = (y[:, None] == np.arange(len(classes))).astype(float)
        return indicators[:, 1:] if family.name == "binomial" else indicators, classes
    if family.name == "poisson" and y.min() < 0:
        row = design.kept[y.argmin()] + 1
        raise InputError(f"{name!r} is {y.min():g} in row {row}; Poisson counts cannot be negative")
    return y.reshape(len(y), -1), design.response_names


def share(name: str, value: Any, positive: bool = False) -> float:
    """A number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1 or (positive and value == 0):
        span = "above 0 and at most 1" if positive else "from 0 to 1"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return float(value)


def magnitude(name: str, value: Any, positive: bool = True) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf or (positive and value == 0):
        sign = "positive" if positive else "non-negative"
        raise InputError(f"{name} must be a finite, {sign} number, not {value!r}")
    return float(value)


def count(name: str, value: Any, least: int) -> int:
    """A whole number that is at least `least`."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)
