"""The plots of a search's table."""

import pandas as pd
from matplotlib.axes import Axes

from parsubset.arrays import Ints
from parsubset.errors import InputError
from parsubset.report import subset_plots
from parsubset.report.axes import whole_numbers
from parsubset.report.text import cell
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of, label_of

MOST_MODELS = 30  # columns of the inclusion map
# The frame reaches at least this far from the best value. Models beyond it have no support.
LEAST_REACH = 12.0
LEAST_R2_REACH = -0.02


def by_size(result: SubsetTable, criterion: Criterion, ax: Axes | None) -> Axes:
    ax, chosen = _points(result, criterion, result.sizes, ax)
    reach = LEAST_R2_REACH if criterion == "adj_r2" else LEAST_REACH
    subset_plots.frame_the_best(ax, result.sizes, result.values(criterion), chosen, reach)
    whole_numbers(ax, "Number of predictors")
    ax.legend()
    return ax


def cp(result: SubsetTable, criterion: Criterion | None, ax: Axes | None) -> Axes:
    if criterion not in (None, "cp"):
        raise InputError(f"the 'cp' plot cannot show {criterion!r}; use the 'criterion' plot")
    p = result.sizes + result.training.intercept
    ax, _ = _points(result, "cp", p, ax)
    subset_plots.cp_line(ax, p, result.values("cp"))
    ax.legend()
    return ax


def inclusion(result: SubsetTable, criterion: Criterion, ax: Axes | None) -> Axes:
    rows = result.leaders(criterion)[:MOST_MODELS]
    values = [cell(column_of(criterion), float(value)) for value in result.values(criterion)[rows]]
    models = list(result.terms[rows])
    return subset_plots.inclusion(models, result.source.term_names, values, _label(criterion), ax)


def importance(table: pd.DataFrame, criterion: Criterion, ax: Axes | None) -> Axes:
    return subset_plots.importance(table, _label(criterion), ax)


def _points(
    result: SubsetTable, criterion: Criterion, x: Ints, ax: Axes | None
) -> tuple[Axes, int]:
    """Draw each model's criterion. Also gives the row of the best."""
    chosen = int(result.leaders(criterion)[0])
    label = f"Best by {label_of(criterion)}: size {result.sizes[chosen]}"
    proven = bool(result.found.proven.all())
    is_first = result.found.rank == 1
    ax = subset_plots.by_size(x, result.values(criterion), is_first, chosen, label, proven, ax)
    ax.set_ylabel(_label(criterion))
    return ax, chosen


def _label(criterion: Criterion) -> str:
    if isinstance(criterion, str):
        return label_of(criterion)
    return f"Criterion (penalty {criterion:g})"
