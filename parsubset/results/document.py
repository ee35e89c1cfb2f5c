"""The HTML report of a search, for a reader who has no Python."""

import platform
from functools import partial
from importlib.metadata import version

import pandas as pd

from parsubset.report.axes import MOST_NAMES, size_for_names
from parsubset.report.document import Document
from parsubset.report.page import columns_of
from parsubset.report.text import count, joined, percent
from parsubset.results import averaging, description, plots
from parsubset.results.importance import importance
from parsubset.results.model import Model
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, label_of
from parsubset.version import __version__

RANKED_MODELS = 15
MOST_TERMS = 40  # rows of the table of importance
FITS = {
    "gaussian": "least squares",
    "binomial": "logistic regression",
    "poisson": "Poisson regression",
    "quasibinomial": "quasi-binomial logistic regression",
    "quasipoisson": "quasi-Poisson regression",
    "cox": "Cox regression, with Efron's method for ties",
}


def report_html(result: SubsetTable, model: Model) -> str:
    """`model` is the chosen one."""
    document = Document(f"Model selection for {result.training.subject()}")
    criterion = averaging.weighing_criterion(result, None)
    if not model.proven:
        cause = (
            "Stepwise selection tries only some models"
            if result.direction
            else "The search stopped before its proof was complete"
        )
        document.warn([f"{cause}, so a better model than the chosen one may exist."])
    _data(document, result)
    _chosen(document, result, model)
    _ranking(document, result, criterion)
    _importance(document, result, criterion)
    document.section("What is proven")
    page = description.page(result)
    document.say(
        *(
            note.replace("`", "")
            for note in [description.proof(result), *description.peculiarities(result)]
        )
    )
    if result.criterion is None:
        firsts = [rank == 1 for rank in page.table["rank"]]
        document.say("The best model found of each size:")
        document.table(
            {
                name: [v for v, first in zip(values, firsts, strict=True) if first]
                for name, values in page.table.items()
                if name not in ("rank", "terms")
            }
        )
    document.section("Methods")
    document.say(_methods(result, model))
    return document.html()


def _data(document: Document, result: SubsetTable) -> None:
    training, names = result.training, result.source.term_names
    document.section("Data")
    text = f"The models were fitted to {count(training.n, 'row')}"
    text += f", with {count(result.criteria.n, 'event')}" * (not training.family.has_intercept)
    text += f". Another {training.dropped:,} had a missing value, and were left out" * bool(
        training.dropped
    )
    document.say(
        f"{text}. The response is {training.subject()}.",
        f"The candidates are {count(len(names), 'term')}, with {count(training.encoding.candidates, 'column')}: {joined(names, MOST_NAMES)}.",
    )
    rules = result.source.constraints
    if rules.forced:
        document.say(
            f"Every model has {joined([names[term] for term in sorted(rules.forced)], MOST_NAMES)}."
        )
    for relation, words in (
        (rules.needs, "enters only with"),
        (rules.conflicts, "never enters with"),
    ):
        lines = [
            f"{names[a]} {words} {joined([names[b] for b in sorted(relation[a])], 6)}"
            for a in sorted(relation)
        ]
        if lines:
            document.say(
                "; ".join(lines[:12])
                + (f"; and {len(lines) - 12} more such rules." if len(lines) > 12 else ".")
            )


def _chosen(document: Document, result: SubsetTable, model: Model) -> None:
    document.section("The chosen model")
    document.say(
        f"The best by {description.chooser(result)} has {count(len(model.terms), 'term')} and {count(model.size, 'predictor')}."
    )
    document.code(model.formula)
    page = model.full_page()
    document.table(page.table)
    document.say(
        *(
            note.replace("`infer`", "Sample splitting (parsubset infer)")
            for note in page.notes
            if note
        )
    )
    if model.size:
        document.figure(
            partial(model.plot, "coefficients"), "The coefficients", size_for_names(model.size)
        )
    if model.training.rows is not None:  # in bins, so that no row can be read off
        document.figure(
            partial(model.plot, "residuals", points=False), "Mean residuals against fitted values"
        )


