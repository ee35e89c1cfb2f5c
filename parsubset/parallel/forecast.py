"""How long the rest of a search will take, by Knuth's (1975) random dives down the tree.

A dive takes several subtrees down side by side, as in Rubinstein's (2013) stochastic enumeration.
It sweeps a few nodes of each, and samples what they leave in proportion to the gauge. A subtree
counts for the inverse of its chance, so the total is unbiased however poor the gauge is, and each
dive improves the gauge. Nothing else that a dive finds is kept.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.parallel.gauge import Gauge, traits
from parsubset.parallel.planner import Planner
from parsubset.parallel.stop import POLL_SECONDS, Stop
from parsubset.parallel.tasks import advance
from parsubset.search.solver import Budget
from parsubset.search.subtrees import Subtrees

WIDTH, STEP_NODES, STEP_SECONDS = 12, 20, 0.05
# Until there is a gauge, each free column is taken to add this to the log of the nodes.
FIRST_SLOPE = 0.2
KEPT_DIVES, KEPT_LEVELS = 12, 150
# Dives take this share of the time for each core, up to a limit, and a little at once.
SHARE, MOST_SHARE, SLICE_SECONDS = 0.03, 0.2, 0.025
IDLE_SECONDS = 1.0  # a shorter search has none
MANY_CORES = 8  # fewer are kept busy without a gauge
# A forecast needs so many dives, whose mean has at most this relative standard error.
LEAST_DIVES, MOST_ERROR = 3, 0.4
# Rare dives carry much of the mean, so a few that agree are typically too low by this factor.
SHORTFALL = 1.5
MOST_LOG = 300.0  # no count of nodes overflows


class _Level(NamedTuple):
    """The subtrees at one step of a dive."""

    parents: Ints  # of each, among those swept at the last step
    gauged: Floats  # the nodes of each
    swept: Ints
    traits: Floats  # of those swept
    nodes: Ints


class Forecast:
    def __init__(self, planner: Planner, stop: Stop, watched: bool = False) -> None:
        self._planner, self._stop, self._watched = planner, stop, watched
        self._rng, self._spent, self._deadline = np.random.default_rng(0), 0.0, 0.0
        self._marks = deque([(stop.elapsed, planner.nodes)])
        self.forget()

    def forget(self) -> None:
        """Start afresh, for another tree."""
        # For each dive, the planner's nodes when it began, and its estimate of those left.
        self._dives: deque[tuple[int, float]] = deque(maxlen=KEPT_DIVES)
        self._lessons: deque[tuple[Floats, Floats]] = deque(maxlen=KEPT_LEVELS)
        self._steps, self._so_far = self._dive_for_ever(), 0.0

    def keep_up(self, cores: int) -> None:
        """Call this often. It dives for its share of the time, if anyone gains by that."""
        if (self._watched or cores >= MANY_CORES) and self._stop.elapsed > IDLE_SECONDS:
            owed = min(SHARE * cores, MOST_SHARE) * self._stop.elapsed - self._spent
            self.dive(min(owed, SLICE_SECONDS))

    def dive(self, seconds: float) -> None:
        """Go on for about so long."""
        started = self._stop.elapsed
        self._deadline = started + seconds + POLL_SECONDS
        while self._stop.elapsed < started + seconds and self._stop.seconds_left:
            next(self._steps)
        self._spent += self._stop.elapsed - started

    def nodes(self) -> float | None:
        """The nodes left, if enough dives agree and are not outdated."""
        began, found = np.reshape(self._dives, (-1, 2))[:0:-1].T  # the oldest may have had no gauge
        since = self._planner.nodes - began
        for count in range(len(found), LEAST_DIVES - 1, -1):
            left = (SHORTFALL * found - since)[:count]
            error = left.std(ddof=1) / count**0.5
            if since[count - 1] <= left.mean() and 0 < error <= MOST_ERROR * left.mean():
                return float(left.mean())
        return None

    def rough_nodes(self) -> float:
        """The nodes left by the median of the last dives, or by as much of the first as is done."""
        left = [found - (self._planner.nodes - began) for began, found in self._dives]
        return max(float(np.median(left[-LEAST_DIVES:] or self._so_far)), 0.0)

    def seconds(self, nodes: float) -> float:
        """For so many nodes, at the pace of about the later half of the search so far."""
        now, done, marks = self._stop.elapsed, self._planner.nodes, self._marks
        if now > 1.1 * marks[-1][0]:
            marks.append((now, done))
        while len(marks) > 1 and marks[1][0] < now / 2:
            marks.popleft()
        then, before = marks[0]
        return nodes * (now - then) / (done - before) if done > before else 0.0

    def _dive_for_ever(self) -> Iterator[None]:
        while True:
            began, levels = self._planner.nodes, list[_Level]()
            yield from self._dive(levels)
            self._dives.append((began, self._so_far))
            self._learn(levels)
            yield

    def _dive(self, levels: list[_Level]) -> Iterator[None]:
        planner, stop = self._planner, self._stop
        solver, left = planner.solver, planner.open_subtrees()
        weights, parents, self._so_far = np.ones(left.number), np.zeros(left.number, int), 0.0
        budget = Budget(
            STEP_SECONDS, STEP_NODES, lambda: stop.elapsed > self._deadline or not stop.seconds_left
        )
        while left.number:
            seen = traits(solver.goal, planner.incumbents, left)
            if planner.gauge:
                log_nodes = planner.gauge.log_nodes(seen)
            else:
                log_nodes = (FIRST_SLOPE * (seen[:, 0] - seen[:, 0].max())).clip(-MOST_LOG)
            gauged = np.exp(log_nodes)
            swept, chances = _sample(weights * gauged, np.argsort(gauged), self._rng)
            outcomes = []
            for place in swept:
                outcomes.append(advance(solver, planner.incumbents, left.take([place]), budget))
                yield
            nodes = np.array([outcome.nodes for outcome in outcomes])
            weights = (weights[swept] / chances).clip(max=np.exp(MOST_LOG))
            self._so_far += weights @ nodes
            levels.append(_Level(parents, gauged, swept, seen[swept], nodes))
            parts = [outcome.unfinished for outcome in outcomes]
            parents = np.repeat(np.arange(len(parts)), [part.number for part in parts])
            left, weights = Subtrees.join(parts), weights[parents]

    def _learn(self, levels: list[_Level]) -> None:
        """Add up each swept subtree from below. The others are gauged against their siblings."""
        parents, below = np.zeros(0, int), np.zeros(0)
        for level in reversed(levels):
            sizes = level.nodes + np.bincount(parents, below, len(level.swept))
            sizes = sizes.clip(1, np.exp(MOST_LOG))
            self._lessons.append((level.traits, np.log(sizes)))
            parents, below = level.parents, level.gauged / level.gauged[level.swept].sum()
            below *= sizes.sum()
            below[level.swept] = sizes
        if levels:
            self._planner.gauge = Gauge.fitted(
                *map(np.concatenate, zip(*self._lessons, strict=True))
            )


def _sample(masses: Floats, order: Ints, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """WIDTH places, evenly along the order, and their chances: in proportion to mass, up to 1."""
    chances = np.ones(len(masses))
    if len(masses) > WIDTH:
        ascending = np.sort(masses)
        # If the i greatest are certain, the rest share WIDTH - i draws. The right i gives the most.
        rest = ascending.cumsum()[::-1][:WIDTH]
        chances = np.minimum(masses * ((WIDTH - np.arange(WIDTH)) / rest).max(), 1)
    drawn = order[np.diff(np.floor(chances[order].cumsum() + rng.random()), prepend=0) > 0]
    return drawn, chances[drawn]
