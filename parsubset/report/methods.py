"""The prose of a report: the data, and how the model was chosen."""

from __future__ import annotations

import platform
from importlib.metadata import version
from typing import TYPE_CHECKING

from parsubset.report import data_table
from parsubset.report.description import chooser
from parsubset.report.headings import subject
from parsubset.report.rule_words import stated
from parsubset.report.text import count, joined, percent, printable
from parsubset.search.criteria import label_of
from parsubset.version import __version__

if TYPE_CHECKING:
    from parsubset.results.model import Model
    from parsubset.results.optimism import Validation
    from parsubset.results.subset_table import SubsetTable

MOST_TERMS = 130
MOST_RULES = 12
LIBRARIES = ("numpy", "scipy", "pandas", "numba")


def data(result: SubsetTable) -> str:
    design = result.design
    reduction = design.known_reduction if design.has_intercept else None
    text = f"The response is {subject(design)}. "
    text += f"The models were fitted to {data_table.extent(design)}"
    if design.rows is None and design.family.counts_events:
        text += f", with {count(result.criteria.n, 'event')}"
    elif design.rows is None and design.response.event is not None and reduction:
        text += f", of which {percent(reduction.means[-1])} have the event"
        text += " by weight" if design.response.weights else ""
    if design.dropped:
        text += f", after leaving out {design.dropped:,} with a missing value"
    candidates = extent(len(result.term_names), design.encoding.candidates)
    return f"{text}. The search chose among {candidates}; the last section lists the candidates."


def extent(terms: int, columns: int) -> str:
    text = count(terms, "term")
    return text if terms == columns else f"{text}, in {count(columns, 'column')}"


def candidates(result: SubsetTable) -> list[str]:
    """The terms, and the constraints on them."""
    names = result.term_names
    rules = result.constraints

    def named(terms: frozenset[int], most: int) -> str:
        return joined([names[term] for term in sorted(terms)], most)

    texts = [f"{joined(names, MOST_TERMS)}."]
    if rules.forced:
        texts.append(f"Every model has {named(rules.forced, MOST_TERMS)}.")
    for relation, words in (
        (rules.needs, "enters only with"),
        (rules.conflicts, "never enters with"),
    ):
        bound = sorted(relation)
        lines = [
            f"{printable(names[term])} {words} {named(relation[term], MOST_RULES)}"
            for term in bound[:MOST_RULES]
        ]
        if len(bound) > MOST_RULES:
            lines.append(f"and {count(len(bound) - MOST_RULES, 'more such rule')}")
        if lines:
            texts.append("; ".join(lines) + ".")
    return texts


def procedure(result: SubsetTable, chosen: Model) -> str:
    return " ".join([_fitting(result), _searching(result), _choosing(result, chosen)])


def validation(found: Validation) -> str:
    result = found.result._subsets
    return (
        f"Performance was corrected for optimism by Efron's bootstrap, with "
        f"{count(found.samples, 'sample')}. In each, the model was chosen and fitted afresh. "
        f"{_searching(result)} The knots of any splines stayed those of all the rows."
    )


def software(result: SubsetTable) -> str:
    options = result.request._asdict()
    text = f"The search ran in parsubset {options.pop('version')}"
    if result.knows_rules:  # a file of format 1 has no options
        options = {"family": result.design.family.name, **result.design.family.settings, **options}
        given = (f"{name}={value!r}" for name, value in options.items() if value is not None)
        text += f", with {', '.join(given)}"
    ending = "took" if result.stats.finished else "was stopped after"
    seconds = f"{result.stats.seconds:,.{0 if result.stats.seconds >= 10 else 2}f}"
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return (
        f"{text}. It {ending} {seconds} seconds. This page was made by parsubset {__version__}, "
        f"on Python {platform.python_version()} with {libraries}."
    )


def _fitting(result: SubsetTable) -> str:
    design = result.design
    text = f"Models were fitted by {design.family.title}"
    if design.family.has_intercept and not design.has_intercept:
        text += ", without an intercept"
    if design.response.weights:
        text += f", weighted by {printable(design.response.weights)}"
        if design.response.sampling:
            text += " as sampling weights: they are scaled to a mean of 1, and errors are robust"
        elif not design.family.linear:
            text += " as counts"
    if result.ridge:
        text += f", with a ridge penalty of {result.ridge:g} on standardised columns"
    if beside := design.response.formula_terms():
        text += f". Each has {joined(beside)}"
    for cluster in design.response.clusters:
        text += f". Standard errors are a sandwich, clustered by {printable(cluster.label)}"
    return text + "."


def _searching(result: SubsetTable) -> str:
    request = result.request
    if request.direction:
        text = f"They were found by stepwise selection ({request.direction})"
    else:
        text = f"Branch and bound searched the subsets of the terms for {_goal(result)}"
    if request.min_size:
        text += f", with at least {count(request.min_size, 'column')}"
    if request.max_size is not None:
        text += f", with at most {count(request.max_size, 'column')}"
    if rules := stated(result.design, result.design.rules.on_fit):
        text += f", among those whose own fit keeps {' and '.join(rules)}"
    if request.gap:
        text += f", to within {percent(request.gap)} of the optimum"
    return text + "."


def _goal(result: SubsetTable) -> str:
    request = result.request
    best = f"the {request.top:,} best" if request.top > 1 else "the best"
    if request.ridge:
        return f"{best if request.criterion is None else 'the best'} of each size by the objective"
    if request.criterion is None:
        return f"{best} of each size"
    if request.within is not None:
        best = f"every model within {request.within:g} of the best"
    return f"{best} by {label_of(request.criterion)}"


def _choosing(result: SubsetTable, chosen: Model) -> str:
    text = f"The final model was chosen among those by {chooser(result)}"
    if not chosen.proven:
        return f"{text}, and is not proven to be the best."
    if result.ridge:
        return f"{text}. It is proven to be the best of its size by the objective."
    if result.tuning:
        return f"{text}. It is proven to be the best of its size."
    return f"{text}. It is proven to be the best of all allowed models by that standard."
