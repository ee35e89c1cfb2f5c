"""The cross-validation curve, and the comparison of methods."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsubset.errors import InputError
from parsubset.report.path_plots import lambda_axis
from parsubset.report.text import count
from parsubset.results.plots import BEST, CHOSEN, OTHER, axes

if TYPE_CHECKING:
    from parsubset.selection.comparison import Comparison
    from parsubset.selection.cross_validation import CrossValidation

HEADROOM = 3  # overfitted models may err this many times more than the simplest before a cut


def draw_curve(checked: "CrossValidation", ax: Axes | None) -> Axes:
    """Draw the held-out error, from the simplest model to the most complex."""
    table, (error, stderr), ax = checked.table, checked.curve, axes(ax)
    name = next(name for name in ("components", "lambda", "size") if name in table)
    x = table[name].to_numpy()
    ax.errorbar(x, error, stderr, fmt=".", color=BEST, ecolor=OTHER, elinewidth=1)
    if name == "lambda":
        lambda_axis(ax, x)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_xlabel(f"Number of {'predictors' if name == 'size' else name}")
    for rule, label, style in ("min", "Least error", "-"), ("1se", "One standard error", "--"):
        row = checked.rows[rule]
        choice = (
            count(int(x[row]), "component")
            if name == "components"
            else f"size {table['size'][row]}"
        )
        ax.axvline(x[row], color=CHOSEN, linestyle=style, linewidth=1, label=f"{label}: {choice}")
    simplest = x.argmax() if name == "lambda" else x.argmin()
    high = HEADROOM * (error + stderr)[simplest]
    if hidden := (error > high).sum():
        ax.set_ylim(0, high)
        ax.set_title(f"Above the frame: {hidden} of {len(x)}", loc="right", fontsize="small")
    ax.set_title(checked.method.name, loc="left")
    ax.set_ylabel(f"Held-out {checked.loss}")
    ax.legend()
    return ax


def draw_comparison(comparison: "Comparison", ax: Axes | None) -> Axes:
    """Draw the methods in order of error, on the left half of the axes' space."""
    table = comparison.table.sort_values("error")
    ax, rows = axes(ax, (9.0, 1.6 + 0.36 * len(table))), np.arange(len(table))
    if (space := ax.get_subplotspec()) is None:
        raise InputError("this plot has two panels, so ax must be a subplot, which it can divide")
    halves = space.subgridspec(1, 2)
    ax.set_subplotspec(halves[0])
    ax.errorbar(table["error"], rows, xerr=table["stderr"], fmt="o", color=BEST, capsize=3)
    pairs = zip(table["method"], table["size"], strict=True)
    ax.set_yticks(rows, [f"{method} ({size})" for method, size in pairs])
    ax.set(xlabel="Held-out mean squared error ± 1 standard error", ylabel="Method (size)")
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.grid(axis="y", color="0.92")

    beside = ax.figure.add_subplot(halves[1], sharey=ax)
    shares = table[["above_optimum", "refit_above_optimum"]].to_numpy()
    widths = np.where(np.isfinite(shares), shares, 0)
    bars = beside.barh(rows, widths[:, 0], 0.6, color=OTHER, label="As fitted")
    beside.barh(rows, widths[:, 1], 0.6, color=BEST, label="Refitted by least squares")
    beside.bar_label(bars, list(comparison.shown()["excess"][table.index]), padding=3)
    beside.set_xlim(0, 1.25 * widths.max() or 0.01)
    beside.xaxis.set_major_locator(MaxNLocator(5))
    beside.xaxis.set_major_formatter(PercentFormatter(1))
    proven = table["optimum_proven"].all()
    beside.set_xlabel(f"RSS above the {'proven optimum' if proven else 'lower bound'} of that size")
    beside.tick_params(labelleft=False)
    beside.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    return ax
