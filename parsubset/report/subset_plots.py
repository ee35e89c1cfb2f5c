"""Plots of a table of subsets."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.report.average_plots import ALL_TERMS, probabilities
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
from parsubset.report.text import cell
from parsubset.search.criteria import Criterion, column_of, label_of

if TYPE_CHECKING:
    from parsubset.results.subset_table import SubsetTable

MOST_MODELS = 30  # columns of the inclusion map
# The frame reaches at least this far from the best value. Models beyond it have no support.
LEAST_REACH, LEAST_R2_REACH = 12.0, -0.02
SIZES_AROUND = 12  # the criterion's frame has so many sizes on each side of the best


def by_size(result: SubsetTable, criterion: Criterion, ax: Axes | None) -> Axes:
    ax, chosen = _points(result, criterion, result.sizes, ax)
    reach = LEAST_R2_REACH if criterion == "adj_r2" else LEAST_REACH
    _frame_the_best(ax, result.sizes, result.values(criterion), chosen, reach)
    whole_numbers(ax, "Number of predictors")
    ax.legend()
    return ax


def _points(
    result: SubsetTable, criterion: Criterion, x: Ints, ax: Axes | None
) -> tuple[Axes, int]:
    """Each model's criterion, with the best of each size joined. Also gives the row of the best."""
    ax, values, is_first = axes(ax), result.values(criterion), result.found.rank == 1
    chosen, proven = int(result.leaders(criterion)[0]), result.found.proven.all()
    label = f"Best by {label_of(criterion)}: size {result.sizes[chosen]}"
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
    ax.set_ylabel(_label(criterion))
    return ax, chosen


def _frame_the_best(ax: Axes, x: Ints, values: Floats, chosen: int, least_reach: float) -> None:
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


def mallows(result: SubsetTable, criterion: Criterion | None, ax: Axes | None) -> Axes:
    if criterion not in (None, "cp"):
        raise InputError(f"the 'cp' plot cannot show {criterion!r}; use the 'criterion' plot")
    p = result.criteria.coefficients(result.sizes)
    (ax, _), cp = _points(result, "cp", p, ax), result.values("cp")
    ends = [p.min(), p.max()]
    ax.plot(ends, ends, "--", color="0.3", linewidth=1, label="Cp = p")
    low = min(cp.min(), p.min())
    high = 2 * max(cp.min(), p.max())
    frame_values(ax, cp, low - 0.05 * (high - low), high)
    whole_numbers(ax, "Number of coefficients, p")
    ax.legend()
    return ax


def inclusion(result: SubsetTable, criterion: Criterion, ax: Axes | None) -> Axes:
    """Which terms each model has. Of very many terms, only the most frequent are shown."""
    rows, names = result.leaders(criterion)[:MOST_MODELS], result.term_names
    values = [cell(column_of(criterion), float(value)) for value in result.values(criterion)[rows]]
    index, models, label = pd.Index(names), result.terms[rows], _label(criterion)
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


def importance(table: pd.DataFrame, criterion: Criterion, ax: Axes | None) -> Axes:
    """Each term's `weight`, with twice its `error` where it was sampled."""
    table = table.rename(columns={"weight": "probability"})
    return probabilities(table, f"Summed {_label(criterion)} weight", ax)


def _label(criterion: Criterion) -> str:
    return (
        label_of(criterion) if isinstance(criterion, str) else f"Criterion (penalty {criterion:g})"
    )
