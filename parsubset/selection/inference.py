"""Inference that holds after selection, by repeated sample splitting.

Meinshausen, Meier and Bühlmann (2009) give the p-values, and inverting them gives the intervals.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from parsubset.api.methods import family_of, read
from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.errors import Interrupted
from parsubset.options.declare import takes
from parsubset.options.selection import Infer
from parsubset.options.subsets import SearchOptions, Where
from parsubset.results.inference import Inference
from parsubset.results.training import Training
from parsubset.search.constraints import Constraints
from parsubset.selection.folds import at_random
from parsubset.selection.one_model import check_samples, first_row, search_options
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples
from parsubset.solvers.choice import LARGEST_WIDE_SIZE, choose_problem

# The least share of the splits whose evidence may decide, and what the search over shares costs.
LEAST_SHARE = 0.05
SHARE_PENALTY = 1 - math.log(LEAST_SHARE)


class Split(NamedTuple):
    """What the second half of the rows says of the terms that the first half chose."""

    terms: list[int]
    pvalues: Floats  # one joint test a term
    columns: Ints  # those whose coefficient has its usual meaning
    coef: Floats
    stderr: Floats
    df: float  # of Student's t; infinite for the normal
    proven: bool


@takes(Infer)
def infer(options: Infer) -> Inference:
    """P-values and intervals that are valid after selection.

    Each split searches half the rows, and tests the chosen terms on the other half. The splits are
    combined so that the chance of any false find is at most the level of the tests, provided that
    a search seldom misses a term that matters.

    Returns
    -------
    Inference
        Its `table` has a row a column: the `pvalue` of its term, the interval from `low` to `high`,
        and the `frequency` with which the term was chosen.

    Examples
    --------
    >>> x, noise = np.split(np.random.default_rng(0).normal(size=(80, 5)), [4], axis=1)
    >>> infer(x, 2 * x[:, 1] + noise[:, 0]).table.query("pvalue < 0.05").index.tolist()
    ['x1']
    """
    design, family = read(options).with_rows(), family_of(options)
    family.check(design)
    rules = Constraints.of(design.rules, design.encoding.names)
    search = search_options(options, design, **vars(IN_THIS_THREAD))
    if search.max_size is None:  # the other half must be able to test the model
        room = max(design.n // 4, search.min_size, int(rules.columns_of(rules.forced).sum()))
        search = replace(
            search, max_size=room if len(rules.term_of) < design.n else min(room, LARGEST_WIDE_SIZE)
        )
    search = replace(search, ridge=search.ridge / 2)
    outcomes = over_samples(
        partial(_split, design, search, options.seed),
        range(options.splits),
        "splits",
        Where.among(options),
    )
    splits = list(outcomes.values.values())
    check_samples(outcomes, sum(not split.proven for split in splits), "splits")
    table = _combine(splits, len(splits) + len(outcomes.faults), rules, options.level)
    table.index = pd.Index(design.encoding.names, name="predictor")
    table["term"] = np.array(
        design.encoding.term_names(rules.term_of, design.rules.labels), object
    )[rules.term_of]
    table = table.drop([design.encoding.names[j] for j in design.encoding.spare])
    found = Inference(table, Training.of(design, family).without_rows(), len(splits), options.level)
    if outcomes.interrupted:
        raise Interrupted(found)
    return found


def _split(design: Design, options: SearchOptions, seed: int, number: int) -> Split:
    first, second = at_random(design, 2, [seed, number])[0]
    result = first_row(design.take(first), options)
    terms, rules = result.term_numbers(0), result.source.constraints
    held = np.flatnonzero(rules.columns_of(terms))
    found = Split(
        terms,
        np.ones(len(terms)),
        held[:0],
        np.zeros(0),
        np.zeros(0),
        np.inf,
        bool(result.found.proven[0]),
    )
    if not terms:
        return found
    rows, family = design.only(held), result.training.family
    problem = choose_problem(rows.take(second), family, 0.0, None)
    basis = problem.reduction.span.basis  # type: ignore[union-attr]
    (estimate,), df = (
        problem.estimates([basis]),
        len(second) - len(basis) - result.training.intercept,
    )
    scale = 1.0
    if family.linear or family.quasi:
        if df < 1 or estimate.pearson <= problem.criteria.exact_level:
            return found
        found, scale = found._replace(df=df), estimate.pearson * problem.criteria.unit / df
    root, owners = estimate.root[1:] * scale**0.5, rules.term_of[held[basis]]
    for place, term in enumerate(terms):
        if not (own := owners == term).any():
            continue
        if estimate.infinite[1:][own].any():  # Wald's test fails, and the likelihood ratio does not
            statistic = (
                (problem.estimates([basis[~own]])[0].loss - estimate.loss)
                * problem.criteria.unit
                / scale
            )
        else:
            statistic = (np.linalg.lstsq(root[own], estimate.slopes[own])[0] ** 2).sum()
        width = own.sum()
        found.pvalues[place] = (
            special.chdtrc(width, max(statistic, 0))
            if found.df == np.inf
            else special.fdtrc(width, df, max(statistic, 0) / width)
        )
    usual = ~estimate.infinite[1:]
    if len(basis) < len(
        held
    ):  # without a level, a factor's other coefficients change their meaning
        usual &= ~np.isin(
            owners, rules.term_of[held[np.setxor1d(basis, rows.reduction.span.basis)]]
        )
    return found._replace(
        columns=held[basis][usual],
        coef=estimate.slopes[usual],
        stderr=np.linalg.norm(root, axis=1)[usual],
    )


def _combine(splits: list[Split], count: int, rules: Constraints, level: float) -> pd.DataFrame:
    """A split that did not choose a term, or that failed, has no evidence on it."""
    places = np.arange(math.ceil(LEAST_SHARE * count), count + 1)
    evidence: dict[int, list[float]] = {}
    estimates: dict[int, list[tuple[float, float, float, float]]] = {}
    for split in splits:
        for term, pvalue in zip(split.terms, split.pvalues, strict=True):
            evidence.setdefault(term, []).append(pvalue * len(split.terms))
        tests = len(split.terms) * rules.widths[rules.term_of[split.columns]]
        for column, *found in zip(
            split.columns.tolist(), split.coef, split.stderr, tests, strict=True
        ):
            estimates.setdefault(column, []).append((*found, split.df))  # type: ignore[arg-type]
    pvalue, frequency = np.ones(len(rules.widths)), np.zeros(len(rules.widths))
    for term, values in evidence.items():
        reached = places[places <= len(values)]
        pvalue[term] = (SHARE_PENALTY * np.sort(values)[reached - 1] * count / reached).min(
            initial=1.0
        )
        frequency[term] = len(values) / len(splits)
    ends = np.tile([-np.inf, np.inf], (len(rules.term_of), 1))
    for column, found in estimates.items():
        ends[column] = _interval(np.array(found), places[places <= len(found)], (1 - level) / count)
    columns = {
        "pvalue": pvalue[rules.term_of],
        "low": ends[:, 0],
        "high": ends[:, 1],
        "frequency": frequency[rules.term_of],
    }
    return pd.DataFrame(columns)


def _interval(found: Floats, places: Ints, alpha_per_split: float) -> list[float]:
    """A value is rejected if, for some j of `places`, j splits each reject it at j times this level."""
    coef, stderr, tests, df = found.T
    tails = alpha_per_split * places[:, None] / SHARE_PENALTY / tests / 2
    reach = -stderr * np.where(
        df == np.inf, special.ndtri(tails), special.stdtrit(np.minimum(df, 1e9), tails)
    )
    rows = np.arange(len(places))
    low = (-np.sort(reach - coef, axis=1))[rows, places - 1].max(initial=-np.inf)
    high = np.sort(coef + reach, axis=1)[rows, places - 1].min(initial=np.inf)
    return sorted([low, high])
