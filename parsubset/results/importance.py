"""Each term's share of the weight of all allowed models, by enumeration or by Markov chains."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.results.averaging import weighing_criterion, weights
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion
from parsubset.search.enumeration import term_sets
from parsubset.search.incumbents import ABSENT, as_models, sizes_of

# The arithmetic to spend, which takes a few seconds. It is not timed, so that answers repeat.
WORK = 2e10
LEAST_FITS, MOST_FITS = 5_000, 600_000
FITS_AT_ONCE = 50_000
ESTIMATE_COST = 1e6  # under a ridge penalty, each model's degrees of freedom take a call in Python
CHAINS = 32
WARM_UP = 0.25  # the share of the steps that is not counted
# Proposals favour the terms whose place is in doubt, but this share goes to all alike.
EXPLORING = 0.3


class Shares(NamedTuple):
    """By term."""

    weight: Floats
    error: Floats


def importance(
    result: SubsetTable, criterion: Criterion | None, top: int | None, by: str
) -> pd.DataFrame:
    criterion, names = weighing_criterion(result, criterion), result.source.term_names
    rows, shares = weights(result, criterion, top)
    listed = as_models([result.term_numbers(row) for row in rows])
    frequency = _totals(listed, np.full(len(rows), 1 / len(rows)), len(names))
    if top is not None or result.source.rules is None:
        found = Shares(_totals(listed, shares, len(names)), np.zeros(len(names)))
        if top is None:
            warnings.warn(
                "a file of parsubset 0.1 lacks its constraints, so only the table's models are weighed; search again to weigh all",
                stacklevel=3,
            )
            found.error[:] = np.nan
    else:
        found = _Weigher(result, criterion).shares(listed, shares)
    table = pd.DataFrame(
        {"frequency": frequency, "weight": found.weight.clip(0, 1), "error": found.error}
    )
    if by == "term":
        table.index = pd.Index(names, name="term")
    else:
        usual = np.delete(np.arange(len(result.names)), result.training.encoding.spare)
        table = table.iloc[result.source.constraints.term_of[usual]]
        table.index = pd.Index(result.names, name="predictor")[usual]
    return table.sort_values(["weight", "frequency"], ascending=False, kind="stable")


def _totals(sets: Ints, shares: Floats, count: int) -> Floats:
    """For each term, the summed shares of the sets that hold it."""
    return np.bincount(sets.ravel() + 1, np.repeat(shares, sets.shape[1]), count + 1)[1:]


class _Weigher:
    """Sets of terms are rows of their numbers, like models."""

    def __init__(self, result: SubsetTable, criterion: Criterion) -> None:
        self._problem, self._request = (
            result.source.problem("importance over all models"),
            result.request,
        )
        self._criterion, self._solver = criterion, self._problem.evaluator(result.request.max_size)
        self._rules = self._problem.space.constraints
        self._heads = self._rules.heads
        self._count, self._cache = len(self._heads) - 1, dict[frozenset[int], float]()

    def shares(self, listed: Ints, shares: Floats) -> Shares:
        largest = self._solver.goal.largest
        if (
            sets := term_sets(self._problem.space, largest, self._affordable(largest // 2 + 1))
        ) is None:
            return self._sample(listed, shares)
        parts = np.array_split(sets, len(sets) // FITS_AT_ONCE + 1)
        logs = np.concatenate([self._log_weights(part) for part in parts])
        shares = np.exp(logs - logs.max())
        return Shares(_totals(sets, shares / shares.sum(), self._count), np.zeros(self._count))

    def _affordable(self, size: int) -> int:
        cost = self._problem.fit_cost(size) + ESTIMATE_COST * bool(self._request.ridge)
        return int(np.clip(WORK / cost, LEAST_FITS, MOST_FITS))

    def _log_weights(self, sets: Ints) -> Floats:
        """The sets must hold all that their terms need."""
        found = self._solver.evaluate(self._heads[sets])
        sizes, logs = sizes_of(found.models), np.full(len(sets), -np.inf)
        allowed = np.flatnonzero(found.listed & (sizes >= self._request.min_size))
        sizes = sizes[allowed]
        df, loss = sizes.astype(float), found.objective[allowed]
        if self._request.ridge and len(allowed):
            models = [found.models[row, :size] for row, size in zip(allowed, sizes, strict=True)]
            df, loss = np.array([(e.df, e.loss) for e in self._problem.estimates(models)]).T
        logs[allowed] = -0.5 * self._problem.criteria.scores(self._criterion, sizes, df, loss)
        return logs

    def _sample(self, listed: Ints, shares: Floats) -> Shares:
        """Independent Metropolis chains, whose spread gives the standard error."""
        rng, count = np.random.default_rng(0), self._count
        steps = self._affordable(int(shares @ sizes_of(listed)) + 2) // CHAINS
        # Half start away from the best models, so that slow mixing shows in the spread.
        flattened = shares**0.2 / (shares**0.2).sum()
        starts = np.append(
            rng.choice(len(shares), CHAINS // 2, p=shares),
            rng.choice(len(shares), CHAINS // 2, p=flattened),
        )
        chains = [frozenset(row[row != ABSENT].tolist()) for row in listed[starts]]
        logs = self._cached_log_weights(chains)
        seen = (_totals(listed, np.ones(len(listed)), count) > 0).astype(float)
        for length in (WARM_UP * steps / 2, WARM_UP * steps / 2, (1 - WARM_UP) * steps):
            odds = EXPLORING / count + (1 - EXPLORING) * (seen + 1e-9) / (seen + 1e-9).sum()
            held = self._run(chains, logs, odds, int(length) + 1, rng)
            weight = held.mean(axis=0)
            seen = 0.1 * (seen > 0) * seen.mean() + np.sqrt(weight * (1.05 - weight))
        # A term that never moved may still move once in as many tries as it had.
        unseen = 1 / np.maximum(CHAINS * length * odds / 2, 1)
        return Shares(
            weight, np.hypot(held.std(axis=0, ddof=1) / CHAINS**0.5, np.minimum(unseen, 0.5))
        )

    def _run(
        self,
        chains: list[frozenset[int]],
        logs: Floats,
        odds: Floats,
        steps: int,
        rng: np.random.Generator,
    ) -> Floats:
        """Move the chains in place. Returns the share of the steps in which each held each term."""
        held = np.zeros((CHAINS, self._count))
        picks = rng.choice(self._count, (steps, CHAINS, 2), p=odds).tolist()
        kinds, thresholds = (
            rng.random((steps, CHAINS)).tolist(),
            np.log(rng.random((steps, CHAINS))),
        )
        for chain, terms in enumerate(chains):
            held[chain, list(terms)] = steps
        for step in range(steps):
            moves = [
                _propose(terms, *pair, kind, odds)
                for terms, pair, kind in zip(chains, picks[step], kinds[step], strict=True)
            ]
            new = self._cached_log_weights([terms for terms, _ in moves])
            accepted: Bools = new - logs + np.log([ratio for _, ratio in moves]) > thresholds[step]
            for chain in np.flatnonzero(accepted).tolist():
                terms = moves[chain][0]
                for term in terms ^ chains[chain]:
                    held[chain, term] += (steps - step) * (1 if term in terms else -1)
                chains[chain], logs[chain] = terms, new[chain]
        return held / steps

    def _cached_log_weights(self, sets: list[frozenset[int]]) -> Floats:
        known, rules = self._cache, self._rules
        if new := [terms for terms in set(sets) if terms not in known]:
            whole = [
                t
                for t in new
                if rules.forced <= t and all(rules.needs[a] <= t for a in t & rules.needs.keys())
            ]
            known.update(dict.fromkeys(new, -np.inf))
            if whole:
                known.update(zip(whole, self._log_weights(as_models(whole)).tolist(), strict=True))
        logs = np.array([known[terms] for terms in sets])
        if len(known) > FITS_AT_ONCE:
            known.clear()
        return logs


def _propose(
    terms: frozenset[int], one: int, other: int, kind: float, odds: Floats
) -> tuple[frozenset[int], float]:
    """Flip one term, flip two, or exchange a member for an outsider. Also Hastings' ratio."""
    if kind < 0.6:
        return terms ^ {one}, 1.0
    if kind < 0.7:
        return terms ^ {one, other}, 1.0
    if one in terms or not terms:
        return terms, 1.0
    leaving = sorted(terms)[int((kind - 0.7) / 0.3 * len(terms)) % len(terms)]
    return terms ^ {leaving, one}, odds[leaving] / odds[one]
