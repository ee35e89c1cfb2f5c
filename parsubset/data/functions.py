"""The operators and functions that an expression may use, with the meanings that they have in R.

Numbers and truth values are arrays, and labels are Series. A gap is NaN, and spreads like R's NA.
A dot in the name of an argument arrives as an underscore.
"""

import functools
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.bases import Basis, Memory
from parsubset.data.table import MAX_LEVELS, factorize, meaning, places_among
from parsubset.io.messages import listed
from parsubset.io.notation import as_number

NUMPY = re.compile(
    "abs|sign|sqrt|cbrt|square|power|reciprocal|exp|exp2|expm1|log|log2|log10|log1p|(arc)?(sin|cos"
    "|tan)h?|arctan2|hypot|radians|degrees|deg2rad|floor|ceil|trunc|round|minimum|maximum|clip"
)


def truths(values: Any, unknown: Any) -> Any:
    """Truth values, which become numbers only to make room for a gap."""
    return np.where(unknown, np.nan, values) if np.any(unknown) else values


def both(a: Floats, b: Floats) -> Any:
    false = (a == 0) | (b == 0)
    return truths(~false, ~false & (np.isnan(a) | np.isnan(b)))


def either(a: Floats, b: Floats) -> Any:
    true = (abs(a) > 0) | (abs(b) > 0)
    return truths(true, ~true & (np.isnan(a) | np.isnan(b)))


def negation(a: Floats) -> Any:
    return truths(a == 0, np.isnan(a))


def log(x: Floats, base: Any = None) -> Floats:
    exact = None if np.ndim(base) else {None: np.log, 2: np.log2, 10: np.log10}.get(base)
    return exact(x) if exact else np.log(x) / np.log(base)


def rounded(x: Floats, digits: int = 0) -> Floats:
    """The nearer of the two candidates, or the even one. NumPy would round 0.15 up, unlike R."""
    unit = 10.0**digits
    steps = np.floor(x * unit)
    down, up = steps / unit, np.ceil(x * unit) / unit
    return np.where((x - down < up - x) | ((x - down == up - x) & (steps % 2 == 0)), down, up)


def pmin(*values: Floats, na_rm: bool = False) -> Floats:
    return functools.reduce(np.fmin if na_rm else np.minimum, values)


def pmax(*values: Floats, na_rm: bool = False) -> Floats:
    return functools.reduce(np.fmax if na_rm else np.maximum, values)


def seq(*ends: Any, by: Any = None, length_out: Any = None, **named: Any) -> list[Any]:
    given = dict(zip(("from", "to", "by"), ends, strict=False)) | named
    if not {"from", "to"} <= given.keys() <= {"from", "to", "by"} or any(map(np.ndim, ends)):
        raise ValueError("a sequence is from:to, or seq(from, to) with by or length.out")
    first, last = given["from"], given["to"]
    step = given.get("by", by) or (1 if first <= last else -1)
    count = length_out or np.floor((last - first) / step + 1e-10) + 1
    if not 0 < count <= MAX_LEVELS + 1:
        raise ValueError(f"a sequence has from 1 to {MAX_LEVELS + 1:,} values")
    if length_out:
        values = np.linspace(first, last, int(count))
    else:
        values = (first + step * np.arange(count)).clip(*sorted([first, last]))
    return [int(value) if value.is_integer() else value for value in values.tolist()]


def c(*items: Any) -> list[Any]:
    if any(isinstance(item, pd.Series | Basis) for item in items):
        raise ValueError("a list holds constants, not columns")
    return [one for item in items for one in np.ravel(np.array(item, object)).tolist()]


def ifelse(test: Floats, yes: Any, no: Any) -> Any:
    if any(isinstance(branch, str | pd.Series) for branch in (yes, no)):
        chosen = np.where(test != 0, np.asarray(yes, object), np.asarray(no, object))
        return pd.Series(chosen).mask(np.isnan(test))
    return truths(np.where(test != 0, yes, no), np.isnan(test))


