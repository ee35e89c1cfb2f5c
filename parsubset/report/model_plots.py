"""Plots of one model."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parsubset.report.axes import (
    BEST,
    MOST_NAMES,
    OTHER,
    axes,
    legend_above,
    named_rows,
    ratio_axis,
    short,
)

if TYPE_CHECKING:
    from parsubset.results.model import Model

MOST_POINTS = 5_000  # of a scatter; more only hide each other
MOST_BINS = 20
LEAST_BIN_ROWS = 10


def coefficients(model: Model, ax: Axes | None) -> Axes:
    """In the data's units, or a round number of them where one would not show."""
    ratio, estimate = model._design.family.ratio, model._estimate
    table = model.coef.to_frame().assign(low=np.nan, high=np.nan)
    if not model.ridge:
        table[["low", "high"]] = model.conf_int()
    table, outputs = table.iloc[model._first_slope :], estimate.slopes.shape[1]
    is_level = model._design.encoding.are_dummies(model.columns)
    is_level |= np.isclose(estimate.spread**2, estimate.centre * (1 - estimate.centre))  # 0 or 1
    units = np.where(is_level, 1, 10 ** np.floor(np.log10(2 * estimate.spread)))
    is_level, units = is_level.repeat(outputs), units.repeat(outputs)
    steps = [
        "" if level else f" (per {unit:,g})" for level, unit in zip(is_level, units, strict=True)
    ]
    table = table.mul(units, axis=0).set_axis(
        [short(name) for name in table.index] + np.array(steps, object)
    )
    label = (ratio or "coefficient").capitalize() + ("" if model.ridge else ", with 95% interval")
    return _intervals(table, label, bool(ratio), ax)


def _intervals(table: pd.DataFrame, label: str, as_ratios: bool, ax: Axes | None) -> Axes:
    """A coefficient, `low` and `high` for each name; or their exponentials, on a log scale."""
    shown = table.head(MOST_NAMES)
    ax = named_rows(list(shown.index), len(table), ax)
    rows = np.arange(len(shown))
    values = shown.to_numpy().T
    for row in rows[np.isinf(values[0])]:
        words = "infinite coefficient"
        ax.text(0.5, row, words, transform=ax.get_yaxis_transform(), va="center", size="small")
    values = np.where(np.isfinite(values), values, np.nan)
    if as_ratios:
        values = np.exp(values.clip(-50, 50))  # a log axis overflows far short of the floats' range
    middle, low, high = values
    ax.hlines(rows, low, high, color=BEST)
    ax.plot(middle, rows, "o", ms=4, color=BEST)
    ax.axvline(1 if as_ratios else 0, color="black", linewidth=0.6)
    if as_ratios:
        ratio_axis(ax.xaxis)
    ax.set_xlabel(label)
    return ax


def residuals(model: Model, ax: Axes | None, points: bool = True) -> Axes:
    """Residuals against fitted values, with their means in bins. Without `points`, only those.

    The bars come from the model's variances, since a bin without an event has no spread.
    """
    design, ax = model._design, axes(ax)
    eta = model._eta("the residual plot")
    values, variances = model._family.residuals(design.sample, eta)
    variances, has_mean = variances * model.sigma**2, not design.family.counts_events
    fitted = (design.family.mean(eta) if has_mean else eta).ravel()  # all the classes together
    values, variances = values.ravel(), variances.ravel()
    name = f"Fitted {short(design.response.name)}" if has_mean else "Linear predictor"
    ax.set_xlabel(name, parse_math=False)
    ax.set_ylabel("Residual" if has_mean else "Martingale residual")
    order = np.argsort(fitted, kind="stable")
    if points:
        some = order[:: math.ceil(len(order) / MOST_POINTS)]
        ax.plot(fitted[some], values[some], ".", color=OTHER, ms=4, label="Rows")
    bins = np.array_split(order, np.clip(len(order) // LEAST_BIN_ROWS, 1, MOST_BINS))
    ax.errorbar(
        [fitted[rows].mean() for rows in bins],
        [values[rows].mean() for rows in bins],
        [2 * np.sqrt(variances[rows].sum()) / len(rows) for rows in bins],
        fmt="o",
        ms=4,
        color=BEST,
        label="Mean of a bin ± 2 standard errors",
    )
    ax.axhline(0, color="black", linewidth=0.6)
    legend_above(ax)
    return ax
