"""A result as text for a terminal, and as HTML for a notebook."""

import html
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.report.text import FORMATS, aligned, count, figure, listed, printable, ranges
from parsubset.results import criteria

if TYPE_CHECKING:
    from parsubset.results.result import Result

MOST_ROWS = 130  # every size of any problem that the exact search can finish
MOST_DEPENDENCIES = 8
MOST_SOURCES = 12
LEAST_NAMES_WIDTH = 24  # the room for predictors, however narrow the terminal


def result_text(result: "Result") -> str:
    """The table, fitted to the terminal, between its heading and its notes."""
    width = shutil.get_terminal_size((100, 24)).columns
    rows = _shown_rows(result)
    lines = aligned(_cells(result, rows, ["rss", "r2", result.criterion or "bic"]))
    room = max(width - len(lines[0]) - 2, LEAST_NAMES_WIDTH)
    names, abridged = _predictor_cells(result, rows, room)
    indent = "\n" + " " * (len(lines[0]) + 2)
    lines = [
        f"{line}  {indent.join(cell)}"
        for line, cell in zip(lines, [["predictors"], *names], strict=True)
    ]
    remarks = notes(result) + _omission(result, rows)
    if abridged:
        remarks.insert(0, "+ and - are changes from the row above.")
    remarks += _leader(result)
    return "\n".join(
        [*_wrapped([heading(result)], width), "", *lines, "", *_wrapped(remarks, width)]
    )


def result_html(result: "Result") -> str:
    """The table for a notebook, with every name escaped."""
    rows = _shown_rows(result)
    cells = _cells(result, rows, FORMATS)
    cells["predictors"] = [listed(names) for names in result.arrays()["predictors"][rows]]
    with pd.option_context("display.max_colwidth", None):
        table = pd.DataFrame(cells).to_html(index=False, border=0)
    remarks = [heading(result), *notes(result), *_omission(result, rows), *_leader(result)]
    first, *rest = (f"<p>{html.escape(remark)}</p>" for remark in remarks)
    # These classes keep MathJax from reading the text between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{first}{table}{"".join(rest)}</div>'


def heading(result: "Result") -> str:
    """What was searched, on how much data."""
    method = "Best subsets"
    if result.direction:
        method = f"Stepwise selection ({result.direction})"
    elif result.criterion:
        method += f" by {criteria.LABELS[result.criterion]}"
    text = f"{method} for {printable(result.training.response)}: "
    text += f"{count(len(result.names), 'candidate')}, {count(result.n, 'row')}"
    if result.dropped:
        text += f" ({result.dropped:,} more dropped for missing values)"
    return text


def notes(result: "Result") -> list[str]:
    """What is proven, which fits are exact, and which columns depend on which."""
    remarks = [_proof(result)]
    room = result.n - result.training.reduction.intercept
    exact = result.sizes[result.standings.rss <= criteria.rounding_level(result.training.reduction)]
    if len(exact):
        cause = "only because it is saturated" if exact.min() >= room else "to rounding"
        remarks.append(f"Exact fit from size {exact.min()}: RSS is zero, {cause}.")
    if len(result.names) > room:
        remarks.append(f"No model of {result.n} rows can hold more than {room} predictors.")
    # That a column depends on a saturated set says nothing about the column.
    dependencies = [pair for pair in result.dependencies.items() if len(pair[1]) < room]
    for name, sources in dependencies[:MOST_DEPENDENCIES]:
        others = listed(sources[:MOST_SOURCES]) + ", ..." * (len(sources) > MOST_SOURCES)
        fact = f"is a linear function of {others}, so no model has them all"
        remarks.append(
            f"{printable(name)} {fact if sources else 'is constant, so no model has it'}."
        )
    if (more := len(dependencies) - MOST_DEPENDENCIES) > 0:
        remarks.append(f"`dependencies` lists {count(more, 'more dependent column')}.")
    return remarks


