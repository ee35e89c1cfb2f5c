"""All that a report says of a model's performance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.fingerprint import are_alike
from parsubset.errors import InputError
from parsubset.report.performance import Evidence, Scored
from parsubset.report.text import joined
from parsubset.results import judging
from parsubset.results.model import Model
from parsubset.results.predicting import as_times

if TYPE_CHECKING:
    from parsubset.results.optimism import Validation


def gather(model: Model, validation: Validation | None, external: Any, times: Any) -> Evidence:
    if times is not None:
        model._design.family.require_times("times")
        times = as_times(times)
    if validation is not None:
        _check(model, validation, times)
        times = np.array(validation.times) if validation.times else times
    own = None if model._design.rows is None else _scored(model, None, times)
    other = None if external is None else _scored(model, external, times)
    return Evidence(own, validation, other, times)


def _scored(model: Model, data: Any, times: Floats | None) -> Scored:
    found = judging.on_rows(model, data, times, needs_outcomes=True)
    if not model._design.family.has_times:
        return Scored(found, found.measures(), {})
    measures = (found._replace(outcomes=[]) if times is None else found).measures()
    return Scored(found, measures, judging.survival_curves(model, data))


def _check(model: Model, validation: Validation, times: Floats | None) -> None:
    """Another search's optimism says nothing of this one's."""
    if getattr(validation, "_kind", None) != "optimism":
        raise InputError("validation must be what `validate` returned or saved")
    own, other = model._design, validation.result._design
    if own.encoding.names != other.encoding.names or own.family != other.family:
        raise InputError("the validation has other candidates or another family than this search")
    if own.n != other.n or not (callable(own.sums) or are_alike(own.sums, other.sums)):
        raise InputError("the validation is of other rows than this search")
    if (terms := validation.model.terms) != model.terms or validation.model.ridge != model.ridge:
        raise InputError(
            f"the validation's model has {joined(terms)}, and this search's has "
            f"{joined(model.terms)}; give both the same criterion, ridge and rules, or use the "
            "validation's own report"
        )
    if times is not None and validation.times and tuple(times) != validation.times:
        stated = joined([f"{time:g}" for time in validation.times])
        raise InputError(f"the validation's times are {stated}; give those, or none")
