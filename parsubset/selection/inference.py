"""Inference that holds after selection, by repeated sample splitting.

Meinshausen, Meier and Bühlmann (2009) give the p-values, and inverting them gives the intervals.
They hold if each test adjusts for every term that matters. But half the rows often choose a
correlated stand-in for such a term, so the tests adjust for the runners-up too.
"""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from parsubset.api.reading import name_terms_too_wide, read
from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import Interrupted
from parsubset.options.declare import takes
from parsubset.options.selection import Infer
from parsubset.options.subsets import SearchOptions
from parsubset.results.inference import Inference
from parsubset.search.constraints import NONE, Constraints
from parsubset.selection.folds import at_random
from parsubset.selection.one_model import check_samples, check_whole, search_one, search_options
from parsubset.selection.resampling import over_samples
from parsubset.selection.term_tests import Evidence, evidence_on
from parsubset.solvers.choice import LARGEST_WIDE_SIZE

# The least share of the splits whose evidence may decide, and what the search over shares costs.
# The paper has 0.05, which lets a few unlucky splits make a find of a stand-in.
LEAST_SHARE = 0.25
SHARE_PENALTY = 1 - math.log(LEAST_SHARE)
ROWS_FOR_A_COLUMN = 4  # by default, so that each half has two
LEADING_MODELS = 10  # the best of a half, and its runners-up
ROWS_FOR_AN_ADJUSTMENT = 4  # in the half that tests; more columns would leave it no power


class Split(NamedTuple):
    """What the first half of the rows chose, and what the second half says of that."""

    terms: list[int]
    proven: bool
    evidence: Evidence


