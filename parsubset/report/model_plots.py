"""Plots of one model, from plain arrays."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from parsubset.arrays import Floats
from parsubset.report.axes import BEST, MOST_NAMES, OTHER, axes, legend_above, named_rows

MOST_POINTS = 5_000  # of a scatter; more only hide each other
MOST_BINS = 20
LEAST_BIN_ROWS = 10


def intervals(table: pd.DataFrame, label: str, as_ratios: bool, ax: Axes | None) -> Axes:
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
        _ratio_axis(ax)
    ax.set_xlabel(label)
    return ax


def residuals(
    fitted: Floats, values: Floats, variances: Floats, points: bool, ax: Axes | None
) -> Axes:
    """Residuals against fitted values, with their means in bins. Without `points`, only those.

    The bars come from the model's `variances`, since a bin without an event has no spread.
    """
    ax = axes(ax)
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


def _ratio_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    if decades < 0.8:
        ax.xaxis.set_major_locator(LogLocator(subs="all"))
    elif decades < 3:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
