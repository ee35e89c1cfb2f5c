"""Plots of a table of subsets, from plain arrays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parsubset.arrays import Bools, Floats, Ints
from parsubset.report.axes import (
    BEST,
    CHOSEN,
    MOST_NAMES,
    OTHER,
    axes,
    frame_values,
    named_rows,
    whole_numbers,
)

# Up to so many terms, each has a row in a plot. Of more, only the leading ones have.
ALL_TERMS = 60
LEADING_TERMS = 40
SIZES_AROUND = 12  # the criterion's frame has so many sizes on each side of the best


def by_size(
    x: Ints, values: Floats, is_first: Bools, chosen: int, label: str, proven: bool, ax: Axes | None
) -> Axes:
    """A criterion of each model, with the best of each size joined."""
    ax = axes(ax)
    if not is_first.all():
        ax.plot(x[~is_first], values[~is_first], ".", color=OTHER, label="Runners-up")
    first = np.flatnonzero(is_first)
    first = first[x[first].argsort()]
    name = "Best of each size" if proven else "Best found of each size"
    ax.plot(x[first], values[first], ".-", color=BEST, label=name)
    if np.isfinite(values[chosen]):
        ax.plot(x[chosen], values[chosen], "o", ms=11, mfc="none", color=CHOSEN, label=label)
    else:
        ax.axvline(x[chosen], color=CHOSEN, label=f"{label}, an exact fit")
    return ax


def frame_the_best(ax: Axes, x: Ints, values: Floats, chosen: int, least_reach: float) -> None:
    """Cut off the worst models, which would flatten the curve round its best point.

    `least_reach` is negative for a criterion that is best where it is greatest.
    """
    best = values[chosen]
    if not np.isfinite(best):
        return
    near = abs(x - x[chosen]) <= SIZES_AROUND
    if not near.all():
        ax.set_xlim(x[near].min() - 0.5, x[near].max() + 0.5)
    distances = pd.Series(abs(values[near] - best), x[near])
    nearest = distances.groupby(level=0).min()
    # Too small a model is far worse than too large a one, so the larger ones set the scale. It
    # stretches a little for the two sizes below.
    larger = max(nearest.loc[x[chosen] :].max(), abs(least_reach))
    reach = 1.1 * np.clip(nearest.loc[x[chosen] - 2 :].max(), larger, 2 * larger)
    if distances.max() > 2 * reach or not near.all():
        ends = best + np.copysign(reach, least_reach) * np.array([-0.06, 1])
        frame_values(ax, values, ends.min(), ends.max())


def cp_line(ax: Axes, p: Ints, cp: Floats) -> None:
    ends = [p.min(), p.max()]
    ax.plot(ends, ends, "--", color="0.3", linewidth=1, label="Cp = p")
    low = min(cp.min(), p.min())
    high = 2 * max(cp.min(), p.max())
    frame_values(ax, cp, low - 0.05 * (high - low), high)
    whole_numbers(ax, "Number of coefficients, p")


def inclusion(
    models: Sequence[Sequence[str]],
    names: Sequence[str],
    values: Sequence[str],
    label: str,
    ax: Axes | None,
) -> Axes:
    """Which terms each model has. Of very many terms, only the most frequent are shown."""
    index = pd.Index(names)
    members = np.array([index.isin(model) for model in models])
    counts = members.sum(axis=0)
    shown = np.arange(len(names))
    if len(names) > ALL_TERMS:
        most = np.clip(np.count_nonzero(counts), 1, MOST_NAMES)
        shown = np.sort(np.argsort(-counts, kind="stable")[:most])
    ax = named_rows(list(index[shown]), len(names), ax)
    edges = np.arange(len(models) + 1) - 0.5, np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(*edges, members[:, shown].T, cmap="Blues", vmin=-0.1, vmax=1.3, ec="w", lw=0.5)
    ax.set_xticks(range(len(models)), values, rotation=90, fontsize="small")
    ax.set_xlabel(f"{label} of each model, best first (dark: in the model)")
    return ax


def importance(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    """Each term's `weight`, with twice its `error` where it was sampled."""
    shown = table if len(table) <= ALL_TERMS else table.head(LEADING_TERMS)
    ax = named_rows(list(shown.index), len(table), ax)
    errors = 2 * shown["error"] if shown["error"].gt(0).any() else None
    ax.barh(np.arange(len(shown)), shown["weight"], xerr=errors, color=BEST, error_kw={"lw": 0.8})
    ax.set_xlim(0, 1)
    ax.set_xlabel(f"Summed {label} weight" + ("" if errors is None else " ± 2 standard errors"))
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax
