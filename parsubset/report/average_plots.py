"""Plots of weights over all models."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parsubset.report.axes import BEST, axes, named_rows, whole_numbers

# Up to so many terms, each has a row in a plot. Of more, only the leading ones have.
ALL_TERMS = 60
LEADING_TERMS = 40
VISIBLE = 0.002  # as a probability


def probabilities(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    """Each `probability`, with twice its `error` where it was sampled, or else its bounds."""
    shown = table.sort_values("probability", ascending=False, kind="stable")
    shown = shown if len(table) <= ALL_TERMS else shown.head(LEADING_TERMS)
    ax, values, errors = named_rows(list(shown.index), len(table), ax), shown["probability"], None
    if shown["error"].gt(0).any():
        errors, label = 2 * shown["error"], f"{label} ± 2 standard errors"
    elif "low" in shown and (shown["high"] - shown["low"]).max() > VISIBLE:
        errors = [values - shown["low"], shown["high"] - values]
        label += ", with its proven bounds"
    ax.barh(np.arange(len(shown)), values, xerr=errors, color=BEST, error_kw={"lw": 0.8})
    ax.set(xlim=(0, 1), xlabel=label, axisbelow=True)
    ax.grid(axis="x", color="0.9")
    return ax


def sizes(shares: pd.Series, ax: Axes | None) -> Axes:
    ax, shown = axes(ax), shares[shares > VISIBLE * shares.max()]
    ax.bar(shown.index, shown, color=BEST)
    whole_numbers(ax, "Number of predictors")
    ax.set_ylabel("Probability")
    return ax
