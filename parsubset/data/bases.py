"""The transforms that learn from the training rows: scalings, polynomials and splines.

Each takes its `memory`, which it fills if that is empty, and then finite numbers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats

MAX_BASIS = 100  # the degree or df of a polynomial or spline

Memory = dict[str, Any]


class Basis(NamedTuple):
    """The columns of a numeric expression."""

    values: Floats
    suffixes: list[str]  # of the columns' names
    spans_intercept: bool = False


def ns(
    memory: Memory,
    x: Floats,
    df: Any = None,
    knots: Any = None,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Basis:
    """R's natural cubic spline: the B-splines whose second derivative is 0 at both ends."""
    from scipy.interpolate import BSpline

    if not memory:
        low, high = (x.min(), x.max()) if Boundary_knots is None else sorted(Boundary_knots)
        if knots is None:
            count = max(_size(1 if df is None else df) - 1 - intercept, 0)
            knots = np.quantile(x[(low <= x) & (x <= high)], np.arange(1, count + 1) / (count + 1))
        inner = _sorted_knots(knots)
        if not (low < high and ((low < inner) & (inner < high)).all()):
            raise ValueError(
                f"its knots {inner.tolist()} must lie strictly between {low:g} and {high:g}; if "
                "many values are tied at one end, give knots=c(...) or a smaller df"
            )
        memory["knots"] = np.r_[[low] * 4, inner, [high] * 4]
    knots = memory["knots"]
    splines = BSpline(knots, np.eye(len(knots) - 4)[:, 0 if intercept else 1 :], 3)
    ends = knots[[0, -1]]
    natural = np.linalg.qr(splines(ends, 2).T, mode="complete").Q[:, 2:]
    inside = x.clip(*ends)
    values = (splines(inside) + (x - inside)[:, None] * splines(inside, 1)) @ natural
    return Basis(values, [f"[{j + 1}]" for j in range(values.shape[1])], bool(intercept))


def bs(
    memory: Memory,
    x: Floats,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
    **options: Any,
) -> Basis:
    """formulaic's B-splines, under R's names for the arguments as well as its own."""
    options = {"include_intercept": bool(intercept), "degree": _size(degree)} | options
    options |= {"df": df and _size(df), "knots": None if knots is None else _sorted_knots(knots)}
    if Boundary_knots is not None:
        low, high = sorted(Boundary_knots)
        options = {"lower_bound": low, "upper_bound": high, "extrapolation": "extend"} | options
        _formulaic("bs", memory, x[(low <= x) & (x <= high)], **options)  # places the knots
    if memory and "extrapolation" not in options:
        low, high = memory["lower_bound"], memory["upper_bound"]
        if len(outside := x[(x < low) | (x > high)]):
            raise ValueError(
                f"{outside[0]:g} is outside its training range, {low:g} to {high:g}; to go on as R "
                "does, fit it with extrapolation='extend', or use ns"
            )
    return _formulaic("bs", memory, x, **options)


def poly(memory: Memory, x: Floats, *rest: Any, degree: Any = None, raw: bool = False) -> Basis:
    if any(map(np.ndim, rest)):
        raise ValueError("poly takes one variable; for two, write poly(a, 2) * poly(b, 2)")
    degree = _size(rest[0] if rest else 1 if degree is None else degree)
    raw = bool(rest[1] if rest[1:] else raw)
    if not raw and not memory and degree >= (distinct := len(np.unique(x))):
        raise ValueError(f"the degree must be less than the {distinct} distinct values")
    return _formulaic("poly", memory, x, degree, raw)


def _cubic(name: str, memory: Memory, x: Floats, *rest: Any, **options: Any) -> Basis:
    _size((rest[0] if rest else options.get("df")) or 0)
    basis = _formulaic(name, memory, x, *rest, **options)
    # Its columns may add up to one, which formulaic does not declare.
    return basis._replace(spans_intercept=np.allclose(basis.values.sum(axis=1), 1))


def _formulaic(name: str, memory: Memory, x: Floats, *arguments: Any, **options: Any) -> Basis:
    from formulaic.transforms import TRANSFORMS

    result = TRANSFORMS[name](x, *arguments, **options, _state=memory)
    metadata = getattr(result, "__formulaic_metadata__", None)
    result = getattr(result, "__wrapped__", result)
    labels = getattr(metadata, "column_names", None)
    if isinstance(result, dict):
        labels, result = list(result), np.column_stack(list(result.values()))
    if result.ndim == 1:
        return Basis(result[:, None], [""])
    suffixes = [f"[{j}]" for j in labels or range(result.shape[1])]
    return Basis(result, suffixes, getattr(metadata, "spans_intercept", False))


def _size(value: Any) -> int:
    if not 0 <= value <= MAX_BASIS or value % 1:
        raise ValueError(f"a degree or df is a whole number, and the limit is {MAX_BASIS}")
    return int(value)


def _sorted_knots(knots: Any) -> Floats:
    if np.size(knots) > MAX_BASIS:
        raise ValueError(f"the limit is {MAX_BASIS} knots")
    return np.sort(np.asarray(knots, float), axis=None)


BASES: dict[str, Callable[..., Basis]] = {
    **{name: partial(_formulaic, name) for name in ("center", "scale", "standardize")},
    **{name: partial(_cubic, name) for name in ("cr", "cs", "cc")},
    "poly": poly,
    "bs": bs,
    "ns": ns,
}
