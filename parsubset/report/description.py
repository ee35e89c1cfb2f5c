"""A search's table in words, for a terminal, a notebook or a report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from parsubset.arrays import Ints
from parsubset.errors import InputError
from parsubset.report.headings import heading_of
from parsubset.report.page import Page
from parsubset.report.rule_words import cost_note, rules_note
from parsubset.report.summary import quasi_criteria
from parsubset.report.text import count, joined, percent, printable, ranges
from parsubset.search.criteria import Criterion, column_of, label_of

if TYPE_CHECKING:
    from parsubset.results.subset_table import SubsetTable

MOST_ROWS = 130  # every size of most problems that the exact search can finish
MOST_DEPENDENCIES = 8
MOST_SOURCES = 12
MOST_TERMS = 200  # in the note on the best model


def page(result: SubsetTable) -> Page:
    rows = _shown_rows(result)
    notes = [*proof(result), *peculiarities(result)]
    if len(rows) < len(result.sizes):
        notes.append(f"Showing the leading {len(rows)} of {len(result.sizes):,} models.")
    return Page(heading(result), columns(result, rows), [*notes, *_leader(result), *rules(result)])


def heading(result: SubsetTable) -> str:
    method = (
        f"Stepwise selection ({result.request.direction})"
        if result.request.direction
        else "Best subsets"
    )
    if result.ridge:
        method += f" with ridge {result.ridge:g}"
    if result.criterion is not None:
        label = label_of(result.criterion)
        method += f", ordered by {label}," if result.ridge else f" by {label}"
    return heading_of(result.design, method)


def columns(result: SubsetTable, rows: Ints) -> dict[str, list[Any]]:
    """The part of these rows of the table that is printed."""
    criterion = result.usual_criterion()
    arrays = result.arrays()
    names = ["size", "rank", "objective", "rss", "deviance", "r2", "theta", "icc"]
    table = {name: arrays[name][rows].tolist() for name in names if name in arrays}
    table[column_of(criterion)] = result.values(criterion)[rows].tolist()
    gaps = result.gaps[rows]
    if result.optimum_proven is not None:
        pairs = zip(result.optimum_proven[rows], gaps, strict=True)
        table["excess"] = [percent(gap, "" if known else "<=") for known, gap in pairs]
    elif not result.request.direction:
        pairs = zip(result.found.proven[rows], gaps, strict=True)
        table["proven"] = ["yes" if known else percent(gap, "gap ") for known, gap in pairs]
    table["terms"] = result.terms[rows].tolist()
    return table


def proof(result: SubsetTable) -> list[str]:
    """What is proven, and what is not."""
    if result.request.direction:
        return [_stepwise_proof(result), *ridge_limits(result)]
    stop = [] if result.stats.finished else ["The search stopped early, so rows may be missing."]
    stop += [f"{result.doubt}, so search again."] * bool(result.doubt)
    if not (stop or result.request.gap or result.found.proven.all()):
        stop = ["Some fit did not converge."]
    return [" ".join([*stop, _search_proof(result)]), *ridge_limits(result)]


def rules(result: SubsetTable) -> list[str]:
    return [*rules_note(result.design), *cost_note(result.cost)]


def ridge_limits(result: SubsetTable, criterion: Criterion | None = None) -> list[str]:
    """A criterion is not monotone in a penalised objective, so no search minimises it."""
    if not result.ridge:
        return []
    text = (
        f"The objective, {_loss_name(result)} + {result.ridge:g}‖β‖², ranks the models of a size."
    )
    if result.tuning and criterion is None:
        return [text]
    label = label_of(result.usual_criterion() if criterion is None else criterion)
    return [
        f"{text} The best of each size are then ordered by {label}, by which another subset may "
        "be better."
    ]


def peculiarities(result: SubsetTable) -> list[str]:
    """What the criteria mean, which fits are exact, and which columns depend on which."""
    remarks = [quasi_criteria(result.criteria)] if result.design.family.quasi else []
    room = result.design.n - result.criteria.intercepts // result.criteria.outputs
    exact = result.sizes[result.found.objective <= result.criteria.exact_level]
    if len(exact):
        cause = "only because it is saturated" if exact.min() >= room else "to rounding"
        name = _objective_name(result)
        remarks.append(f"Exact fit from size {exact.min()}: {name} is zero, {cause}.")
    if result.ridge:
        return remarks
    if result.design.encoding.candidates > room:
        remarks.append(f"No model of {result.design.n} rows can hold more than {room} predictors.")
    return remarks + _dependencies(result, room)


def doubt(result: SubsetTable) -> str:
    """Why a choice that is not proven may not be the best."""
    if result.request.direction:
        cause = "Stepwise selection tries only some models"
    elif result.doubt:
        cause = result.doubt
    elif result.stats.finished:
        cause = "The search allowed a gap" if result.request.gap else "Some fit did not converge"
    else:
        cause = "The search stopped early"
    return f"{cause}, so the chosen model is the best that was found, and a better one may exist."


def size_limit(result: SubsetTable, chosen: int) -> list[str]:
    """A warning, if the chosen size is the largest that the search allowed."""
    request = result.request
    has_room = request.min_size < chosen < result.design.encoding.candidates
    if has_room and chosen == request.max_size:
        return ["The chosen size is `max_size`, so a larger model may do better."]
    return []


def chooser(result: SubsetTable) -> str:
    """What `best()` goes by."""
    if not result.tuning:
        return label_of(result.usual_criterion())
    text = f"{result.tuning.folds}-fold cross-validation"
    return text + " with the one-standard-error rule" if result.tuning.rule == "1se" else text


def of_weighing(
    result: SubsetTable, view: str, criterion: Criterion | None, top: int | None
) -> tuple[str, list[str]]:
    """The heading and the notes of a "ranking", an "average" or an "importance"."""
    criterion = result.weighing_criterion(criterion)
    heading = heading_of(result.design, f"{view.capitalize()} by {label_of(criterion)}")
    if view != "ranking" and result.weighs_all(top, view == "average"):
        return heading, ["The weights are over all allowed models. A sampled one has an error."]
    models = count(len(result.leaders(criterion)[:top]), "model")
    notes = [f"The weights are over {models} of the search's table."]
    if view == "ranking":
        notes.append(meaning_of_proven_place(result))
    return heading, notes + ridge_limits(result, criterion)


def meaning_of_proven_place(result: SubsetTable) -> str:
    rivals = "the best model of another size" if result.ridge else "any other model, kept or not"
    return f"A place is proven if it cannot be taken by {rivals}."


def _loss_name(result: SubsetTable) -> str:
    return "RSS" if result.design.family.linear else "deviance"


def _objective_name(result: SubsetTable) -> str:
    return "objective" if result.ridge else _loss_name(result)


def _stepwise_proof(result: SubsetTable) -> str:
    if result.optimum_proven is None:
        return "Stepwise selection proves nothing: a size may have a better subset."
    text = f"`excess` is the {_objective_name(result)} above the proven optimum of that size."
    if not result.optimum_proven.all():
        text += " Where it has <=, the exact search did not finish: it is against a lower bound."
    return text


def _search_proof(result: SubsetTable) -> str:
    proven = result.found.proven
    models = count(len(proven), "model")
    if not len(proven):
        return "It found no model."
    if not proven.all():
        return (
            f"Proven: {proven.sum():,} of {models}. A gap is how far the {_objective_name(result)} "
            "may be above the optimum."
        )
    if len(proven) > 1:
        models = "both models" if len(proven) == 2 else f"all {models}"
    sizes = "sizes" if np.ptp(result.sizes) else "size"
    text = f"Proven: {models}, of {sizes} {ranges(result.sizes)}."
    if result.request.within is not None and result.stats.finished and not result.request.gap:
        text += f" No other is within {result.request.within:g} of the best."
    return text


def _dependencies(result: SubsetTable, room: int) -> list[str]:
    # That a column depends on a saturated set says nothing about the column.
    found = [(name, others) for name, others in result.dependencies.items() if len(others) < room]
    remarks = []
    for name, others in found[:MOST_DEPENDENCIES]:
        fact = "is constant, so no model estimates it"
        if result.design.response.groups and not result.design.response.random:
            fact = "is absorbed, so no model estimates it"
        if others:
            sources = joined(others, MOST_SOURCES)
            fact = f"is a linear function of {sources}, so no model estimates them all"
        remarks.append(f"{printable(name)} {fact}.")
    if (more := len(found) - MOST_DEPENDENCIES) > 0:
        remarks.append(f"`dependencies` lists {count(more, 'more dependent column')}.")
    return remarks


def _leader(result: SubsetTable) -> list[str]:
    """The table's best model in full, unless it is the first row or there is no choice."""
    if result.criterion is not None or len(np.unique(result.sizes)) < 2:
        return []
    try:
        row = result.tuning.row() if result.tuning else result.leaders(result.usual_criterion())[0]
    except InputError:  # the criterion is undefined
        return []
    terms = joined(result.terms[row], MOST_TERMS)
    size = result.sizes[row]
    return [f"Best of these by {chooser(result)} (size {size}): {terms}", *size_limit(result, size)]


def _shown_rows(result: SubsetTable) -> Ints:
    """The table's rows, without the lowest ranks if there are too many."""
    rows = np.arange(len(result.sizes))
    if len(rows) <= MOST_ROWS or result.criterion is not None:
        return rows[:MOST_ROWS]
    first_hidden = max(np.sort(result.found.rank)[MOST_ROWS], 2)
    return rows[result.found.rank < first_hidden][: 2 * MOST_ROWS]
