"""Independent Metropolis chains over sets of terms. Their spread gives the standard error."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.results.averaging import totals
from parsubset.search.constraints import Constraints
from parsubset.search.incumbents import ABSENT, as_models

CHAINS = 32
# The shares of the steps in each round. Only the last is counted; the others tune the proposals.
ROUNDS = (0.125, 0.125, 0.75)
# Proposals favour the terms whose place is in doubt, but this share goes to all alike.
EXPLORING = 0.3
# The kinds of move, each with its share of the proposals.
FLIP, DOUBLE_FLIP, EXCHANGE, JUMP = range(4)
MOVES = {FLIP: 0.5, DOUBLE_FLIP: 0.1, EXCHANGE: 0.3, JUMP: 0.1}
# Chains start and jump by the landmarks' weights to this power, which spreads them out.
FLATTENING = 0.5
MOST_REMEMBERED = 50_000

Terms = frozenset[int]


class Chains:
    """`log_weights` takes sets as rows. The `landmarks` are good sets to start from and jump to."""

    def __init__(
        self, log_weights: Callable[[Ints], Floats], rules: Constraints, landmarks: Ints
    ) -> None:
        self._log_weights = log_weights
        self._rules = rules
        self._count = len(rules.widths)
        self._rng = np.random.default_rng(0)
        self._known: dict[Terms, float] = {}
        self._landmarks = [frozenset(row.tolist()) - {ABSENT} for row in landmarks]
        self._jump_odds = softmax(FLATTENING * self._weigh(self._landmarks))
        self._places = {terms: place for place, terms in enumerate(self._landmarks)}
        self._landmark_shares = totals(landmarks, self._jump_odds, self._count)
        starts = self._rng.choice(len(landmarks), CHAINS, p=self._jump_odds)
        self._states = [self._landmarks[place] for place in starts]
        self._logs = self._weigh(self._states)

    def shares(self, promise: Floats, fits: int) -> tuple[Floats, Floats, Ints, Floats]:
        """From about so many proposals. `promise` is a generous guess at each term's share."""
        promise = np.maximum(promise, self._landmark_shares)
        doubt = promise
        for share in ROUNDS:
            steps = int(share * fits / CHAINS) + 1
            odds = EXPLORING / self._count + (1 - EXPLORING) * doubt / doubt.sum()
            held = self._run(odds, steps)
            weight = held.mean(axis=0)
            # A term that is always in keeps a little doubt.
            doubt = np.sqrt(weight * (1.05 - weight)) + promise / 2
        spread = held.std(axis=0, ddof=1) / np.sqrt(CHAINS)
        # A term that never moved may still move once in as many tries as it had.
        tries = CHAINS * steps * odds * MOVES[EXCHANGE]
        unseen = np.minimum(1 / np.maximum(tries, 2), np.maximum(promise, weight))
        errors = np.hypot(spread, np.maximum(unseen, 1 / (CHAINS * steps)))
        return (
            weight,
            errors,
            as_models(list(self._visits)),
            np.fromiter(self._visits.values(), float),
        )

    def _run(self, odds: Floats, steps: int) -> Floats:
        """Move the chains. Returns the share of the steps in which each held each term."""
        rng = self._rng
        shape = steps, CHAINS
        draws = np.stack(
            [
                rng.choice(list(MOVES), shape, p=list(MOVES.values())),
                rng.choice(self._count, shape, p=odds),
                rng.choice(self._count, shape, p=odds),
                rng.choice(len(self._landmarks), shape, p=self._jump_odds),
                rng.integers(2**31, size=shape),
            ],
            axis=2,
        )
        thresholds = np.log(rng.random(shape))
        # A change counts for all the steps that are left, until another undoes it.
        held = np.zeros((CHAINS, self._count))
        for chain, terms in enumerate(self._states):
            held[chain, list(terms)] = steps
        self._visits: Counter[Terms] = Counter()
        for step in range(steps):
            self._visits.update(self._states)
            pairs = zip(self._states, draws[step].tolist(), strict=True)
            proposed, ratios = zip(*(self._propose(*pair, odds) for pair in pairs), strict=True)
            logs = self._weigh(list(proposed))
            with np.errstate(divide="ignore"):
                accepted = logs - self._logs + np.log(ratios) > thresholds[step]
            for chain in np.flatnonzero(accepted).tolist():
                for term in proposed[chain] ^ self._states[chain]:
                    held[chain, term] += steps - step if term in proposed[chain] else step - steps
                self._states[chain] = proposed[chain]
                self._logs[chain] = logs[chain]
        return held / steps

    def _propose(self, terms: Terms, draw: list[int], odds: Floats) -> tuple[Terms, float]:
        """The next set, and Hastings' ratio. A move that could not be undone is not made."""
        move, one, other, landmark, member = draw
        if move == FLIP:
            return terms ^ {one}, 1.0
        if move == DOUBLE_FLIP:
            return terms ^ {one, other}, 1.0
        if move == EXCHANGE and terms and one not in terms:
            leaving = sorted(terms)[member % len(terms)]
            return terms ^ {leaving, one}, odds[leaving] / odds[one]
        if move == JUMP and terms in self._places:
            back = self._jump_odds[self._places[terms]]
            return self._landmarks[landmark], back / self._jump_odds[landmark]
        return terms, 1.0

    def _weigh(self, sets: list[Terms]) -> Floats:
        """Log weights, of which the recent ones are remembered."""
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        new = [terms for terms in set(sets) if terms not in self._known]
        self._known.update(dict.fromkeys(new, -np.inf))
        if whole := list(filter(self._is_whole, new)):
            logs = self._log_weights(as_models(whole))
            self._known.update(zip(whole, logs.tolist(), strict=True))
        return np.array([self._known[terms] for terms in sets])

    def _is_whole(self, terms: Terms) -> bool:
        """Whether it has the forced terms, and all that its terms need."""
        needs = self._rules.needs
        return self._rules.forced <= terms and all(needs[a] <= terms for a in terms & needs.keys())
