"""The plots of a search's table."""

import pandas as pd
from matplotlib.axes import Axes

from parsubset.errors import InputError
from parsubset.report import subset_plots
from parsubset.report.axes import whole_numbers
from parsubset.report.text import cell
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of, label_of

MOST_MODELS = 30  # columns of the inclusion map


def by_size(
    result: SubsetTable, criterion: Criterion, ax: Axes | None, against_p: bool = False
) -> Axes:
    chosen, values = int(result.leaders(criterion)[0]), result.values(criterion)
    x = result.sizes + against_p * result.training.intercept
    label, proven = (
        f"Best by {label_of(criterion)}: size {result.sizes[chosen]}",
        bool(result.found.proven.all()),
    )
    ax = subset_plots.by_size(x, values, result.found.rank == 1, chosen, label, proven, ax)
    if against_p:
        subset_plots.cp_line(ax, x, values)
    else:
        subset_plots.frame_the_best(ax, x, values, chosen, criterion != "adj_r2")
        whole_numbers(ax, "Number of predictors")
    ax.set_ylabel(_label(criterion))
    ax.legend()
    return ax


def cp(result: SubsetTable, criterion: Criterion | None, ax: Axes | None) -> Axes:
    if criterion not in (None, "cp"):
        raise InputError(f"the 'cp' plot cannot show {criterion!r}; use the 'criterion' plot")
    return by_size(result, "cp", ax, against_p=True)


def inclusion(result: SubsetTable, criterion: Criterion, ax: Axes | None) -> Axes:
    rows = result.leaders(criterion)[:MOST_MODELS]
    values = [cell(column_of(criterion), float(value)) for value in result.values(criterion)[rows]]
    return subset_plots.inclusion(
        list(result.terms[rows]), result.source.term_names, values, _label(criterion), ax
    )


def importance(table: pd.DataFrame, criterion: Criterion, ax: Axes | None) -> Axes:
    return subset_plots.importance(table, _label(criterion), ax)


def validation(result: SubsetTable, ax: Axes | None) -> Axes:
    from parsubset.report.curve_plots import error_curve

    assert result.tuning is not None
    table, row = (
        pd.DataFrame({"size": result.sizes, **result.tuning.curve._asdict()}),
        result.tuned_row(),
    )
    ax = error_curve(table, {f"Chosen: size {result.sizes[row]}": row}, ax)
    ax.set_ylabel(f"Held-out {result.training.family.error_name}")
    return ax


def _label(criterion: Criterion) -> str:
    return (
        label_of(criterion) if isinstance(criterion, str) else f"Criterion (penalty {criterion:g})"
    )
