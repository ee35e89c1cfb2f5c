"""Independent chains over the models. Their spread gives the standard error."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import Span
from parsubset.search.incumbents import ABSENT, totals
from parsubset.search.workspace import describe_terms
from parsubset.solvers.averaging import steps
from parsubset.solvers.averaging.weighing import Weighing

CHAINS = 32
# The shares of the work in each round. Only the last is counted; the others tune the proposals.
ROUNDS = (0.1, 0.1, 0.8)
# Proposals favour the terms whose place is in doubt, but this share goes to all alike.
EXPLORING = 0.3
# Chains start and jump by the landmarks' weights to this power, which spreads them out.
FLATTENING = 0.5
VISITS = 64  # states that are kept of each chain
VISIT_TRIES = 0.5  # what each of those counts for
MOST_STEPS = 1_000  # of each chain, for a unit of effort, where models are fitted,
PIVOT_WORK = 4e7  # or this over the work of a step by pivots
TERMS_A_FIT = 20  # each call on a solver costs a fit for so many terms
MOST_REMEMBERED = 1_000_000
MOST_TERMS = 1_000  # in a model


class Sampled(NamedTuple):
    shares: Floats  # by term
    errors: Floats
    sets: Ints  # drawn by their weights
    log_total: float


class Sampler:
    """The `landmarks` are good sets to start from and jump to. `span` allows pivots."""

    def __init__(self, weighing: Weighing, landmarks: Ints, span: Span | None) -> None:
        goal, rng = weighing.fitter.goal, np.random.default_rng(0)
        terms, count = describe_terms(goal), len(weighing.odds)
        width = min(count, MOST_TERMS, goal.largest + len(goal.space.constraints.needed_by))
        width = max(width + terms["forced_count"], landmarks.shape[1]) + 5
        landmarks = np.pad(landmarks, [(0, 0), (0, width - landmarks.shape[1])], constant_values=-1)
        keys = np.append(rng.integers(-(2**62), 2**62, count), 0)
        own, order = np.unique(keys[landmarks].sum(axis=1), return_index=True)
        landmarks, self._weighing, self._quadratic = landmarks[order], weighing, None
        self._evaluate = partial(weighing.evaluate, by=weighing.fitting())
        self._landmark_costs = costs = self._evaluate(landmarks).objective
        self._known = dict(zip(own.tolist(), costs.tolist(), strict=True))
        self._fits, odds = 0.0, softmax(-FLATTENING * costs) + 1e-9 * (costs < np.inf)
        self._landmark_shares = totals(landmarks, odds, count)
        is_forced = np.bincount(terms["forced"], minlength=count)
        relations = (terms[name] for name in ("forced_count", "relation_starts", "relations"))
        self._moves = steps.Moves(odds, keys, landmarks, own, _summed(odds), is_forced, *relations)
        starts = rng.choice(len(landmarks), CHAINS, p=odds / odds.sum())
        self._chains = steps.Chains(
            sets=landmarks[starts],
            keys=own[starts],
            costs=costs[starts],
            trials=landmarks[starts],
            trial_keys=own[starts],
            ratios=np.zeros(CHAINS),
            flipped=np.full(CHAINS, ABSENT),
            chances=np.zeros((CHAINS, count)),
            tries=np.zeros((CHAINS, count)),
            marks=np.zeros(count, np.int64),
            seed=np.ones(1, np.int64),
        )
        if span:
            self._gram, count = span.r.T @ span.r, goal.k + 1
            self._gram[-1, -1] += weighing.lift
            self._quadratic = steps.Quadratic(
                swept=np.empty((CHAINS, count, count)),
                is_swept=np.zeros(CHAINS, np.int64),
                block=np.empty((count + 1, count)),
                changed=np.empty(count, np.int64),
                column_starts=terms["column_starts"],
                term_columns=terms["term_columns"],
                size_costs=weighing.size_costs,
                odds=weighing.odds,
                power=weighing.power,
            )

    def run(
        self, promise: Floats, fits: int, effort: float, watch: Callable[[float], bool]
    ) -> Sampled:
        """`promise` is a generous guess at each term's share. A unit of effort has so many fits.

        `watch` is told the share of the work that is done, and says whether to go on.
        """
        doubt = promise = np.maximum(promise, self._landmark_shares)
        chains, done = self._chains, 0.0
        for share in ROUNDS:
            odds = EXPLORING / len(doubt) + (1 - EXPLORING) * doubt / doubt.sum()
            self._moves = self._moves._replace(term_odds=_summed(odds))
            chains.chances[:], chains.tries[:], visits = 0, 0, []
            if self._quadratic:  # afresh, so that rounding does not build up
                self._quadratic.swept[:], self._quadratic.is_swept[:] = self._gram, False
            for _ in range(VISITS):
                self._advance(fits, effort * share / VISITS)
                visits.append(chains.sets.copy())
                if not watch(done := done + share / VISITS):
                    break
            sets = np.vstack(visits)
            held = np.array(
                [totals(one, np.ones(len(one)), len(odds)) for one in np.stack(visits, 1)]
            )
            # A chain's states count as further tries, which serves a term that it seldom flipped.
            own = (chains.chances + VISIT_TRIES * held) / (chains.tries + VISIT_TRIES * len(visits))
            shares = own.mean(axis=0)
            doubt = np.sqrt(shares * (1.05 - shares)) + promise / 2  # even one that is always in
        # A term that never moved may still move once in as many tries as it had.
        other = np.where(shares > 0.5, np.sqrt((1 - shares).clip(0)), np.maximum(promise, shares))
        unseen = np.minimum(1 / (chains.tries.sum(axis=0) + 2), other) + 1 / (
            chains.tries.sum() + 2
        )
        errors = np.hypot(own.std(axis=0, ddof=1) / np.sqrt(CHAINS), unseen)
        hits = np.isin(self._moves.keys[sets].sum(axis=1), self._moves.landmark_keys).mean()
        log_total = logsumexp(-self._landmark_costs) - np.log(hits or np.nan)
        return Sampled(shares, errors, sets, float(log_total))

    def _advance(self, fits: int, effort: float) -> None:
        moves, chains = self._moves, self._chains
        if self._quadratic:
            count = effort * PIVOT_WORK / (400 + len(self._gram) ** 2 / 8)
            return steps.walk(moves, chains, self._quadratic, int(count) + 1)
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        known, self._fits = self._known, min(self._fits, 0) + effort * fits
        for _ in range(int(effort * MOST_STEPS) + 1):
            if self._fits < 0 and chains.tries.any():
                break
            keys, is_model = chains.trial_keys.tolist(), (chains.ratios > 0).tolist()
            if new := {key: at for at, key in enumerate(keys) if is_model[at] and key not in known}:
                costs = self._evaluate(chains.trials[list(new.values())]).objective
                known.update(zip(new, costs.tolist(), strict=True))
                self._fits -= len(new) + len(self._weighing.odds) / TERMS_A_FIT
            steps.accept_and_propose(moves, chains, np.array([known.get(k, np.inf) for k in keys]))


def _summed(odds: Floats) -> Floats:
    sums = odds.cumsum()
    return sums / sums[-1]
