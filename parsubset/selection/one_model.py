"""The search for one model, which the bootstrap, sample splitting and the estimators repeat."""

import warnings
from typing import Any

from parsubset.api.subsets import search
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.options.selection import OneModel
from parsubset.options.subsets import SearchOptions
from parsubset.results.result import Result
from parsubset.search.criteria import default_criterion
from parsubset.selection.resampling import Outcomes


def search_options(choice: OneModel, design: Design, **changes: Any) -> SearchOptions:
    """The best model of `size`, or without one by the criterion, is then the result's first row."""
    if choice.size is not None:
        changes |= {"min_size": choice.size, "max_size": choice.size}
    elif choice.criterion is None:
        changes["criterion"] = default_criterion(design.encoding.candidates, design.n)
    return SearchOptions.among(choice, **changes)


def first_row(design: Design, options: SearchOptions) -> Result:
    result = search(design, options)
    if not len(result.sizes):
        raise InputError("the time limit passed before any model was found; raise time_limit")
    return result


def check_samples(outcomes: Outcomes, unproven: int, noun: str) -> None:
    """Refuse if no sample gave a model, and warn of those that fell short."""
    values, faults, interrupted = outcomes
    if not values:
        raise (
            KeyboardInterrupt
            if interrupted
            else InputError(f"none of the {noun} gives a model: {next(iter(faults.values()))}")
        )
    total = len(values) + len(faults)
    if faults:
        warnings.warn(
            f"{len(faults)} of {total} {noun} are left out; in the first, {next(iter(faults.values()))}",
            stacklevel=4,
        )
    if unproven:
        warnings.warn(
            f"in {unproven} of {total} {noun} the model is the best found, and not proven",
            stacklevel=4,
        )