def _proof(result: "Result") -> str:
    proven = result.standings.proven
    if result.optimum_proven is not None:
        text = "`excess` is the RSS above the proven optimum of that size."
        if not result.optimum_proven.all():
            text += (
                " Where it has <=, the exact search did not finish: it is against a lower bound."
            )
        return text
    if result.direction:
        return "Stepwise selection proves nothing: a size may have a better subset."
    text = "" if result.stats.finished else "The search stopped early, so rows may be missing. "
    if not len(proven):
        return text + "It found no model."
    models = count(len(proven), "model")
    if proven.all():
        held = np.unique(result.sizes)
        sizes = f"size{'s' * (len(held) > 1)} {ranges(held)}"
        return f"{text}Proven: {'all ' * (len(proven) > 1)}{models}, of {sizes}."
    return (
        f"{text}Proven: {proven.sum():,} of {models}. A gap is how far the RSS may be above the "
        "optimum."
    )


def _leader(result: "Result") -> list[str]:
    """The table's best model in full, unless it is the first row or there is no choice."""
    if result.criterion or len(np.unique(result.sizes)) < 2:
        return []
    row = result.leaders("bic")[0]
    names = listed(result.model_at(row).predictors)
    return [f"Best of these by BIC (size {result.sizes[row]}): {names}"]


def _shown_rows(result: "Result") -> Ints:
    """The table's rows, without the lowest ranks if there are too many."""
    order = np.arange(len(result.sizes)) if result.criterion else result.standings.rank
    if len(order) <= MOST_ROWS:
        return np.arange(len(order))
    return np.flatnonzero(order < max(np.sort(order)[MOST_ROWS], 2))


def _omission(result: "Result", rows: Ints) -> list[str]:
    total = len(result.sizes)
    return [f"Showing the leading {len(rows)} of {total:,} models."] * (len(rows) < total)


def _cells(result: "Result", rows: Ints, figures: Iterable[str]) -> dict[str, list[str]]:
    table = {name: column[rows] for name, column in result.arrays().items()}
    gaps = result.gaps[rows]
    cells = {name: [str(value) for value in table[name]] for name in ("size", "rank")}
    cells |= {name: [figure(name, value) for value in table[name]] for name in figures}
    if result.optimum_proven is not None:
        pairs = zip(result.optimum_proven[rows], gaps, strict=True)
        cells["excess"] = [_percent(gap, "" if known else "<=") for known, gap in pairs]
    elif not result.direction:
        pairs = zip(table["proven"], gaps, strict=True)
        cells["proven"] = ["yes" if known else _percent(gap, "gap ") for known, gap in pairs]
    return cells


def _predictor_cells(result: "Result", rows: Ints, room: int) -> tuple[list[list[str]], bool]:
    """Each row's lines of names, or if that is shorter, of changes from the row above."""
    cells, abridged = [], False
    above: tuple[str, ...] = ()
    for names in result.arrays()["predictors"][rows]:
        lines = _packed(names, ",", room)
        added, dropped = set(names).difference(above), set(above).difference(names)
        changes = [f"+{name}" for name in names if name in added]
        changes += [f"-{name}" for name in above if name in dropped]
        if len(lines) > 1 and len(changes) < len(names):
            lines, abridged = _packed(changes, "", room), True
        cells.append(lines)
        above = names
    return cells, abridged


def _packed(names: Sequence[str], comma: str, room: int) -> list[str]:
    """Lines that break only between names."""
    lines: list[str] = []
    for name in map(printable, names):
        if lines and len(lines[-1]) + len(name + comma) < room:
            lines[-1] += f" {name}{comma}"
        else:
            lines.append(name + comma)
    return [*lines[:-1], lines[-1].removesuffix(comma)] if lines else ["(none)"]


def _wrapped(paragraphs: list[str], width: int) -> list[str]:
    return [textwrap.fill(text, width, break_on_hyphens=False) for text in paragraphs]


def _percent(fraction: float, prefix: str) -> str:
    return f"{prefix}{100 * fraction:{'.3g' if fraction < 1 else '.0f'}}%"
