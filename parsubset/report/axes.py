"""What the plots share. Users' names are drawn with `parse_math=False`, so a $ stays a $."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from parsubset.arrays import Floats
from parsubset.report.text import printable

MOST_NAMES = 130  # rows of a plot that has one for each name
LONGEST_NAME = 40
INCHES_A_NAME = 0.17
BEST, OTHER, CHOSEN = "tab:blue", "0.7", "tab:red"
# A tick says its own value, with no offset or factor at the end of the axis.
PLAIN_NUMBERS: Any = {"axes.formatter.useoffset": False, "axes.formatter.limits": (-8, 12)}


def axes(ax: Axes | None = None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The axes to draw on: those given, or a new figure's of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    with pyplot.rc_context(PLAIN_NUMBERS):
        return pyplot.subplots(figsize=size, layout="constrained")[1]


def short(name: str) -> str:
    """Without its middle, since long names often differ only at one end."""
    name = printable(name)
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def size_for_names(count: int) -> tuple[float, float]:
    return 7.5, max(3.0, 1.3 + INCHES_A_NAME * min(count, MOST_NAMES))


def named_rows(names: Sequence[str], total: int, ax: Axes | None) -> Axes:
    """Axes with a row for each name from the top down, tall enough to read them all."""
    ax = axes(ax, size_for_names(len(names)))
    ax.set_yticks(range(len(names)), list(map(short, names)), parse_math=False, fontsize="small")
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    if len(names) < total:
        ax.set_ylabel(f"The leading {len(names)} of {total:,}")
    return ax


def legend_above(ax: Axes) -> None:
    """Where it hides nothing."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)


def whole_numbers(ax: Axes, label: str) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(label)


def frame_values(ax: Axes, values: Floats, low: float, high: float) -> None:
    """Show only this range, if values outside it would flatten the part that matters."""
    finite = values[np.isfinite(values)]
    if ((finite < low) | (finite > high)).any():
        ax.set_ylim(low, high)
        ax.set_title("Worse models are outside the frame", loc="right", fontsize="small")


def lambda_axis(ax: Axes, lambdas: Floats) -> None:
    """A logarithmic axis on which λ falls to the right, and which has room for λ = 0."""
    if lambdas.min() > 0:
        ax.set_xscale("log")
    else:
        least = min(lambdas[lambdas > 0], default=1)
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(least)))
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("λ")


def ratio_axis(axis: Axis) -> None:
    """A logarithmic scale with plain numbers."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    axis.axes.autoscale_view()
    decades = np.ptp(np.log10(axis.get_view_interval()))
    if decades < 0.8:
        axis.set_major_locator(LogLocator(subs="all"))
    elif decades < 3:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
