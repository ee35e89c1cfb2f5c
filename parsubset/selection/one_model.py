"""The search for one model, which the bootstrap, sample splitting and the estimators repeat."""

from parsubset.api.subsets import goal_for, problem_for, search
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.io.messages import warn
from parsubset.options.selection import OneModel
from parsubset.options.subsets import SearchOptions, Where
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import default_criterion
from parsubset.selection.resampling import IN_THIS_THREAD, Outcomes


def search_options(
    choice: OneModel, design: Design, where: Where = IN_THIS_THREAD
) -> SearchOptions:
    """The best model of `size`, or without one by the criterion, is then the result's first row."""
    changes = dict(vars(where))
    if choice.size is not None:
        changes["min_size"] = changes["max_size"] = choice.size
    elif choice.criterion is None:
        changes["criterion"] = default_criterion(
            design.encoding.candidates, design.family.evidence(design.sample)
        )
    return SearchOptions.among(choice, **changes)


def check_whole(design: Design, options: SearchOptions) -> None:
    """Give the errors and warnings of a search of all the rows, which no sample would."""
    goal_for(problem_for(design, options), options)


def search_one(design: Design, options: SearchOptions) -> SubsetTable:
    """A search whose first row is the model."""
    result = search(design, options)
    if not len(result.sizes):
        raise InputError("the time limit passed before any model was found; raise time_limit")
    return result


def check_samples(outcomes: Outcomes, unproven: int, noun: str) -> None:
    """Refuse if no sample gave a model, and warn of those that fell short."""
    values, faults, interrupted = outcomes
    first_fault = next(iter(faults.values()), None)
    if not values and interrupted:
        raise KeyboardInterrupt
    if not values:
        raise InputError(f"none of the {noun} gives a model: {first_fault}")
    total = len(values) + len(faults)
    if faults:
        warn(f"{len(faults)} of {total} {noun} are left out; in the first, {first_fault}")
    if unproven:
        warn(f"in {unproven} of {total} {noun} the model is the best found, and not proven")