def _ranking(document: Document, result: SubsetTable, criterion: Criterion) -> None:
    document.section(f"Ranking by {label_of(criterion)}")
    ranking = averaging.ranking(result, None)
    document.say(
        f"The leading {min(RANKED_MODELS, len(ranking))} of the {count(len(ranking), 'model')} that the search kept. "
        "Delta is the distance from the best, and the weight is a model's share of the evidence among those kept. "
        "A place is proven if no other model, kept or not, can take it."
    )
    document.table(columns_of(ranking.head(RANKED_MODELS)))
    if result.tuning:
        document.figure(partial(plots.validation, result), "Held-out error by size")
    if len(ranking) > 1:
        document.figure(partial(plots.by_size, result, criterion), "The criterion by size")
        shown = (
            len(names)
            if len(names := result.source.term_names) <= MOST_NAMES
            else len(set().union(*ranking["terms"][: plots.MOST_MODELS]))
        )
        document.figure(
            partial(plots.inclusion, result, criterion),
            "The terms of the leading models",
            size_for_names(shown + 4),
        )


def _importance(document: Document, result: SubsetTable, criterion: Criterion) -> None:
    source = result.source
    can_fit = source.rules is not None and (
        source.known or result.training.rows or not source.stored
    )
    table: pd.DataFrame = importance(
        result, criterion, None if can_fit else len(result.sizes), "term"
    )
    sampled = table["error"].gt(0).any()
    document.section("Importance")
    text = f"Each term's share of the {label_of(criterion)} weight of "
    text += "all allowed models" if can_fit else "the models that the search kept"
    document.say(
        text + (", estimated by sampling. The error is a standard error." if sampled else ".")
    )
    table = table.head(MOST_TERMS)
    document.figure(
        partial(plots.importance, table, criterion),
        "The importance of each term",
        size_for_names(len(table)),
    )
    shown = table[["weight"]].assign(
        **{"error": table["error"].map("{:.3f}".format)} if sampled else {}
    )
    document.table(columns_of(shown, labels=True))


def _methods(result: SubsetTable, model: Model) -> str:
    request, stats, family = result.request, result.stats, result.training.family
    text = f"Models were fitted by {FITS[family.name]}"
    text += f", with a ridge penalty of {request.ridge:g} on standardised columns" * bool(
        request.ridge
    )
    text += f", weighted by {result.training.response.weights}" * bool(
        result.training.response.weights
    )
    if request.direction:
        text += f". They were found by stepwise selection ({request.direction})"
    else:
        kept = f"the {request.top} best" if request.top > 1 else "the best"
        kept = (
            f"every model within {request.within:g} of the best"
            if request.within is not None
            else kept
        )
        among = "of each size" if request.criterion is None else f"by {label_of(request.criterion)}"
        text += f". Branch and bound searched all subsets of the terms for {kept} {among}"
    text += (
        f", with at most {count(request.max_size, 'predictor')}"
        if request.max_size is not None
        else ""
    )
    text += f", to within {percent(request.gap)} of the optimum" * bool(request.gap)
    text += f". The search {'took' if stats.finished else 'was stopped after'} {stats.seconds:.2g} seconds and {count(stats.nodes, 'node')}"
    text += f". The final model was chosen by {description.chooser(result)}, and is {'' if model.proven else 'not '}proven to be the best by that standard. "
    options = ", ".join(
        f"{name}={value!r}"
        for name, value in request._asdict().items()
        if name != "version" and value is not None
    )
    libraries = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas", "numba")
    )
    return (
        f"{text}The search ran in parsubset {request.version} with family={family.name!r}, {options}. "
        f"This page was made by parsubset {__version__}, on Python {platform.python_version()} with {libraries}."
    )
