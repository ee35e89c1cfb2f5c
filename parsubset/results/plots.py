"""Plots of a result. Users' names are drawn with `parse_math=False`, so a $ stays a $."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from parsubset.arrays import Ints
from parsubset.errors import InputError
from parsubset.report.text import figure, printable
from parsubset.results import averaging, criteria

if TYPE_CHECKING:
    from parsubset.results.result import Result

MOST_MODELS = 30  # columns of the inclusion map
MOST_NAMES = 130  # rows of the map and of the bars
LONGEST_NAME = 40
INCHES_A_NAME = 0.17
BEST, OTHER, CHOSEN = "tab:blue", "0.7", "tab:red"


def axes(ax: Axes | None = None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The axes to draw on: those given, or a new figure's of this size in inches."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def draw(result: "Result", kind: str, criterion: str | None, ax: Axes | None) -> Axes:
    """Draw one kind of plot."""
    kinds = {"criterion": _by_size, "cp": _cp, "inclusion": _inclusion, "importance": _importance}
    if kind in criteria.LABELS and kind not in kinds and criterion is None:
        kind, criterion = "criterion", kind
    if kind not in kinds:
        raise InputError(f"unknown plot {kind!r}; choose from {', '.join(kinds)}")
    return kinds[kind](result, criterion, ax)


def _by_size(result: "Result", criterion: str | None, ax: Axes | None) -> Axes:
    criterion = criterion or result.criterion or "bic"
    ax = _scatter(result, criterion, result.sizes, ax)
    ax.set_xlabel("Number of predictors")
    ax.legend()
    return ax


def _cp(result: "Result", criterion: str | None, ax: Axes | None) -> Axes:
    if criterion not in (None, "cp"):
        raise InputError(f"the 'cp' plot cannot show {criterion!r}; use the 'criterion' plot")
    p = result.sizes + result.training.reduction.intercept
    ax = _scatter(result, "cp", p, ax)
    ends = [p.min(), p.max()]
    ax.plot(ends, ends, "--", color="0.3", linewidth=1, label="Cp = p")
    # Underfitted models run to thousands, and would flatten the part near the line.
    cp = result.arrays()["cp"]
    low, high = min(cp.min(), p.min()), 2 * max(cp.min(), p.max())
    if hidden := (cp > high).sum():
        ax.set_ylim(low - 0.05 * (high - low), high)
        ax.set_title(f"Above the frame: {hidden} of {len(cp)}", loc="right", fontsize="small")
    ax.set_xlabel("Number of coefficients, p")
    ax.legend()
    return ax


def _scatter(result: "Result", criterion: str, x: Ints, ax: Axes | None) -> Axes:
    chosen = result.leaders(criterion)[0]
    values = result.arrays()[criterion]
    first = np.flatnonzero(result.standings.rank == 1)
    first = first[x[first].argsort()]
    others = result.standings.rank > 1
    ax = axes(ax)
    if others.any():
        ax.plot(x[others], values[others], ".", color=OTHER, label="Runners-up")
    label = "Best of each size" if result.standings.proven.all() else "Best found of each size"
    ax.plot(x[first], values[first], ".-", color=BEST, label=label)
    label = f"Chosen: size {result.sizes[chosen]}"
    if np.isfinite(values[chosen]):
        ax.plot(x[chosen], values[chosen], "o", ms=11, mfc="none", color=CHOSEN, label=label)
    else:
        ax.axvline(x[chosen], color=CHOSEN, label=f"{label}, an exact fit")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_ylabel(criteria.LABELS[criterion])
    return ax


def _inclusion(result: "Result", criterion: str | None, ax: Axes | None) -> Axes:
    criterion = criterion or result.criterion or "bic"
    rows = result.leaders(criterion)[:MOST_MODELS]
    members = result.standings.members[rows]
    shown = np.sort(np.argsort(-members.sum(axis=0), kind="stable")[:MOST_NAMES])
    ax = _named_rows([result.names[column] for column in shown], len(result.names), ax)
    edges = np.arange(len(rows) + 1) - 0.5, np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(*edges, members[:, shown].T, cmap="Blues", vmin=-0.1, vmax=1.3, ec="w", lw=0.5)
    values = result.arrays()[criterion][rows]
    labels = [figure(criterion, value) for value in values]
    ax.set_xticks(range(len(rows)), labels, rotation=90, fontsize="small")
    ax.set_xlabel(f"{criteria.LABELS[criterion]} of each model, best first (dark: in the model)")
    return ax


def _importance(result: "Result", criterion: str | None, ax: Axes | None) -> Axes:
    criterion = averaging.weighing_criterion(result, criterion)
    table = result.importance(criterion).head(MOST_NAMES)
    ax = _named_rows(list(table.index), len(result.names), ax)
    rows = np.arange(len(table))
    ax.barh(rows, table["weight"], color=BEST, label=f"Weighted by {criteria.LABELS[criterion]}")
    ax.plot(table["frequency"], rows, "o", ms=3.5, color="k", clip_on=False, label="Unweighted")
    ax.set(xlim=(0, 1), xlabel="Share of the table's models that hold the predictor")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return ax


def _named_rows(names: list[str], candidates: int, ax: Axes | None) -> Axes:
    """Axes with a row for each name from the top down, tall enough to read them all."""
    ax = axes(ax, (7.5, max(3.5, 1.3 + INCHES_A_NAME * len(names))))
    half = LONGEST_NAME // 2
    labels = [
        name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"
        for name in map(printable, names)
    ]
    ax.set_yticks(range(len(names)), labels, parse_math=False, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    if len(names) < candidates:
        ax.set_ylabel(f"The leading {len(names)} of {candidates:,} predictors")
    return ax
