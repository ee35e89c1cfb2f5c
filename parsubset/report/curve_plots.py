"""Coefficient paths, error curves and the comparison of methods, from plain arrays."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsubset.arrays import Floats
from parsubset.errors import InputError
from parsubset.report.axes import (
    BEST,
    CHOSEN,
    OTHER,
    axes,
    frame_values,
    lambda_axis,
    short,
    whole_numbers,
)

NAMED = 10  # the lines that get a colour and a name: as many as the palette has
HEADROOM = 3  # overfitted models may err this many times more than the simplest before a cut


def coefficient_paths(
    lambdas: Floats,
    coef: Floats,
    name_of: Callable[[int], str],
    marked: Mapping[str, int],
    by_fraction: bool,
    knots: bool,
    ax: Axes | None,
) -> Axes:
    """Standardised coefficients [fit, line], from the most shrunken fit to the least."""
    ax, order, x = axes(ax, (8.0, 4.5)), np.argsort(-lambdas, kind="stable"), lambdas
    if by_fraction:
        norms = np.abs(coef).sum(axis=1)
        x = norms / (norms.max() or 1)
        ax.set_xlabel("Shrinkage fraction, ‖β‖₁ / max ‖β‖₁")
    else:
        lambda_axis(ax, x)
    # A line is named for being large along the whole path, not only at its unstable end.
    heights = np.abs(coef).max(axis=1, keepdims=True, initial=0)
    prominence = (np.abs(coef) / np.where(heights > 0, heights, 1)).sum(axis=0)
    lines = np.argsort(-prominence, kind="stable")[: np.count_nonzero(prominence)]
    if len(lines) > NAMED:
        ax.plot(x[order], coef[order][:, lines[NAMED:]], color=OTHER, linewidth=0.7)
    marker = "." if knots or len(x) == 1 else None
    named = [ax.plot(x[order], coef[order, line], marker=marker)[0] for line in lines[:NAMED]]
    named += [
        ax.axvline(x[row], color="0.3", linestyle="--", linewidth=1) for row in marked.values()
    ]
    labels = [*(short(name_of(line)) for line in lines[:NAMED]), *marked]
    legend = ax.legend(named, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set_ylabel("Coefficient × the predictor's standard deviation")
    return ax


def error_curve(table: pd.DataFrame, marked: Mapping[str, int], ax: Axes | None) -> Axes:
    """The held-out error, from the simplest model to the most complex; a line for each `ridge`."""
    ax, name = axes(ax), next(name for name in ("components", "lambda", "size") if name in table)
    x, error, stderr = (table[column].to_numpy() for column in (name, "error", "stderr"))
    if "ridge" in table:
        for ridge, rows in table.groupby("ridge"):
            ax.errorbar(
                rows[name],
                rows["error"],
                rows["stderr"],
                fmt=".-",
                elinewidth=0.5,
                label=f"ridge {ridge:g}",
            )
    else:
        ax.errorbar(
            x,
            error,
            np.where(np.isfinite(stderr), stderr, 0),
            fmt=".",
            color=BEST,
            ecolor=OTHER,
            elinewidth=1,
        )
    if name == "lambda":
        lambda_axis(ax, x)
    else:
        whole_numbers(ax, f"Number of {'predictors' if name == 'size' else name}")
    for (label, row), style in zip(marked.items(), ["-", "--"], strict=False):
        ax.axvline(x[row], color=CHOSEN, linestyle=style, linewidth=1, label=label)
    if np.isfinite(
        high := HEADROOM * (error + stderr)[x.argmax() if name == "lambda" else x.argmin()]
    ):
        frame_values(ax, error, 0, high)
    ax.legend()
    return ax


def comparison(
    table: pd.DataFrame, excess: pd.Series, loss: str, fit: str, ax: Axes | None
) -> Axes:
    """The methods in order of error, on the left half of the axes' space."""
    table = table.sort_values("error")
    ax, rows = axes(ax, (9.0, 1.6 + 0.36 * len(table))), np.arange(len(table))
    if (space := ax.get_subplotspec()) is None:
        raise InputError("this plot has two panels, so ax must be a subplot, which it can divide")
    halves = space.subgridspec(1, 2)
    ax.set_subplotspec(halves[0])
    ax.errorbar(table["error"], rows, xerr=table["stderr"], fmt="o", color=BEST, capsize=3)
    pairs = zip(table["method"], table["size"], strict=True)
    ax.set_yticks(rows, [f"{method} ({size})" for method, size in pairs])
    ax.set(xlabel=f"Held-out {loss} ± 1 standard error", ylabel="Method (size)")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.grid(axis="y", color="0.92")

    beside = ax.figure.add_subplot(halves[1], sharey=ax)
    shares = table[["above_optimum", "refit_above_optimum"]].to_numpy()
    widths = np.where(np.isfinite(shares), shares, 0)
    bars = beside.barh(rows, widths[:, 0], 0.6, color=OTHER, label="As fitted")
    beside.barh(rows, widths[:, 1], 0.6, color=BEST, label="Refitted without a penalty")
    beside.bar_label(bars, list(excess[table.index]), padding=3)
    beside.set_xlim(0, 1.25 * widths.max() or 0.01)
    beside.xaxis.set_major_locator(MaxNLocator(5))
    beside.xaxis.set_major_formatter(PercentFormatter(1))
    proven = table["optimum_proven"].all()
    beside.set_xlabel(
        f"{fit} above the {'proven optimum' if proven else 'lower bound'} of that size"
    )
    beside.tick_params(labelleft=False)
    beside.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    return ax
