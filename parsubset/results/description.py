"""A search's table in words, for a terminal, a notebook or a report."""

import numpy as np

from parsubset.arrays import Ints
from parsubset.errors import InputError
from parsubset.report.page import Page
from parsubset.report.text import count, joined, percent, printable, ranges
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import column_of, label_of

MOST_ROWS = 130  # every size of most problems that the exact search can finish
MOST_DEPENDENCIES = 8
MOST_SOURCES = 12
MOST_TERMS = 200  # in the note on the best model


def page(result: SubsetTable) -> Page:
    rows, arrays, criterion = _shown_rows(result), result.arrays(), result.usual_criterion()
    loss = ["objective"] * bool(result.ridge) + [result.training.family.loss_name]
    arrays[column_of(criterion)] = result.values(criterion)
    shown = ["size", "rank", *loss, *["r2"] * ("r2" in arrays), column_of(criterion)]
    table = {name: arrays[name][rows].tolist() for name in shown}
    gaps = result.gaps[rows]
    if result.optimum_proven is not None:
        pairs = zip(result.optimum_proven[rows], gaps, strict=True)
        table["excess"] = [percent(gap, "" if known else "<=") for known, gap in pairs]
    elif not result.direction:
        pairs = zip(arrays["proven"][rows], gaps, strict=True)
        table["proven"] = ["yes" if known else percent(gap, "gap ") for known, gap in pairs]
    table["terms"] = arrays["terms"][rows].tolist()
    omission = [f"Showing the leading {len(rows)} of {len(result.sizes):,} models."] * (
        len(rows) < len(result.sizes)
    )
    return Page(
        heading(result), table, [proof(result), *peculiarities(result), *omission, *_leader(result)]
    )


def heading(result: SubsetTable) -> str:
    method = f"Stepwise selection ({result.direction})" if result.direction else "Best subsets"
    if result.criterion is not None:
        method += f" by {label_of(result.criterion)}"
    return result.training.heading(method + f" with ridge {result.ridge:g}" * bool(result.ridge))


def objective_name(result: SubsetTable) -> str:
    return "objective" if result.ridge else "RSS" if result.training.family.linear else "deviance"


def proof(result: SubsetTable) -> str:
    """What is proven."""
    proven, objective = result.found.proven, objective_name(result)
    if result.optimum_proven is not None:
        text = f"`excess` is the {objective} above the proven optimum of that size."
        unfinished = (
            " Where it has <=, the exact search did not finish: it is against a lower bound."
        )
        return text + unfinished * (not result.optimum_proven.all())
    if result.direction:
        return "Stepwise selection proves nothing: a size may have a better subset."
    text = "" if result.stats.finished else "The search stopped early, so rows may be missing. "
    if not len(proven):
        return text + "It found no model."
    models = count(len(proven), "model")
    if not proven.all():
        return f"{text}Proven: {proven.sum():,} of {models}. A gap is how far the {objective} may be above the optimum."
    sizes = f"size{'s' * bool(np.ptp(result.sizes))} {ranges(result.sizes)}"
    text += f"Proven: {'all ' * (len(proven) > 1)}{models}, of {sizes}."
    if result.request.within is not None and result.stats.finished and not result.request.gap:
        text += f" No other is within {result.request.within:g} of the best."
    return text


def peculiarities(result: SubsetTable) -> list[str]:
    """Which fits are exact, and which columns depend on which."""
    remarks, room = [], result.n - result.training.intercept
    if len(exact := result.sizes[result.found.objective <= result.criteria.exact_level]):
        cause = "only because it is saturated" if exact.min() >= room else "to rounding"
        remarks.append(
            f"Exact fit from size {exact.min()}: {objective_name(result)} is zero, {cause}."
        )
    if result.ridge:
        return remarks
    if result.training.encoding.candidates > room:
        remarks.append(f"No model of {result.n} rows can hold more than {room} predictors.")
    if result.source.reduction is None:
        return remarks
    # That a column depends on a saturated set says nothing about the column.
    dependencies = [pair for pair in result.dependencies.items() if len(pair[1]) < room]
    for name, sources in dependencies[:MOST_DEPENDENCIES]:
        fact = f"is a linear function of {joined(sources, MOST_SOURCES)}, so no model estimates them all"
        remarks.append(
            f"{printable(name)} {fact if sources else 'is constant, so no model estimates it'}."
        )
    if (more := len(dependencies) - MOST_DEPENDENCIES) > 0:
        remarks.append(f"`dependencies` lists {count(more, 'more dependent column')}.")
    if result.source.rules is None and dependencies and result.source.constraints.links_columns:
        remarks.append("parsubset 0.1 left out any term with such a column, so search again.")
    return remarks


def chooser(result: SubsetTable) -> str:
    """What `best()` goes by."""
    if result.tuning and result.criterion is None:
        return f"{result.tuning.folds}-fold cross-validation" + " (one-standard-error rule)" * (
            result.tuning.rule == "1se"
        )
    return label_of(result.usual_criterion())


def _leader(result: SubsetTable) -> list[str]:
    """The table's best model in full, unless it is the first row or there is no choice."""
    if result.criterion is not None or len(np.unique(result.sizes)) < 2:
        return []
    try:
        row = result.tuned_row() if result.tuning else result.leaders(result.usual_criterion())[0]
    except InputError:
        return []
    return [
        f"Best of these by {chooser(result)} (size {result.sizes[row]}): {joined(result.terms[row], MOST_TERMS)}"
    ]


def _shown_rows(result: SubsetTable) -> Ints:
    """The table's rows, without the lowest ranks if there are too many."""
    order = result.found.rank if result.criterion is None else np.arange(len(result.sizes))
    if len(order) <= MOST_ROWS:
        return np.arange(len(order))
    return np.flatnonzero(order < max(np.sort(order)[MOST_ROWS], 2))[: 2 * MOST_ROWS]
