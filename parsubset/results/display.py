"""Results and models as text for a terminal, and as HTML for a notebook."""

import html
import shutil
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.results import criteria

if TYPE_CHECKING:
    from parsubset.results.model import Model
    from parsubset.results.result import Result

MOST_ROWS = 130  # every size of any problem that the exact search can finish
MOST_DEPENDENCIES = 8
MOST_SOURCES = 12
LEAST_NAMES_WIDTH = 24  # the room for predictors, however narrow the terminal
FORMATS = {
    "rss": ".6g",
    "r2": ".4f",
    "adj_r2": ".4f",
    "cp": ".2f",
    "aic": ".2f",
    "aicc": ".2f",
    "bic": ".2f",
}


class Text(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def printable(name: str) -> str:
    """A name with its line breaks and terminal control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def ranges(values: Ints) -> str:
    """Sorted integers in short: '0-3, 7'."""
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1) if len(values) else []
    return ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs) or "none"


def result_text(result: "Result") -> str:
    """The table, fitted to the terminal, between its heading and its notes."""
    width = shutil.get_terminal_size((100, 24)).columns
    rows = _shown_rows(result)
    lines = _aligned(_cells(result, rows, ["rss", "r2", result.criterion or "bic"]))
    room = max(width - len(lines[0]) - 2, LEAST_NAMES_WIDTH)
    names, abridged = _predictor_cells(result, rows, room)
    indent = "\n" + " " * (len(lines[0]) + 2)
    lines = [
        f"{line}  {indent.join(textwrap.wrap(cell, room, break_on_hyphens=False))}"
        for line, cell in zip(lines, ["predictors", *names], strict=True)
    ]
    remarks = notes(result) + _omission(result, rows)
    if abridged:
        remarks.append("+ and - are changes from the row above; `table` has every name.")
    return "\n".join(
        [*_wrapped([heading(result)], width), "", *lines, "", *_wrapped(remarks, width)]
    )


def result_html(result: "Result") -> str:
    """The table for a notebook, with every name escaped."""
    rows = _shown_rows(result)
    cells = _cells(result, rows, FORMATS)
    cells["predictors"] = [_listed(names) for names in result.table["predictors"].iloc[rows]]
    with pd.option_context("display.max_colwidth", None):
        table = pd.DataFrame(cells).to_html(index=False, border=0)
    remarks = [heading(result), *notes(result), *_omission(result, rows)]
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
    text += f"{_count(len(result.names), 'candidate')}, {_count(result.n, 'row')}"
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
        return [*remarks, f"No model of {result.n} rows can hold more than {room} predictors."]
    dependencies = list(result.dependencies.items())
    for name, sources in dependencies[:MOST_DEPENDENCIES]:
        listed = _listed(sources[:MOST_SOURCES]) + ", ..." * (len(sources) > MOST_SOURCES)
        fact = f"is a linear function of {listed}, so no model has them all"
        remarks.append(
            f"{printable(name)} {fact if sources else 'is constant, so no model has it'}."
        )
    if (more := len(dependencies) - MOST_DEPENDENCIES) > 0:
        remarks.append(f"`dependencies` lists {_count(more, 'more dependent column')}.")
    return remarks


def model_text(model: "Model") -> str:
    """A model's heading and coefficients."""
    return "\n".join([_model_heading(model), *_coefficients(model, {})])


def summary(model: "Model") -> Text:
    """A model's coefficients with their t-tests, and its measures of fit."""
    from scipy.special import stdtr

    tests = {}
    if model.rss:
        t = model.coef / model.stderr
        tests = {
            "stderr": [f"{value:.6g}" for value in model.stderr],
            "t": [f"{value:.2f}" for value in t],
            "p-value": [f"{value:.3g}" for value in 2 * stdtr(model.df_resid, -abs(t))],
        }
    cells = {name: _number(value, FORMATS[name]) for name, value in model.figures.items()}
    closing = [
        f"Residual standard error {model.sigma:.6g} on {model.df_resid} degrees of freedom",
        "RSS {rss}, R² {r2}, adjusted R² {adj_r2}".format(**cells),
        "Cp {cp}, AIC {aic}, AICc {aicc}, BIC {bic}".format(**cells),
        "",
        "The standard errors and p-values ignore the selection: these predictors were",
        "chosen for fitting these rows well, so the p-values are too small.",
    ]
    if not model.rss:
        closing = ["This is an exact fit: RSS is zero to rounding, so there are no t-tests."]
    return Text("\n".join([_model_heading(model), "", *_coefficients(model, tests), "", *closing]))


def _model_heading(model: "Model") -> str:
    training = model.training
    text = f"Model for {printable(training.response)}: {_count(model.size, 'predictor')}, "
    return (
        text + _count(training.reduction.n, "row") + ("" if model.proven else " (not proven best)")
    )


def _coefficients(model: "Model", tests: dict[str, list[str]]) -> list[str]:
    names = ["", *map(printable, model.coef.index)]
    lines = _aligned({"coef": [f"{value:.6g}" for value in model.coef], **tests})
    width = max(map(len, names))
    return [f"{name:{width}}  {line}" for name, line in zip(names, lines, strict=True)]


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
    if not len(proven):
        return "The search found no model."
    if proven.all():
        sizes = _count(len(np.unique(result.sizes)), "size")
        return f"Proven: all {_count(len(proven), 'model')}, of {sizes}."
    return (
        f"Proven: {proven.sum():,} of {_count(len(proven), 'model')}. In the others, `proven` "
        "shows how far the RSS may be above the optimum."
    )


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
    table, gaps = result.table.iloc[rows], result.gaps[rows]
    cells = {name: [str(value) for value in table[name]] for name in ("size", "rank")}
    cells |= {name: [_number(value, FORMATS[name]) for value in table[name]] for name in figures}
    if result.optimum_proven is not None:
        pairs = zip(result.optimum_proven[rows], gaps, strict=True)
        cells["excess"] = [_percent(gap, "" if known else "<=") for known, gap in pairs]
    elif not result.direction:
        pairs = zip(table["proven"], gaps, strict=True)
        cells["proven"] = ["yes" if known else _percent(gap, "gap ") for known, gap in pairs]
    return cells


def _predictor_cells(result: "Result", rows: Ints, room: int) -> tuple[list[str], bool]:
    """Each row's names, or where they do not fit, how they differ from the row above."""
    cells, abridged, above = [], False, ()
    for names in result.table["predictors"].iloc[rows]:
        text = _listed(names)
        if len(text) > room:
            changes = [f"+{name}" for name in names if name not in above]
            changes += [f"-{name}" for name in above if name not in names]
            if above and len(changed := " ".join(map(printable, changes))) < len(text):
                text, abridged = changed, True
        cells.append(text)
        above = names
    return cells, abridged


def _aligned(cells: dict[str, list[str]]) -> list[str]:
    columns = [[name, *values] for name, values in cells.items()]
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]


def _wrapped(paragraphs: list[str], width: int) -> list[str]:
    return [textwrap.fill(text, width, break_on_hyphens=False) for text in paragraphs]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(printable, names)) or "(none)"


def _number(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, ".6g" if abs(value) > 1e7 else form)


def _percent(fraction: float, prefix: str) -> str:
    return f"{prefix}{100 * fraction:{'.3g' if fraction < 1 else '.0f'}}%"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
