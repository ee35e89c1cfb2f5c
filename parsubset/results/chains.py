"""Independent Metropolis chains over sets of terms. Their spread gives the standard error."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.search.constraints import Constraints
from parsubset.search.incumbents import ABSENT, as_models

CHAINS = 32
# The shares of the steps in each round. Only the last is counted; the others tune the proposals.
ROUNDS = (0.125, 0.125, 0.75)
# Proposals favour the terms whose place is in doubt, but this share goes to all alike.
EXPLORING = 0.3
# The shares of the moves that flip one term, and two. The rest exchange a member for an outsider.
ONE_FLIP = 0.6
TWO_FLIPS = 0.1
# Half the chains start from the weights to this power, so that slow mixing shows in the spread.
FLATTENING = 0.2
MOST_REMEMBERED = 50_000

Terms = frozenset[int]


class Shares(NamedTuple):
    """Each term's share of the weight, and its standard error."""

    weight: Floats
    error: Floats | float


def totals(sets: Ints, shares: Floats, count: int) -> Floats:
    """For each of `count` terms, the summed shares of the sets that hold it."""
    sums = np.bincount(sets.ravel() - ABSENT, np.repeat(shares, sets.shape[1]), count + 1)
    return sums[1:].astype(float)


class Chains:
    """`log_weights` takes sets as rows. Chains start from the `listed` ones, by their `logs`."""

    def __init__(
        self, log_weights: Callable[[Ints], Floats], rules: Constraints, listed: Ints, logs: Floats
    ) -> None:
        self._log_weights = log_weights
        self._rules = rules
        self._count = len(rules.widths)
        self._rng = np.random.default_rng(0)
        self._known: dict[Terms, float] = {}
        self._ever_listed = totals(listed, np.ones(len(listed)), self._count) > 0
        starts = [
            self._rng.choice(len(logs), CHAINS // 2, p=softmax(power * logs))
            for power in (1, FLATTENING)
        ]
        self._states = [frozenset(row.tolist()) - {ABSENT} for row in listed[np.ravel(starts)]]
        self._logs = self._weigh(self._states)

    def shares(self, fits: int) -> Shares:
        """From about so many proposals in all."""
        doubt = self._ever_listed.astype(float)
        for share in ROUNDS:
            steps = int(share * fits / CHAINS) + 1
            favoured = doubt / doubt.sum() if doubt.any() else np.full(self._count, 1 / self._count)
            odds = EXPLORING / self._count + (1 - EXPLORING) * favoured
            held = self._run(odds, steps)
            weight = held.mean(axis=0)
            # A term that is always in, or that was once promising, keeps a little doubt.
            doubt = np.sqrt(weight * (1.05 - weight)) + 0.1 * doubt.mean() * (doubt > 0)
        spread = held.std(axis=0, ddof=1) / np.sqrt(CHAINS)
        # A term that never moved may still move once in as many tries as it had.
        tries = CHAINS * steps * odds * ONE_FLIP
        return Shares(weight, np.hypot(spread, 1 / np.maximum(tries, 2)))

    def _run(self, odds: Floats, steps: int) -> Floats:
        """Move the chains. Returns the share of the steps in which each held each term."""
        picks = self._rng.choice(self._count, (steps, CHAINS, 2), p=odds).tolist()
        draws = self._rng.random((steps, CHAINS)).tolist()
        thresholds = np.log(self._rng.random((steps, CHAINS)))
        # A change counts for all the steps that are left, until another undoes it.
        held = np.zeros((CHAINS, self._count))
        for chain, terms in enumerate(self._states):
            held[chain, list(terms)] = steps
        for step in range(steps):
            choices = zip(self._states, picks[step], draws[step], strict=True)
            proposed, ratios = zip(*(_propose(*choice, odds) for choice in choices), strict=True)
            logs = self._weigh(list(proposed))
            accepted = logs - self._logs + np.log(ratios) > thresholds[step]
            for chain in np.flatnonzero(accepted).tolist():
                for term in proposed[chain] ^ self._states[chain]:
                    held[chain, term] += steps - step if term in proposed[chain] else step - steps
                self._states[chain] = proposed[chain]
                self._logs[chain] = logs[chain]
        return held / steps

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


def _propose(terms: Terms, picks: list[int], draw: float, odds: Floats) -> tuple[Terms, float]:
    """The next set, and Hastings' ratio. The uniform `draw` chooses the kind of move."""
    one, other = picks
    if draw < ONE_FLIP:
        return terms ^ {one}, 1.0
    if draw < ONE_FLIP + TWO_FLIPS:
        return terms ^ {one, other}, 1.0
    if one in terms or not terms:
        return terms, 1.0
    place = (draw - ONE_FLIP - TWO_FLIPS) / (1 - ONE_FLIP - TWO_FLIPS)  # uniform again
    leaving = sorted(terms)[int(place * len(terms)) % len(terms)]
    return terms ^ {leaving, one}, odds[leaving] / odds[one]
