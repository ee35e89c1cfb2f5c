"""Plots of what a model predicts, and of how well."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.measures import Outcome
from parsubset.fitting.calibration import Smoother
from parsubset.report.axes import BEST, MOST_NAMES, OTHER, axes, named_rows, ratio_axis, short

SQUARE = (5.5, 5.5)
BINS, LEAST_BIN_ROWS = 10, 20
MOST_PANELS, PANELS_ACROSS, PANEL = 24, 3, (3.1, 2.5)
FEWEST_FOR_A_LINE = 5  # values of a column; fewer are drawn as points


def calibration(outcomes: Sequence[Outcome], has_events: bool, ax: Axes | None) -> Axes:
    """A smooth curve for each outcome, and the means of its tenths."""
    ax = axes(ax, SQUARE)
    for j, outcome in enumerate(outcomes):
        smoother = Smoother.of(outcome)
        curve = smoother.curve(outcome).clip(*((0, 1) if has_events else (-np.inf, np.inf)))
        label = short(outcome.name) if len(outcomes) > 1 else "Smoothed"
        ax.plot(smoother.points, curve, color=f"C{j}", label=label)
        predicted, observed, error = _bins(outcome, has_events)
        label = "Bins ± 2 standard errors" * (j == len(outcomes) - 1)
        style = {"ms": 4, "linewidth": 0.8, "color": f"C{j}", "label": label}
        ax.errorbar(predicted, observed, 2 * error, fmt="o", **style)  # type: ignore[arg-type]
    return _against_the_ideal(ax, [outcome.name for outcome in outcomes], has_events)


def corrected_calibration(table: pd.DataFrame, has_events: bool, ax: Axes | None) -> Axes:
    ax, names = axes(ax, SQUARE), list(table.index.unique())
    for j, name in enumerate(names):
        own = table.loc[[name]].clip(0, 1) if has_events else table.loc[[name]]
        labels = ("Apparent", "Corrected for optimism")
        if len(names) > 1:
            labels = ("", f"{short(name)}, corrected")
        marker = "o" * (len(own) < FEWEST_FOR_A_LINE)
        ax.plot(own["predicted"], own["apparent"], f"{marker}:C{j % 10}", label=labels[0])
        ax.plot(own["predicted"], own["corrected"], f"{marker}-C{j % 10}", label=labels[1])
    return _against_the_ideal(ax, names, has_events)


def roc(outcomes: Sequence[Outcome], _: bool, ax: Axes | None) -> Axes:
    from sklearn.metrics import roc_curve

    if not (outcomes := [outcome for outcome in outcomes if outcome.varies]):
        raise InputError("a ROC curve needs rows with the event, and rows without it")
    ax = axes(ax, SQUARE)
    for one in outcomes:
        false, true, _cuts = roc_curve(one.observed, one.predicted, sample_weight=one.weights)
        ax.plot(false, true, label=f"{short(one.name)}: AUC {one.auc:.3f}")
    ax.plot([0, 1], [0, 1], "--", color=OTHER, linewidth=0.8)
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    return _with_legend(ax, "lower right")


def survival(curves: Mapping[str, pd.DataFrame], ax: Axes | None) -> Axes:
    ax = axes(ax)
    for j, (name, own) in enumerate(curves.items()):
        ax.step(own.index, own["predicted"], where="post", color=f"C{j}", label=short(name))
        if "observed" in own:
            ax.step(own.index, own["observed"], ":", where="post", color=f"C{j}")
    if "observed" in own:
        ax.plot([], [], ":", color="black", label="Observed (Kaplan–Meier)")
    ax.set(xlabel="Time", ylabel="Predicted survival", ylim=(0, 1.02))
    return _with_legend(ax, "best")


def round_numbers(low: float, high: float) -> np.ndarray:
    """A few in this range, as an axis would mark them."""
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    return inside if len(inside := ticks[(low <= ticks) & (ticks <= high)]) else np.array([high])


def frequency(
    shares: pd.Series, chosen: Collection[str], ax: Axes | None, most: int = MOST_NAMES
) -> Axes:
    shown = shares.head(most)
    ax = named_rows(list(shown.index), len(shares), ax)
    ax.barh(range(len(shown)), shown, color=[BEST if x in chosen else OTHER for x in shown.index])
    ax.set(xlim=(0, 1), xlabel="Samples that chose the term; the model's own are blue")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def effects(table: pd.DataFrame, family: Family, ax: Axes | None) -> Axes:
    """A panel for each column, on one scale. They take the place of any axes that are given."""
    if not len(table):
        ax = axes(ax)
        ax.text(0.5, 0.5, "The model has no terms", ha="center", transform=ax.transAxes)
        return ax
    columns = list(table.groupby("column", sort=False))
    panels = _panels(min(len(columns), MOST_PANELS), ax)
    for panel, (name, own) in zip(panels, columns, strict=False):
        _effect(panel, own, bool(family.ratio))
        panel.set_xlabel(short(str(name)), parse_math=False)
    for panel in panels[::PANELS_ACROSS]:
        panel.set_ylabel((family.ratio or "effect").capitalize())
    if family.ratio:
        ratio_axis(panels[0].yaxis)
    if len(columns) > MOST_PANELS:
        panels[0].set_title(f"The first {MOST_PANELS} of {len(columns):,}", fontsize="small")
    return panels[0]


def size_for_panels(count: int) -> tuple[float, float]:
    across, down = _grid(count)
    return 1 + PANEL[0] * across, 0.5 + PANEL[1] * down


def _grid(count: int) -> tuple[int, int]:
    return min(count, PANELS_ACROSS), math.ceil(min(count, MOST_PANELS) / PANELS_ACROSS)


def _panels(count: int, ax: Axes | None) -> list[Axes]:
    across, down = _grid(count)
    ax = axes(ax, size_for_panels(count))
    if count == 1 or (place := ax.get_subplotspec()) is None:
        return [ax]
    grid = place.subgridspec(down, across)
    ax.set_subplotspec(grid[0])
    others = [ax.figure.add_subplot(grid[j], sharey=ax) for j in range(1, count)]
    for j, other in enumerate(others, 1):
        other.tick_params(labelleft=j % across == 0)
    return [ax, *others]


def _effect(ax: Axes, table: pd.DataFrame, as_ratios: bool) -> None:
    curves = list(table.groupby("curve", sort=False))
    for j, (label, own) in enumerate(curves):
        values, figures = own["value"].tolist(), own[["effect", "low", "high"]].to_numpy().T
        figures = np.where(np.isfinite(figures), figures, np.nan)
        effect, low, high = np.exp(figures.clip(-50, 50)) if as_ratios else figures
        if isinstance(values[0], str) or len(values) < FEWEST_FOR_A_LINE:
            places = np.arange(len(values)) + 0.5 * ((j + 0.5) / len(curves) - 0.5)
            ax.vlines(places, low, high, color=f"C{j}")
            ax.plot(places, effect, "o", ms=4, color=f"C{j}", label=short(str(label)))
            names = [short(x) if isinstance(x, str) else f"{x:g}" for x in values]
            is_crowded = sum(map(len, names)) > 24
            turn = {"rotation": 40, "ha": "right", "fontsize": "small"} if is_crowded else {}
            ax.set_xticks(range(len(names)), names, parse_math=False, **turn)  # type: ignore[arg-type]
            ax.set_xlim(-0.5, len(names) - 0.5)
        else:
            ax.fill_between(values, low, high, color=f"C{j}", alpha=0.2, linewidth=0)
            ax.plot(values, effect, color=f"C{j}", label=short(str(label)))
            ax.ticklabel_format(axis="x", useOffset=False)
    ax.axhline(1 if as_ratios else 0, color="black", linewidth=0.6)
    if len(curves) > 1:
        _with_legend(ax, "best", "x-small")


def _bins(outcome: Outcome, has_events: bool) -> np.ndarray:
    """The mean prediction, the mean outcome and its standard error, in bins of equal weight."""
    rows = pd.DataFrame(outcome._asdict()).query("weights > 0")
    count = np.clip(len(rows) // LEAST_BIN_ROWS, 1, BINS)
    shares = np.arange(1, count) / count
    cuts = np.quantile(rows["predicted"], shares, weights=rows["weights"], method="inverted_cdf")
    found = []
    for _, own in rows.groupby(np.searchsorted(cuts, rows["predicted"])):
        weights = own["weights"] / own["weights"].sum()
        predicted, observed = weights @ own["predicted"], weights @ own["observed"]
        # A bin without an event has no spread of its own.
        squares = predicted * (1 - predicted) if has_events else (own["observed"] - observed) ** 2
        found.append((predicted, observed, np.sqrt((weights**2 * squares).sum())))
    return np.array(found).T


def _against_the_ideal(ax: Axes, names: Sequence[str], has_events: bool) -> Axes:
    ends = np.array([ax.get_xlim(), ax.get_ylim()])
    limits = np.array([ends.min(), ends.max()])
    limits = limits.clip(-0.01, 1.01) if has_events else limits
    ax.plot(limits, limits, "--", color=OTHER, linewidth=0.8, label="Ideal", zorder=0)
    ax.set(xlim=limits, ylim=limits)
    ax.ticklabel_format(useOffset=False)
    name = short(names[0]) if len(names) == 1 else ""
    noun = " of ".join(filter(None, ["probability" * has_events, name]))
    ax.set_xlabel(f"Predicted {noun}", parse_math=False)
    ax.set_ylabel("Observed share" if has_events else "Observed mean")
    return _with_legend(ax, "upper left")


def _with_legend(ax: Axes, place: str, size: str = "small") -> Axes:
    for text in ax.legend(loc=place, frameon=False, fontsize=size).get_texts():  # type: ignore[call-overload]
        text.set_parse_math(False)
    return ax
