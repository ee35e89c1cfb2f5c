"""Plots of subsets and of one model, from plain arrays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from parsubset.arrays import Bools, Floats, Ints
from parsubset.report.axes import (
    BEST,
    CHOSEN,
    MOST_NAMES,
    OTHER,
    axes,
    frame_values,
    named_rows,
    short,
    whole_numbers,
)

# The frame reaches this far from the best value at least: models beyond it have no support.
LEAST_REACH = 12.0
MOST_POINTS = 5_000  # of a scatter; more only hide each other
BINS = 20


def by_size(
    x: Ints, values: Floats, is_first: Bools, chosen: int, label: str, proven: bool, ax: Axes | None
) -> Axes:
    """A criterion of each model, with the best of each size joined."""
    ax, first = axes(ax), np.flatnonzero(is_first)
    first = first[x[first].argsort()]
    if not is_first.all():
        ax.plot(x[~is_first], values[~is_first], ".", color=OTHER, label="Runners-up")
    ax.plot(
        x[first],
        values[first],
        ".-",
        color=BEST,
        label=f"Best {'' if proven else 'found '}of each size",
    )
    if np.isfinite(values[chosen]):
        ax.plot(x[chosen], values[chosen], "o", ms=11, mfc="none", color=CHOSEN, label=label)
    else:
        ax.axvline(x[chosen], color=CHOSEN, label=f"{label}, an exact fit")
    return ax


def frame_the_best(ax: Axes, x: Ints, values: Floats, chosen: int, additive: bool) -> None:
    """Underfitted models are far out, and would flatten the curve round its best point."""
    best, distance = values[chosen], abs(values - values[chosen])
    near = distance[(x >= x[chosen] - 1) & np.isfinite(distance)]
    if not np.isfinite(best) or not len(near):
        return
    larger = distance[(x >= x[chosen]) & np.isfinite(distance)]
    reach = max(1.5 * min(near.max(), 4 * larger.max()), LEAST_REACH if additive else 0.02)
    if np.nanmax(distance) > 2 * reach:
        below, above = (0.06, 1) if additive else (1, 0.06)
        frame_values(ax, values, best - below * reach, best + above * reach)


def cp_line(ax: Axes, p: Ints, cp: Floats) -> None:
    ends = [p.min(), p.max()]
    ax.plot(ends, ends, "--", color="0.3", linewidth=1, label="Cp = p")
    low, high = min(cp.min(), p.min()), 2 * max(cp.min(), p.max())
    frame_values(ax, cp, low - 0.05 * (high - low), high)
    whole_numbers(ax, "Number of coefficients, p")


def inclusion(
    models: Sequence[Sequence[str]],
    names: Sequence[str],
    values: Sequence[str],
    label: str,
    ax: Axes | None,
) -> Axes:
    """Which terms each model has."""
    members = np.array([pd.Index(names).isin(model) for model in models])
    counts = members.sum(axis=0)
    most = MOST_NAMES if len(names) <= MOST_NAMES else min(MOST_NAMES, np.count_nonzero(counts))
    shown = np.sort(np.argsort(-counts, kind="stable")[: max(most, 1)])
    ax = named_rows([names[row] for row in shown], len(names), ax)
    edges = np.arange(len(models) + 1) - 0.5, np.arange(len(shown) + 1) - 0.5
    ax.pcolormesh(*edges, members[:, shown].T, cmap="Blues", vmin=-0.1, vmax=1.3, ec="w", lw=0.5)
    ax.set_xticks(range(len(models)), values, rotation=90, fontsize="small")
    ax.set_xlabel(f"{label} of each model, best first (dark: in the model)")
    return ax


def importance(table: pd.DataFrame, label: str, ax: Axes | None) -> Axes:
    shown = table.head(MOST_NAMES if len(table) <= MOST_NAMES else 40)
    ax = named_rows(list(shown.index), len(table), ax)
    errors = 2 * shown["error"] if shown["error"].gt(0).any() else None
    ax.barh(np.arange(len(shown)), shown["weight"], xerr=errors, color=BEST, error_kw={"lw": 0.8})
    ax.set(xlim=(0, 1), xlabel=f"Summed {label} weight of the models that hold the term")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax


def intervals(table: pd.DataFrame, label: str, as_ratios: bool, ax: Axes | None) -> Axes:
    """An estimate, `low` and `high` for each name."""
    shown = table.head(MOST_NAMES)
    ax, (middle, low, high) = named_rows(list(shown.index), len(table), ax), shown.to_numpy().T
    rows, finite = np.arange(len(shown)), np.isfinite(middle) & (middle > 0 if as_ratios else True)
    ax.hlines(rows, low, high, color=BEST)
    ax.plot(middle[finite], rows[finite], "o", ms=4, color=BEST)
    for row in rows[~finite]:
        ax.text(
            0.5, row, "infinite", transform=ax.get_yaxis_transform(), va="center", fontsize="small"
        )
    ax.axvline(float(as_ratios), color="black", linewidth=0.6)
    if as_ratios:
        ax.set_xscale("log")
        decades = np.ptp(np.log10(ax.get_xlim()))
        ax.xaxis.set_major_locator(
            LogLocator(subs="all" if decades < 0.8 else (1, 2, 5) if decades < 3 else (1,))
        )
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(label)
    return ax


def residuals(
    fitted: Floats, values: Floats, labels: tuple[str, str], ax: Axes | None, points: bool = True
) -> Axes:
    """Residuals against fitted values, with their means in bins. Without `points`, only those."""
    ax, order = axes(ax), np.argsort(fitted, kind="stable")
    if points:
        some = order[:: -(-len(order) // MOST_POINTS)]
        ax.plot(fitted[some], values[some], ".", color=OTHER, ms=4, label="Rows")
    bins = np.array_split(order, max(min(BINS, len(order) // 10), 1))
    x, y, spread = np.array(
        [(fitted[b].mean(), values[b].mean(), values[b].std() / len(b) ** 0.5) for b in bins]
    ).T
    ax.errorbar(
        x, y, 2 * spread, fmt="o", ms=4, color=BEST, label="Mean of a bin ± 2 standard errors"
    )
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_xlabel(short(labels[0]), parse_math=False)
    ax.set_ylabel(labels[1])
    ax.legend()
    return ax
