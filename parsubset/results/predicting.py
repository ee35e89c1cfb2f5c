"""From raw new rows to predictions, for one model or many."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.table import Table
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.families.survival import SAME_TIME, Baseline
from parsubset.fitting.estimate import Linear
from parsubset.io.messages import warn
from parsubset.options.shown import Kind


def check_kind(design: Design, kind: Kind) -> None:
    kinds = ["response", "link", "class"] if design.response.classes else ["response", "link"]
    if kind not in kinds:
        raise InputError(f"kind must be one of {', '.join(kinds)}, not {kind!r}")


def predict(design: Design, linear: Linear, new: Any, kind: Kind, offset: Any) -> np.ndarray:
    """[row, model], or [row, model, output]."""
    check_kind(design, kind)
    table = design.encoding.table_of(new)
    groups = design.response.groups_of(table)
    eta = linear.at(*encode(design, table, linear.columns, offset), groups)
    if groups is not None and not design.response.random:
        eta[(groups < 0).any(axis=1)] = np.nan
    values = (
        design.family.link(eta, linear.intercepts) if kind == "link" else design.family.mean(eta)
    )
    if kind == "class":
        return _likeliest(design.response.classes, values)
    return values if values.shape[2] > 1 else values[:, :, 0]


def survival(
    design: Design, linear: Linear, baseline: Baseline, table: Table, times: Any, offset: Any
) -> pd.DataFrame:
    eta = linear.at(*encode(design, table, linear.columns, offset))[:, 0, 0]
    strata, numbers = design.response.strata_of(table), as_times(times)
    end = baseline.ends[strata[strata >= 0]].min(initial=np.inf)
    if numbers.max() > end + SAME_TIME * abs(end):
        warn(
            f"follow-up{' in a stratum' * bool(design.response.strata)} ends at {end:g}, so "
            f"survival at {numbers.max():g} is only that of then, and may be too high"
        )
    labels = pd.Index(times if pd.api.types.is_list_like(times) else [times], name="time")
    return pd.DataFrame(baseline.survival(eta, strata, numbers), table.index, labels)


def as_times(times: Any) -> Floats:
    """A duration counts in days, as in the response."""
    index = pd.Index(list(times) if pd.api.types.is_list_like(times) else [times])
    index = index / pd.Timedelta(days=1) if index.dtype.kind == "m" else index
    if index.dtype.kind not in "iuf" or not len(index) or not np.isfinite(index).all():
        raise InputError(f"times must be one or more numbers or durations, not {times!r}")
    return index.to_numpy(float)


def encode(design: Design, new: Any, columns: Ints, offset: Any) -> tuple[Floats, Floats | None]:
    """These predictors of new rows, and their offset."""
    table = design.encoding.table_of(new)
    return design.encoding.transform(table, columns), design.response.offset_of(table, offset)


def _likeliest(classes: tuple[Any, ...], chances: Floats) -> np.ndarray:
    """None in a gap."""
    chosen = chances.argmax(axis=2) if chances.shape[2] > 1 else 1 * (chances[:, :, 0] > 0.5)
    labels, unknown = pd.Series(classes).to_numpy()[chosen], np.isnan(chances[:, :, 0])
    return np.where(unknown, np.array(None), labels) if unknown.any() else labels
