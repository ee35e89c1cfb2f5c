"""A report's account of how well the model predicts."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.errors import InputError
from parsubset.report import data_table, digits, judging_plots
from parsubset.report.axes import size_for_names
from parsubset.report.document import Document, Row
from parsubset.report.headings import gaps_note
from parsubset.report.text import count

if TYPE_CHECKING:
    from parsubset.results.judging import Predictions
    from parsubset.results.model import Model
    from parsubset.results.optimism import Validation

SQUARE = (4.2, 4.0)  # two are as wide as the page
MOST_TERMS = 40  # in the plot of their frequencies
MOST_TIMES = 0.9  # the baseline is listed up to this share of the events' times
MEASURES = {
    "r2": ("R²", "R² is the share of the variance that the predictions explain."),
    "d2": ("D²", "D² is the share of the deviance explained, beyond any offset."),
    "rmse": ("RMSE", "The RMSE is the root of the mean squared error."),
    "auc": ("AUC", "The AUC is 0.5 for a guess, and 1 if the rows are ranked perfectly."),
    "concordance": (
        "Concordance",
        "Harrell's concordance is the share of the pairs, within any strata, in which the higher "
        "risk fails first.",
    ),
    "brier": ("Brier score", "The Brier score is the mean squared error of the probabilities."),
    "calibration_slope": (
        "Calibration slope",
        "A calibration slope below 1 says that the predictions are too extreme.",
    ),
}


class Scored(NamedTuple):
    """The model on one set of rows."""

    predictions: Predictions
    measures: dict[str, float]
    survival: dict[str, pd.DataFrame]


class Evidence(NamedTuple):
    own: Scored | None  # on the rows that were fitted
    validation: Validation | None
    external: Scored | None
    times: Floats | None  # those of the Brier score


def add(document: Document, model: Model, evidence: Evidence) -> None:
    own, validation, external, times = evidence
    document.section("Performance")
    if not (own or validation or external):
        document.say("This needs the rows, which this result lacks, or a validation or other rows.")
        return
    columns = {"apparent": own.measures} if own else {}
    columns |= validation.table.to_dict() if validation else {}  # type: ignore[arg-type]
    columns |= {"external": external.measures} if external else {}
    table = pd.DataFrame(columns)
    document.say(*_sources(model, evidence, list(table)))
    document.outline([_row(str(name), row, times) for name, row in table.iterrows()], list(table))
    meanings = [text for name, (_, text) in MEASURES.items() if name in table.index]
    if model._design.family.has_classes:
        meanings.append("The AUC is a mean over the curves below, and the Brier score a sum.")
    if model._design.response.clusters and (own or external):
        meanings.append("The bars in the plots take the rows as independent.")
    document.say(" ".join(meanings))
    scored = {"the rows that were fitted": own, "the external rows": external}
    _curves(document, model, validation, {name: one for name, one in scored.items() if one})
    if validation:
        shares = validation.frequency
        draw = partial(judging_plots.frequency, shares, model.terms, most=MOST_TERMS)
        size = size_for_names(min(len(shares), MOST_TERMS))
        document.figure(draw, "How often the bootstrap samples chose each term.", size)


def add_survival(document: Document, model: Model, times: Floats | None) -> None:
    """What a reader needs to predict from a Cox model, and to trust it."""
    with suppress(InputError):  # a model far down a stored table may have no baseline
        _baseline(document, model, times)
    with suppress(InputError):  # it needs the rows, and plain coefficients
        rows = [
            Row(str(term), {"df": f"{df}", "χ²": f"{chi2:.1f}", "p": digits.pvalue(p)}, "term")
            for term, df, chi2, p in model.hazards_test().itertuples()
        ]
        document.say(
            "The model takes each hazard ratio to be the same at all times. A small p in Grambsch "
            "and Therneau's test says that it is not. The test takes the rows as independent."
        )
        document.outline([*rows[:-1], rows[-1]._replace(label="All terms")], ["df", "χ²", "p"])


def _baseline(document: Document, model: Model, times: Floats | None) -> None:
    baseline, response = model._baseline, model._design.response
    if model.infinite:
        return
    if times is None:
        times = judging_plots.round_numbers(*np.quantile(baseline.times, [0, MOST_TIMES]))
    names = [", ".join(own) for own in response.stratum_labels][: data_table.MOST_LEVELS]
    strata, linear = np.arange(len(names) or 1), model._linear()
    curves = baseline.survival(np.zeros(len(strata)), strata, times)
    curves[times > baseline.ends[strata, None]] = np.nan
    headings = [f"t = {time:g}" for time in times]
    cells = (dict(zip(headings, (digits.fixed(x, 4) for x in own), strict=True)) for own in curves)
    centre = digits.rounded(-float(linear.intercepts[0, 0]), 5)
    offset = ", and its offset" * bool(response.all_offsets)
    document.say(
        "A row's chance of no event by the time t is S(t) to the power exp(η − c), where η is the "
        f"sum of its coefficients times its columns{offset}, and c is {centre}. "
        f"This is S(t){' in each stratum' * bool(names)}:"
    )
    document.outline(list(map(Row, names or ["S(t)"], cells)), headings)


def _sources(model: Model, evidence: Evidence, columns: list[str]) -> list[str]:
    _, validation, external, _ = evidence
    response, texts = model._design.response, []
    if "apparent" in columns:
        texts.append(
            "The apparent figures are those of the rows that chose and fitted the model, so they "
            "flatter it."
        )
        if response.groups and not (validation and response.clusters):
            texts[0] += " Its predictions include each group's own effect."
    if validation:
        units = "clusters" if response.clusters else "rows"
        texts.append(
            f"The whole search was repeated in {count(validation.samples, 'bootstrap sample')} of "
            f"the {units}. The optimism is the mean by which a sample's model did better there "
            f"than on all the rows. The corrected figures are what to expect on new {units} of the "
            "same kind, if the candidates were not picked by looking at these. "
            + " ".join(validation._remarks)
        )
    elif not external:
        texts.append("The model has not been validated.")
    if external:
        design = external.predictions.design
        text = f"The external data has {data_table.extent(design)}."
        texts.append(" ".join([text, *gaps_note(design, None)]))
    return texts


def _row(name: str, values: pd.Series, times: Floats | None) -> Row:
    measure, comma, outcome = name.partition(",")
    label = MEASURES[measure][0] + comma + outcome
    if name == "brier" and times is not None:
        label += f", event by {times[0]:g}" if len(times) == 1 else ", mean of the times"
    places = digits.decimals(values.abs().max(), 4) if measure == "rmse" else 3
    return Row(label, {str(key): digits.fixed(value, places) for key, value in values.items()})


def _curves(
    document: Document, model: Model, validation: Validation | None, scored: dict[str, Scored]
) -> None:
    has_events = model._design.family.has_events
    for rows, (predictions, _, survival) in scored.items():
        draw = partial(judging_plots.calibration, predictions.outcomes, has_events)
        document.figure(draw, f"Calibration on {rows}.", SQUARE)
        if survival:
            draw = partial(judging_plots.survival, survival)
            document.figure(draw, f"Survival in each third of the risks, on {rows}.", SQUARE)
        elif has_events and any(outcome.varies for outcome in predictions.outcomes):
            draw = partial(judging_plots.roc, predictions.outcomes, has_events)
            document.figure(draw, f"The ROC curve on {rows}.", SQUARE)
    if validation:
        draw = partial(judging_plots.corrected_calibration, validation.calibration, has_events)
        document.figure(draw, "Calibration, corrected for optimism.", SQUARE)
