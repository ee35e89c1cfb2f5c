"""Coefficient paths, error curves and the comparison of methods, from plain arrays."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.options.selection import RULE_NAMES
from parsubset.report.axes import (
    BEST,
    CHOSEN,
    OTHER,
    axes,
    frame_values,
    lambda_axis,
    legend_above,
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
    *,
    by_fraction: bool,
    knots: bool,
    ax: Axes | None,
) -> Axes:
    """Standardised coefficients [fit, line], from the most shrunken fit to the least."""
    ax = axes(ax, (8.0, 4.5))
    if by_fraction:
        norms = np.abs(coef).sum(axis=1)
        x = norms / (norms.max() or 1)
        ax.set_xlabel("Shrinkage fraction, ‖β‖₁ / max ‖β‖₁")
    else:
        x = lambdas
        lambda_axis(ax, x)
    order = np.argsort(-lambdas, kind="stable")
    lines = _by_prominence(coef)
    if len(lines) > NAMED:
        ax.plot(x[order], coef[order][:, lines[NAMED:]], color=OTHER, linewidth=0.7)
    marker = "." if knots or len(x) == 1 else None
    named = [ax.plot(x[order], coef[order, line], marker=marker)[0] for line in lines[:NAMED]]
    for row in marked.values():
        named.append(ax.axvline(x[row], color="0.3", linestyle="--", linewidth=1))
    labels = [*(short(name_of(line)) for line in lines[:NAMED]), *marked]
    legend = ax.legend(named, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set_ylabel("Coefficient × the predictor's standard deviation")
    return ax


def error_curve(table: pd.DataFrame, marked: Mapping[str, int], loss: str, ax: Axes | None) -> Axes:
    """The held-out error, from the simplest model to the most complex; a line for each `ridge`."""
    ax = axes(ax)
    name = next(name for name in ("components", "lambda", "size") if name in table)
    x = table[name].to_numpy()
    error = table["error"].to_numpy()
    stderr = np.nan_to_num(table["stderr"], posinf=0)
    if "ridge" in table:
        for ridge, rows in table.groupby("ridge").indices.items():
            label = f"ridge {ridge:g}"
            ax.errorbar(x[rows], error[rows], stderr[rows], fmt=".-", elinewidth=0.5, label=label)
    else:
        style = "." if name == "lambda" else ".-"
        ax.errorbar(x, error, stderr, fmt=style, color=BEST, ecolor=OTHER, elinewidth=1)
    if name == "lambda":
        lambda_axis(ax, x)
    else:
        whole_numbers(ax, "Number of predictors" if name == "size" else "Number of components")
    for (label, row), style in zip(marked.items(), ["-", "--"], strict=False):
        ax.axvline(x[row], color=CHOSEN, linestyle=style, linewidth=1, label=label)
    simplest = x.argmax() if name == "lambda" else x.argmin()
    ceiling = HEADROOM * (error[simplest] + stderr[simplest])
    if np.isfinite(ceiling):
        frame_values(ax, error, 0, ceiling)
    ax.set_ylabel(f"Held-out {loss}")
    ax.legend()
    return ax


def comparison(
    table: pd.DataFrame, excess: pd.Series, loss: str, fit: str, ax: Axes | None
) -> Axes:
    """The methods in order of error, on the left half of the axes' space."""
    table = table.sort_values("error")
    rows = np.arange(len(table))
    ax = axes(ax, (9.0, 1.6 + 0.36 * len(table)))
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
    _excess_bars(ax.figure.add_subplot(halves[1], sharey=ax), table, excess, fit)
    return ax


def _by_prominence(coef: Floats) -> Ints:
    """The lines that leave zero. Being large along the whole path counts, not only at its end."""
    heights = np.abs(coef).max(axis=1, keepdims=True, initial=0)
    prominence = (np.abs(coef) / np.where(heights > 0, heights, 1)).sum(axis=0)
    return np.argsort(-prominence, kind="stable")[: np.count_nonzero(prominence)]


def _excess_bars(ax: Axes, table: pd.DataFrame, excess: pd.Series, fit: str) -> None:
    rows = np.arange(len(table))
    widths = np.nan_to_num(table[["above_optimum", "refit_above_optimum"]].to_numpy(), posinf=0)
    bars = ax.barh(rows, widths[:, 0], 0.6, color=OTHER, label="As fitted")
    ax.barh(rows, widths[:, 1], 0.6, color=BEST, label="Refitted without a penalty")
    ax.bar_label(bars, list(excess[table.index]), padding=3)
    ax.set_xlim(0, 1.25 * widths.max() or 0.01)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    standard = "proven optimum" if table["optimum_proven"].all() else "lower bound"
    ax.set_xlabel(f"{fit} above the {standard} of that size")
    ax.tick_params(labelleft=False)
    legend_above(ax)


def validation_curve(positions: pd.DataFrame, tuning: Any, design: Any, ax: Axes | None) -> Axes:
    """Of one fit that a cross-validation has tuned."""
    table = positions.assign(**tuning.curve._asdict())
    marked = {RULE_NAMES[rule]: row for rule, row in tuning.rows.items()}
    return error_curve(table, marked, design.family.error_name, ax)