@takes(Infer)
def infer(options: Infer) -> Inference:
    """P-values and intervals that are valid after selection.

    Each split searches half the rows, and tests the chosen terms on the other half, beside those
    of the runners-up. The splits are combined so that the chance of any false find is at most the
    level of the tests, provided that those models seldom all miss a term that matters.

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
    design = read(options, needs_rows=True).in_whole_groups()
    encoding = design.encoding
    rules = Constraints.of(design.rules, encoding.names)
    search = _search_of_half(design, rules, options)
    check_whole(design, search)
    task = partial(_split, design, rules, search, options.seed)
    outcomes = over_samples(task, range(options.splits), "splits", options)
    splits = list(outcomes.values.values())
    check_samples(outcomes, sum(not split.proven for split in splits), "splits")

    # A split that did not choose a term, or that failed, has no evidence on it.
    count = len(splits) + len(outcomes.faults)
    chosen = [term for split in splits for term in split.terms]
    frequency = np.bincount(np.array(chosen, int), minlength=len(rules.widths)) / len(splits)
    intercepts = len(design.family.labels(design.response, ()))
    labels = design.family.labels(design.response, encoding.names)[intercepts:]
    owners = np.arange(len(encoding.names)).repeat(len(labels) // len(encoding.names))
    term_of = rules.term_of[owners]
    low, high = _intervals(splits, count, term_of, options.level)
    terms = np.array(encoding.term_names(rules.term_of, design.rules.labels), object)
    columns = {
        "pvalue": _pvalues(splits, count, rules)[term_of],
        "low": low,
        "high": high,
        "frequency": frequency[term_of],
        "term": terms[term_of],
    }
    index = pd.Index(labels, name="predictor")
    table = pd.DataFrame(columns, index)[~np.isin(owners, encoding.spare)]
    found = Inference(table, design.without_rows(), len(splits), options.level)
    if outcomes.interrupted:
        raise Interrupted(found)
    return found


def _search_of_half(design: Design, rules: Constraints, options: Infer) -> SearchOptions:
    search = search_options(options, design)
    max_size = search.max_size
    if max_size is None:  # the other half must be able to test the model
        max_size = design.n // ROWS_FOR_A_COLUMN
        if len(rules.term_of) >= design.n:
            max_size = min(max_size, LARGEST_WIDE_SIZE)
        max_size = max(max_size, search.min_size, int(rules.columns_of(rules.forced).sum()))
        name_terms_too_wide(design, max_size)
    return replace(search, max_size=max_size, ridge=search.ridge / 2, top=LEADING_MODELS)


def _split(
    design: Design, rules: Constraints, options: SearchOptions, seed: int, number: int
) -> Split:
    first, second = at_random(design, 2, [seed, number])[0]
    result = search_one(design.take(first), options)
    terms, *runners_up = map(result.term_numbers, range(len(result.sizes)))
    room = design.family.sample_size(design.sample) // 2 // ROWS_FOR_AN_ADJUSTMENT
    rivals = _rivals(terms, runners_up, rules, room)
    evidence = evidence_on(terms, rivals, rules, design, second)
    return Split(terms, bool(result.found.proven[0]), evidence)


def _rivals(terms: list[int], models: list[list[int]], rules: Constraints, room: int) -> list[int]:
    """The other terms of these models, as far as there is room for their columns."""
    rivals, room = [], room - rules.widths[terms].sum()
    for term in dict.fromkeys(term for model in models for term in model if term not in terms):
        # A chosen term's interaction, or its exclusive twin, would change what its test means.
        linked = rules.needs.get(term, NONE) | rules.conflicts.get(term, NONE)
        if linked.isdisjoint(terms) and rules.widths[term] <= room:
            rivals.append(term)
            room -= rules.widths[term]
    return rivals


def _deciding_counts(found: int, count: int) -> Ints:
    """The numbers of splits that may decide together, where `found` of `count` have evidence."""
    return np.arange(math.ceil(LEAST_SHARE * count), found + 1)


def _pvalues(splits: list[Split], count: int, rules: Constraints) -> Floats:
    """For each term, the least of its scaled quantiles of Bonferroni's p-values."""
    adjusted: dict[int, list[float]] = defaultdict(list)
    for terms, _, evidence in splits:
        for term, pvalue in zip(terms, evidence.pvalues, strict=True):
            adjusted[term].append(pvalue * len(terms))
    pvalues = np.ones(len(rules.widths))
    for term, values in adjusted.items():
        counts = _deciding_counts(len(values), count)
        quantiles = np.sort(values)[counts - 1] * count / counts
        pvalues[term] = (SHARE_PENALTY * quantiles).min(initial=1.0)
    return pvalues


def _intervals(splits: list[Split], count: int, term_of: Ints, level: float) -> Floats:
    """[end, slope]: the values that the same procedure would not reject."""
    widths = np.bincount(term_of)
    found: dict[int, list[Floats]] = defaultdict(list)
    for terms, _, (_, slopes, coef, stderr, df) in splits:
        tests = len(terms) * widths[term_of[slopes]]
        rows = np.column_stack([coef, stderr, tests, np.full(len(slopes), df)])
        for slope, row in zip(slopes.tolist(), rows, strict=True):
            found[slope].append(row)
    ends = np.tile([-np.inf, np.inf], (len(term_of), 1))
    for slope, estimates in found.items():
        ends[slope] = _interval(np.array(estimates), count, level)
    return ends.T


def _interval(estimates: Floats, count: int, level: float) -> list[float]:
    """A value is rejected if, for some j, j of the splits reject it at j times the least level."""
    coef, stderr, tests, df = estimates.T
    counts = _deciding_counts(len(estimates), count)
    tails = (1 - level) / 2 / SHARE_PENALTY * counts[:, None] / count / tests  # [j, split]
    reach = -stderr * special.stdtrit(df, tails)
    rows = np.arange(len(counts))
    lows = np.sort(coef - reach, axis=1)[rows, -counts]
    highs = np.sort(coef + reach, axis=1)[rows, counts - 1]
    # The ends cross if the splits disagree so much that every value is rejected.
    return sorted([lows.max(initial=-np.inf), highs.min(initial=np.inf)])
