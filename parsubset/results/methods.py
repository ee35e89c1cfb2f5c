"""The prose of a report: the data, and how the model was chosen."""

import platform
from importlib.metadata import version

from parsubset.report.text import count, joined, percent, printable
from parsubset.results.description import chooser
from parsubset.results.fit import Fit
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import label_of
from parsubset.version import __version__

MOST_TERMS = 130
MOST_RULES = 12
LIBRARIES = ("numpy", "scipy", "pandas", "numba")
FITS = {
    "gaussian": "least squares",
    "binomial": "logistic regression",
    "poisson": "Poisson regression",
    "quasibinomial": "quasi-binomial logistic regression",
    "quasipoisson": "quasi-Poisson regression",
    "cox": "Cox regression with Efron's method for ties",
}


def data(result: SubsetTable) -> str:
    training = result.training
    text = f"The response is {training.subject()}. "
    text += f"The models were fitted to {count(training.n, 'row')}"
    if not training.family.has_intercept:
        text += f", with {count(result.criteria.n, 'event')}"
    elif training.response.classes and result.source.reduction and training.intercept:
        text += f", of which {percent(result.source.reduction.means[-1])} have the event"
        text += " by weight" if training.response.weights else ""
    if training.dropped:
        text += f", after leaving out {training.dropped:,} with a missing value"
    candidates = extent(len(result.source.term_names), training.encoding.candidates)
    return f"{text}. The search chose among {candidates}; the last section lists the candidates."


def extent(terms: int, columns: int) -> str:
    text = count(terms, "term")
    return text if terms == columns else f"{text}, in {count(columns, 'column')}"


def candidates(result: SubsetTable) -> list[str]:
    """The terms, and the constraints on them."""
    names = result.source.term_names
    rules = result.source.constraints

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


def procedure(result: SubsetTable, chosen: Fit) -> str:
    return " ".join([_fitting(result), _searching(result), _choosing(result, chosen)])


def software(result: SubsetTable) -> str:
    options = result.request._asdict()
    text = f"The search ran in parsubset {options.pop('version')}"
    if result.source.rules is not None:  # a file of format 1 has no options
        options = {"family": result.training.family.name, **options}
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
    training = result.training
    text = f"Models were fitted by {FITS[training.family.name]}"
    if training.family.has_intercept and not training.intercept:
        text += ", without an intercept"
    if training.response.weights:
        text += f", weighted by {printable(training.response.weights)}"
    if result.ridge:
        text += f", with a ridge penalty of {result.ridge:g} on standardised columns"
    if beside := training.response.formula_terms():
        text += f". Each has {joined(beside)}"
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


def _choosing(result: SubsetTable, chosen: Fit) -> str:
    text = f"The final model was chosen among those by {chooser(result)}"
    if not chosen.proven:
        return f"{text}, and is not proven to be the best."
    if result.ridge:
        return f"{text}. It is proven to be the best of its size by the objective."
    if result.tuning:
        return f"{text}. It is proven to be the best of its size."
    return f"{text}. It is proven to be the best of all allowed models by that standard."