def factor(
    memory: Memory, x: pd.Series, levels: Any = None, labels: Any = None, ordered: Any = None
) -> pd.Series:
    """A value that is not among the `levels` has none."""
    x = x.astype("category").rename(None)
    ordered = x.cat.ordered if ordered is None else bool(ordered)
    x = x.cat.remove_unused_categories() if len(x) else x  # without rows, it shows the order
    if levels is None and labels is None:
        return x.cat.as_ordered() if ordered else x.cat.as_unordered()
    levels = memory.setdefault("levels", _levels(x)) if levels is None else c(levels)
    labels = levels if labels is None else c(labels)
    if len(labels) != len(levels):
        raise ValueError(f"it has {len(labels)} labels for the levels {listed(levels)}")
    return _labelled(places_among(list(map(str, levels)), *factorize(x)), labels, ordered)


def relevel(memory: Memory, x: pd.Series, ref: Any) -> pd.Series:
    """A `ref` that is a number counts the levels from 1."""
    if not memory:
        levels = x.astype("category").cat.categories.tolist()
        if isinstance(ref, str):
            place = places(levels, pd.Series([ref]))[0]
        elif (place := ref - 1) not in range(len(levels)):
            raise ValueError(f"ref={ref} is a position among {listed(levels)}; quote a level")
        memory["levels"] = list(map(str, [levels.pop(int(place)), *levels]))
    codes = np.nan_to_num(places(memory["levels"], x), nan=-1).astype(int)
    return _labelled(codes, memory["levels"], False)


def cut(
    memory: Memory,
    x: Floats,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    if np.size(breaks) == 1:
        low, high = memory.get("range") or memory.setdefault("range", _range(x))
        if not 2 <= (count := int(np.ravel(breaks)[0])) <= MAX_LEVELS:
            raise ValueError(f"the number of intervals is from 2 to {MAX_LEVELS:,}")
        breaks = np.linspace(low, high, count + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    breaks = np.sort(np.asarray(breaks, float))
    if not (breaks[1:] > breaks[:-1]).all():
        raise ValueError(f"its breaks are not distinct: {listed(breaks.tolist())}")
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    codes[codes == len(breaks) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    labels = _intervals(breaks, include_lowest, right, dig_lab) if labels is None else c(labels)
    if len(labels) != len(breaks) - 1:
        raise ValueError(f"it has {len(labels)} labels for {len(breaks) - 1} intervals")
    return _labelled(codes, labels, bool(ordered_result))


def as_numeric(memory: Memory, x: pd.Series) -> Floats:
    """A factor's levels count from 1. Anything else is the number that it spells."""
    if not memory:
        memory["levels"] = _levels(x) if isinstance(x.dtype, pd.CategoricalDtype) else None
    if memory["levels"] is not None:
        return places(memory["levels"], x) + 1
    if x.dtype.kind in "fiub":
        return x.to_numpy(float, na_value=np.nan)
    if x.dtype.kind in "mM":
        raise ValueError("dates and durations have no one unit; make them numbers in the data")
    codes, distinct = factorize(x)
    return np.array([*map(as_number, distinct), None], float)[codes]


def as_character(x: pd.Series) -> pd.Series:
    text = x.astype(str).astype(object).mask(x.isna()).rename(None)
    return text.str.removesuffix(".0") if np.asarray(x).dtype.kind == "f" else text


def places(levels: Sequence[Any], x: pd.Series) -> Floats:
    """Each value's position among the levels, NaN in a gap."""
    codes, distinct = factorize(x)
    found = places_among(list(map(str, levels)), codes, distinct)
    if (unseen := (found < 0) & (codes >= 0)).any():
        value = distinct[codes[unseen.argmax()]]
        raise ValueError(f"{str(value)!r} is not among the levels, which are {listed(levels)}")
    return np.where(codes < 0, np.nan, found)


def ranks(left: pd.Series, right: pd.Series, by_meaning: bool) -> tuple[Floats, Floats]:
    """Numbers that compare as the labels do. `by_meaning`, 1 is the same as '1.0' or 'TRUE'."""
    sides = [factorize(as_character(x) if x.dtype.kind == "M" else x) for x in (left, right)]
    values = [value for _, distinct in sides for value in distinct]
    key = (lambda value: str(meaning(str(value)))) if by_meaning else str
    if all(isinstance(value, str) for value in values):
        key = str
    rank = {text: place for place, text in enumerate(sorted(set(map(key, values))))}
    one, other = (np.array([*(rank[key(v)] for v in some), np.nan])[codes] for codes, some in sides)
    return one, other


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    def summary(memory: Memory, x: Floats, na_rm: bool = True) -> Any:
        if np.ndim(na_rm) or not isinstance(na_rm, bool):
            raise ValueError("a summary is of one column; pmin and pmax work row by row")
        if not memory:
            memory["value"] = function(x[~np.isnan(x)]).tolist()
        return memory["value"]

    return summary


def quantile(memory: Memory, x: Floats, probs: Any = None, na_rm: bool = True) -> Any:
    probs = np.linspace(0, 1, 5) if probs is None else probs
    return _summary(partial(np.quantile, q=probs))(memory, x, na_rm)


def _levels(x: pd.Series) -> list[str]:
    return list(map(str, x.cat.categories))


def _range(x: Floats) -> list[float]:
    return [float(np.nanmin(x)), float(np.nanmax(x))]


def _labelled(codes: Ints, labels: Sequence[Any], ordered: bool) -> pd.Series:
    """Levels that have one label are merged."""
    merged, distinct = pd.factorize(pd.Series(labels, dtype=object))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], distinct, ordered))


