"""`average_models`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from parsubset.api.reading import read
from parsubset.api.subsets import problem_for
from parsubset.api.weights import weigh
from parsubset.arrays import Floats
from parsubset.errors import InputError, Interrupted
from parsubset.io.messages import listed
from parsubset.options.declare import takes
from parsubset.options.kinds import Number, spelled
from parsubset.options.subsets import AverageModels
from parsubset.results import averaging
from parsubset.results.average import Average
from parsubset.results.request import Request
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import label_of
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels
from parsubset.solvers.problem import Problem

NAMED_PRIORS = ("uniform", "beta-binomial")


@takes(AverageModels)
def average_models(options: AverageModels) -> Average:
    """Weigh every allowed model, for each term's probability and for averaged coefficients.

    Least squares has proven bounds on each probability. Other models are enumerated while that is
    quick, and sampled beyond. Without a `tolerance`, the call takes about a second.

    Returns
    -------
    Average

    Examples
    --------
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> average = average_models(x, [3.1, 4.9, 7.0, 9.1, 10.9], criterion="aic")
    >>> average.table["probability"].round(2).to_dict()
    {'x0': 1.0, 'x1': 0.29}
    """
    options = replace(options, model_prior=spelled(options.model_prior))
    problem = problem_for(read(options), options)
    design, rules = problem.design, problem.space.constraints
    if options.g and (design.family.is_profiled or not design.family.logarithmic):
        raise InputError("g is for least squares without a random intercept; give a criterion")
    if options.g and design.response.is_robust:
        raise InputError("g cannot go with sampling weights or cluster_by; give a criterion")
    odds = _log_odds(
        options.model_prior, design.encoding.term_names(rules.term_of, design.rules.labels)
    )
    weights, stop = weigh(problem, options, odds, as_models([]))
    found = _as_average(problem, options, weights)
    if stop.interrupted:
        raise Interrupted(found)
    return found


def _log_odds(prior: Any, terms: tuple[str, ...]) -> Floats:
    """A term that a mapping leaves out has even odds."""
    if isinstance(prior, str):
        if prior not in NAMED_PRIORS:
            raise InputError(
                f"unknown model_prior {prior!r}; it must be {' or '.join(NAMED_PRIORS)}, or the "
                "terms' probabilities"
            )
        prior = 0.5
    if isinstance(prior, Mapping | pd.Series):
        if unknown := [name for name in dict(prior) if name not in terms]:
            raise InputError(f"model_prior names {listed(unknown)}; the terms are {listed(terms)}")
        prior = [prior.get(name, 0.5) for name in terms]
    chances = list(prior) if pd.api.types.is_list_like(prior) else [prior] * len(terms)
    if len(chances) != len(terms):
        raise InputError(f"model_prior has {len(chances)} probabilities for {len(terms)} terms")
    for name, chance in zip(terms, chances, strict=True):
        Number("", most=1).check(f"model_prior for {name!r}", chance)
        if chance in (0, 1):
            keyword = "include" if chance else "exclude"
            raise InputError(
                f"model_prior for {name!r} is {chance:g}; name it in {keyword} instead"
            )
    return logit(np.array(chances, float))


def _as_average(problem: Problem, options: AverageModels, weights: Any) -> Average:
    design, rules, encoding = problem.design, problem.space.constraints, problem.design.encoding
    best = RankedModels(weights.best, *[np.zeros(len(weights.best))] * 4)  # type: ignore[arg-type]
    subsets = SubsetTable(design, Request.of(options), rules, problem.criteria, best, weights.stats)
    shares = {"probability": weights.shares, "low": weights.low, "high": weights.high}
    shares["error"] = weights.errors
    estimates = averaging.average(subsets, weights)[["coef", "stderr"]]
    labels, outputs = (
        design.family.labels(design.response, encoding.names),
        problem.criteria.outputs,
    )
    first = len(labels) - outputs * len(encoding.names)
    rows = pd.Index(labels[first:], name="predictor")
    intercepts, slopes = np.split(np.arange(len(estimates)), [first * design.has_intercept])
    table = pd.DataFrame(
        {name: part[rules.term_of].repeat(outputs) for name, part in shares.items()}
        | dict(estimates.iloc[slopes].reindex(rows, fill_value=0.0).items()),
        rows,
    )
    if len(encoding.spare):
        table = table[
            ~np.isin(np.arange(len(rows)) // outputs, encoding.spare) | (table["coef"] != 0)
        ]
    models = {"terms": subsets.terms, "size": subsets.sizes, "probability": weights.best_shares}
    by = f"Zellner's prior with g = {weights.g:g}" if weights.g else label_of(weights.criterion)
    if not (isinstance(prior := options.model_prior, str) and prior == "uniform"):
        by += f" and {f'a {prior} prior' if isinstance(prior, str) else 'prior probabilities'}"
    return Average(
        table,
        pd.DataFrame(shares, pd.Index(subsets.term_names, name="term")),
        pd.DataFrame(models),
        pd.Series(weights.sizes, name="probability").rename_axis("size"),
        weights.stats,
        estimates.iloc[intercepts],
        by,
        design.without_rows(),
        averaging.mixture(subsets, weights),
    )
