"""A report's description of the rows: counts of the levels, and summaries of the numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.sample import moments_of
from parsubset.design.design import MOST_DESCRIBED, Design
from parsubset.families.survival import Histories
from parsubset.report.digits import decimals, fixed, rounded
from parsubset.report.document import Document, Row
from parsubset.report.text import count, joined, percent

if TYPE_CHECKING:
    from parsubset.results.model import Model

MOST_LEVELS = 30
SHARE, MEAN, MEDIAN = "rows (%)", "mean (SD)", "median (quartiles)"


class Moments(NamedTuple):
    columns: Ints
    means: Floats
    spreads: Floats
    x: Floats | None  # the columns themselves
    rows: int | None  # unless the means are weighted

    @classmethod
    def of(cls, model: Model) -> Moments | None:
        design, reduction = model._design, model._design.known_reduction
        every = np.arange(len(design.encoding.names))
        columns = model.columns if len(every) > MOST_DESCRIBED else every
        if design.rows is not None:
            columns = columns if design.in_memory else model.columns
            means, spreads = moments_of(x := design.rows.columns(columns))
            return cls(columns, means, spreads, x, design.n)
        if (known := design.moments) is not None:
            return cls(every, known[0], known[1], None, design.n)
        if reduction is None or not design.has_intercept:  # only then is R about the rows' means
            return None
        spreads = reduction.spreads(columns)
        if not design.response.groups:
            spreads = spreads * reduction.r[:, columns].any(axis=0)
        if reduction.log_weights or reduction.total_weight != design.n:
            return cls(columns, reduction.means[columns], spreads, None, None)
        spreads = spreads * (design.n / max(design.n - 1, 1)) ** 0.5
        return cls(columns, reduction.means[columns], spreads, None, design.n)


def add(document: Document, model: Model) -> None:
    design = model._design
    if (moments := Moments.of(model)) is None:
        document.say("A description of the columns needs the rows, which this result lacks.")
        return
    rows = [*_response(design), *_predictors(design, moments)]
    if not rows:
        return
    text = "These are the candidates"
    if len(moments.columns) < len(design.encoding.names):
        text = "These are the chosen model's columns"
    if moments.rows is None:
        text += ", with weighted shares and means"
    elif design.response.weights or (design.rows is not None and design.rows.is_weighted):
        text += ", with each row counted once"
    document.say(f"{text}:")
    document.outline(rows, [SHARE, MEAN, MEDIAN])


def extent(design: Design) -> str:
    """The rows, with their events and groups."""
    text, sample, response = count(design.n, "row"), design.rows, design.response
    if sample is None:
        return text
    if sample.clusters is not None:
        text += f" in {count(sample.cluster_count, 'cluster')}"
    if design.family.has_times:
        return f"{text}, with {count(int(Histories.of(sample).event.sum()), 'event')}"
    if response.event is None:
        return text
    share = percent(np.average(sample.y, weights=sample.mass))
    if sample.is_weighted:
        return f"{text}, of which {share} have the event by weight"
    return f"{text}, of which {int(sample.y.sum()):,} ({share}) have the event"


def _response(design: Design) -> Iterator[Row]:
    sample, response = design.rows, design.response
    if sample is None:
        return
    if design.family.has_times:
        histories = Histories.of(sample)
        if np.isfinite(histories.entry).all():
            yield _of_numbers("Time of entry", histories.entry)
        yield _of_numbers("Time of the event or censoring", histories.time)
        if sample.strata is not None:
            name = f"Strata of {joined([one.label for one in response.strata])}"
            labels = [", ".join(own) for own in response.stratum_labels]
            yield from _of_levels(name, labels, np.bincount(sample.strata) / design.n, design.n)
    elif design.family.has_classes:
        shares = np.bincount(sample.y.astype(int), minlength=len(response.classes)) / design.n
        labels = list(map(str, response.classes))
        yield from _of_levels(f"{response.name} (response)", labels, shares, design.n)
    elif response.event is None:
        yield _of_numbers(f"{response.name} (response)", sample.y)


def _predictors(design: Design, moments: Moments) -> Iterator[Row]:
    """A variable that is only in products, or in a spline, has at most its quartiles."""
    encoding = design.encoding
    fields: dict[str, dict[int, int]] = {}  # each variable's own, and their places in the moments
    for place, column in enumerate(moments.columns):
        recipe = encoding.recipe(encoding.names[column])
        for label, number in recipe:
            fields.setdefault(label, {}).update({number: place} if len(recipe) == 1 else {})
    described = {label for label, own in fields.items() if own}
    for label, own in fields.items():
        variable, places = encoding.variables.get(label), list(own.values())
        if variable and variable.levels:
            coding = np.vstack([np.eye(len(variable.levels)), *variable.contrasts])[list(own)]
            coding = np.vstack([np.ones(len(variable.levels)), coding])
            shares, _, rank, _ = np.linalg.lstsq(coding, np.append(1, moments.means[places]))
            if rank == len(variable.levels):
                yield from _of_levels(label, list(variable.levels), shares, moments.rows)
        elif len(places) == 1:
            row = _of_column(label, moments, places[0])
            yield row._replace(label=label) if variable else row
        else:
            for name in variable.inputs if variable else [label]:
                marks = design.landmarks.get(name)
                if name not in described and marks and not isinstance(marks.quartiles[0], str):
                    described.add(name)
                    yield Row(name, {MEDIAN: _quartiles(*marks.quartiles)}, "term")


def _of_levels(name: str, labels: list[str], shares: Floats, rows: int | None) -> Iterator[Row]:
    yield Row(name, {}, "term")
    for label, share in zip(labels[:MOST_LEVELS], shares, strict=False):
        yield Row(label, {SHARE: _share(share, rows)}, "level")
    if (more := len(labels) - MOST_LEVELS) > 0:
        yield Row(f"{more:,} more", {SHARE: _share(shares[MOST_LEVELS:].sum(), rows)}, "level")


def _of_column(name: str, moments: Moments, place: int) -> Row:
    if moments.x is not None:
        return _of_numbers(name, moments.x[:, place])
    mean, spread, rows = moments.means[place], moments.spreads[place], moments.rows
    variance = spread * spread * (1 - 1 / rows if rows else 1)
    if 0 < mean < 1 and np.isclose(variance, mean * (1 - mean), rtol=1e-9, atol=0):
        return Row(f"{name} = 1", {SHARE: _share(mean, rows)}, "term")
    return Row(name, {MEAN: _mean(mean, spread)}, "term")


def _of_numbers(name: str, values: Floats) -> Row:
    if np.isin(values, (0, 1)).all():
        return Row(f"{name} = 1", {SHARE: _share(values.mean(), len(values))}, "term")
    cells = {
        MEAN: _mean(*moments_of(values)),
        MEDIAN: _quartiles(*np.quantile(values, [0.25, 0.5, 0.75])),
    }
    return Row(name, cells, "term")


def _share(share: float, rows: int | None) -> str:
    text = f"{100 * share:z.1f}%"
    return f"{round(share * rows):,} ({text})" if rows else text


def _mean(mean: float, spread: float) -> str:
    places = decimals(spread or mean, 3)
    return f"{fixed(mean, places)} ({fixed(spread, places)})"


def _quartiles(low: float, median: float, high: float) -> str:
    digits = 3 + max(decimals(high - low, 9) - decimals(median, 9), 0) * bool(median)
    return f"{rounded(median, digits)} ({rounded(low, digits)} to {rounded(high, digits)})"