def _intervals(breaks: Floats, include_lowest: bool, right: bool, digits: int) -> list[str]:
    for shown in range(digits, max(digits, 17) + 1):
        ends = [f"{end:.{shown}g}".replace("inf", "Inf") for end in breaks + 0]
        if len(set(ends)) == len(ends):
            break
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if include_lowest:
        closed = 0 if right else -1
        labels[closed] = f"[{labels[closed][1:-1]}]"
    return labels


ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    **dict.fromkeys(["%/%", "//"], np.floor_divide),
    **dict.fromkeys(["%%", "%"], np.mod),
    **dict.fromkeys(["^", "**"], np.power),
    "&": both,
    "|": either,
    ":": seq,
}
TESTS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
# These take numbers, and work on each row alone, so that blocks and new rows are computed alike.
OF_NUMBERS: dict[str, Callable[..., Any]] = {
    **{f"a{f}": getattr(np, f"arc{f}") for f in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "atan2": np.arctan2,
    "ceiling": np.ceil,
    "log": log,
    "round": rounded,
    "pmin": pmin,
    "pmax": pmax,
    "qlogis": lambda p: np.log(p / (1 - p)),
    "plogis": lambda q: 1 / (1 + np.exp(-q)),
    "xor": lambda a, b: truths((a != 0) != (b != 0), np.isnan(a) | np.isnan(b)),
    "as.logical": lambda x: truths(x != 0, np.isnan(x)),
    "seq": seq,
}
OF_LABELS: dict[str, Callable[..., Any]] = {
    "as.character": as_character,
    "is.na": lambda x: factorize(x)[0] < 0,
}
# These take their `memory` first, and fill it if it is empty.
SUMMARIES: dict[str, Callable[..., Any]] = {
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "sd": _summary(partial(np.std, ddof=1)),
    "var": _summary(partial(np.var, ddof=1)),
    "range": _summary(lambda x: np.array(_range(x))),
    "quantile": quantile,
}
FACTORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["factor", "as.factor", "droplevels"], factor),
    **dict.fromkeys(["ordered", "as.ordered"], partial(factor, ordered=True)),
    "C": lambda memory, x, contrasts=None, *, levels=None: factor(memory, x, levels),
    "relevel": relevel,
}
CONVERSIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["as.numeric", "as.double"], as_numeric),
    "as.integer": lambda memory, x: np.trunc(as_numeric(memory, x)),
}
