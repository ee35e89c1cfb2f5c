"""Sweep the tree again and again, setting less aside each time, until the bounds are narrow."""

import math
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.parallel.planner import Planner
from parsubset.search.incumbents import objectives_in
from parsubset.solvers.averaging import tally
from parsubset.solvers.averaging.solver import CURRENT, FINISHED
from parsubset.solvers.averaging.state import FEW_COLUMNS
LEAF = 10

FINEST = 1e-10  # so little weight changes no digit that rounding leaves
DEEPEST = 400.0  # no threshold's logarithm is further below the total's
AIM = 0.9  # of the tolerance
MOST_GROWTH = 10.0  # in nodes, from a pass to the next
NEARLY_WHOLE = 40.0  # if the whole tree is only so many times a pass, the next is the last
QUICK_NODES = 2**17
# For each unit of the threshold's logarithm: the usual rise in that of the nodes, and fall in that
# of the weight set aside; and the least that are believed.
USUAL_SLOPE, LEAST_GROWTH, LEAST_FALL = 0.5, 0.25, 0.3


class Pass(NamedTuple):
    """All are logarithms."""

    threshold: float
    nodes: float
    odds: float  # of the weight set aside


class Passes:
    """Call it to give a finished planner its next pass, if one is needed. It says if it did."""

    def __init__(self, planner: Planner, tolerance: float, most_nodes: float = math.inf) -> None:
        self._planner, self._tolerance, self._most_nodes = planner, tolerance, most_nodes
        self._last: Pass | None = None
        self._first_node = 0
        k, first = planner.solver.goal.k, -objectives_in(planner.incumbents)[0] - 1
        if 2.0**self._free <= QUICK_NODES:
            first = min(first, self._surely_enough - DEEPEST * (k <= FEW_COLUMNS))
        self._open(first, tally.nothing(k))

    @property
    def latest(self) -> Floats:
        """The tally of the last pass that was finished."""
        return np.asarray(self._planner.sums)[CURRENT if self._planner.finished else FINISHED]

    def __call__(self) -> bool:
        planner, sums = self._planner, self.latest
        if not planner.finished or tally.Shares.of(sums).width <= self._tolerance:
            return False
        nodes = math.log(max(planner.nodes - self._first_node, 1))
        odds = tally.log_odds_aside(sums, self._least_total)
        now, growth, fall = Pass(sums[tally.THRESHOLD, -1], nodes, odds), USUAL_SLOPE, USUAL_SLOPE
        if odds <= math.log(FINEST) or now.threshold < self._least_total - DEEPEST:
            return False
        if self._last and (step := self._last.threshold - now.threshold) > 0:
            growth = max((nodes - self._last.nodes) / step, LEAST_GROWTH)
            fall = min(max((self._last.odds - odds) / step, LEAST_FALL), 1.0)
        step = max(odds - math.log(AIM * max(self._tolerance, FINEST)), 0.2) / fall
        if now.threshold > self._surely_enough + 1:
            step = min(step, now.threshold - self._surely_enough)
        left, whole = math.log(max(self._most_nodes - planner.nodes, 1)), self._free - LEAF + 1
        whole_tree = math.log(2) * whole
        if whole_tree > min(left, max(nodes + math.log(NEARLY_WHOLE), math.log(QUICK_NODES))):
            step /= math.ceil(step * growth / math.log(MOST_GROWTH))
            if step > (affordable := (left - nodes) / growth - 0.3) and (step := affordable) < 1:
                return False
        self._last, self._first_node = now, planner.nodes
        self._open(now.threshold - step, sums)
        return True

    def _open(self, threshold: float, finished: Floats) -> None:
        planner, sums = self._planner, np.array([tally.nothing(len(finished.T) - 1), finished])
        sums[CURRENT, tally.THRESHOLD, -1] = threshold
        root = planner.solver.root().in_cell((-threshold, -threshold))
        planner.sums, planner.waiting = sums, root

    @property
    def _free(self) -> int:
        space = self._planner.solver.goal.space
        return min(int(space.live.sum()) - space.forced, 1000)

    @property
    def _least_total(self) -> float:
        return float(np.logaddexp.reduce(-objectives_in(self._planner.incumbents)))

    @property
    def _surely_enough(self) -> float:
        """A threshold at which even every leaf could be set aside."""
        leaves = math.log(2) * max(self._free - LEAF, 0)
        return self._least_total + math.log(max(self._tolerance, FINEST) / 2) - leaves
