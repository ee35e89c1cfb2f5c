"""The HTML report of a search, for a reader who has no Python."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.errors import InputError
from parsubset.report import (
    data_table,
    description,
    judging_plots,
    methods,
    model_plots,
    model_table,
    performance,
    subset_plots,
)
from parsubset.report.axes import size_for_names
from parsubset.report.curve_plots import validation_curve
from parsubset.report.document import Document
from parsubset.report.headings import subject
from parsubset.report.page import columns_of, without_shared_names
from parsubset.report.rule_words import cost_note
from parsubset.report.subset_plots import ALL_TERMS
from parsubset.report.text import count, joined
from parsubset.search.criteria import Criterion, label_of

if TYPE_CHECKING:
    from parsubset.results.model import Model
    from parsubset.results.subset_table import SubsetTable

RANKED_MODELS = 10
IMPORTANT_TERMS = 20
LONG_ROW = 60  # characters
SIZES_AROUND = 10  # of a long table, so many sizes are listed on each side of the chosen one


def report_html(
    result: SubsetTable,
    chosen: Model,
    ranking: pd.DataFrame,
    importance: pd.DataFrame,
    evidence: performance.Evidence,
) -> str:
    document = Document(f"Model selection for {subject(result.design)}")
    criterion = result.weighing_criterion(None)
    if not chosen.proven:
        document.warn(description.doubt(result))
    document.section("Data")
    document.say(methods.data(result))
    data_table.add(document, chosen)
    _chosen(document, result, chosen)
    if result.design.family.has_times:
        performance.add_survival(document, chosen, evidence.times)
    performance.add(document, chosen, evidence)
    _errors(document, result, chosen)
    if len(ranking) > 1:
        _ranking(document, result, criterion, ranking)
    _importance(document, result, criterion, importance)
    _proof(document, result, chosen)
    document.section("Methods")
    document.say(methods.procedure(result, chosen))
    if evidence.validation:
        document.say(methods.validation(evidence.validation))
    document.say(methods.software(result))
    document.section("Candidates")
    document.say(*methods.candidates(result))
    return document.html()


def _chosen(document: Document, result: SubsetTable, chosen: Model) -> None:
    document.section("The chosen model")
    extent = methods.extent(len(chosen.terms), chosen.size)
    document.say(f"The choice by {description.chooser(result)} has {extent}:")
    document.code(chosen.formula)
    model_table.add(document, chosen)
    document.note(*description.size_limit(result, chosen.size), *cost_note(result.cost))
    if chosen.size:
        _effects(document, chosen)


def _effects(document: Document, chosen: Model) -> None:
    """Curves, where the coefficients alone do not show them."""
    encoding = chosen._design.encoding
    is_made = np.isin(chosen.predictors, list(encoding.recipes))
    if (is_made & ~encoding.are_dummies(chosen.columns)).any():
        with suppress(InputError):  # an old file, or one of tall data, has no values to draw at
            table = chosen.effects()
            document.figure(
                partial(judging_plots.effects, table, chosen._design.family),
                "The effect of each column against its median or reference level, with the others "
                f"held there{'' if chosen.ridge else ', and 95% intervals'}.",
                judging_plots.size_for_panels(table["column"].nunique()),
            )
            return
    draw = partial(model_plots.coefficients, chosen)
    document.figure(draw, "The chosen model's effects.", size_for_names(len(chosen.coef)))


def _errors(document: Document, result: SubsetTable, chosen: Model) -> None:
    if chosen._design.rows is not None:  # in bins, so that no row can be read off
        draw = partial(model_plots.residuals, chosen, points=False)
        document.figure(draw, "Mean residuals. A trend among them is something the model misses.")
    if result.tuning:
        draw = partial(
            validation_curve, pd.DataFrame({"size": result.sizes}), result.tuning, result.design
        )
        document.figure(draw, "The error on rows that were held out.")


def _ranking(
    document: Document, result: SubsetTable, criterion: Criterion, ranking: pd.DataFrame
) -> None:
    label = label_of(criterion)
    shown = ranking.head(RANKED_MODELS)
    omission = f", of which these are the leading {len(shown)}" if len(shown) < len(ranking) else ""
    document.section(f"Ranking by {label}")
    document.say(
        f"The search kept {count(len(ranking), 'model')}{omission}. Delta is the distance from the "
        "best, and the weight is a model's share of the evidence among those kept. "
        + description.meaning_of_proven_place(result)
    )
    table = columns_of(shown)
    if len(joined(table["terms"][0])) > LONG_ROW:
        table, shared = without_shared_names(table)
        document.say(*shared)
    document.table(table)
    document.figure(partial(subset_plots.by_size, result, criterion), "The criterion by size.")
    terms = len(result.term_names)
    if terms > ALL_TERMS:  # then only those in a model are drawn
        terms = len(set().union(*ranking["terms"].head(subset_plots.MOST_MODELS)))
    draw = partial(subset_plots.inclusion, result, criterion)
    document.figure(draw, "The terms of the leading models.", size_for_names(terms + 4))


def _importance(
    document: Document, result: SubsetTable, criterion: Criterion, table: pd.DataFrame
) -> None:
    weighs_all = result.knows_rules and result.fits_any_model
    if not weighs_all and len(result.sizes) < 2:
        return
    sampled = table["error"].gt(0).any()
    shown = table.head(IMPORTANT_TERMS)
    models = "all allowed models" if weighs_all else "the models that the search kept"
    sentences = [
        f"A term's weight is its share of the evidence, by {label_of(criterion)}, of {models}."
    ]
    if sampled:
        sentences.append("Those are too many to fit, so it is sampled, with this standard error.")
    if len(shown) < len(table):
        sentences.append(f"These are the leading {len(shown)} of {len(table):,} terms.")
    document.section("Importance")
    document.say(" ".join(sentences))
    draw = partial(subset_plots.importance, shown, criterion)
    document.figure(draw, "The importance of each term.", size_for_names(len(shown)))
    shown = shown[["weight", "error"] if sampled else ["weight"]]
    document.table(columns_of(shown.map("{:.3f}".format), labels=True))


def _proof(document: Document, result: SubsetTable, chosen: Model) -> None:
    document.section("What is proven")
    by_size = result.criterion is None or result.ridge
    if not result.request.direction:
        rivals = "its size" if by_size else f"any size, by {description.chooser(result)}"
        document.say(f"A model is proven if it has its rank among all allowed models of {rivals}.")
    document.note(*description.proof(result), *description.peculiarities(result))
    if result.criterion is None:
        near = abs(result.sizes - chosen.size) <= SIZES_AROUND
        table = description.columns(result, np.flatnonzero(near & (result.found.rank == 1)))
        del table["rank"], table["terms"]
        sizes = "each size" if near.all() else "the sizes near the chosen one"
        document.say(f"The best model found of {sizes}:")
        document.table(table)
