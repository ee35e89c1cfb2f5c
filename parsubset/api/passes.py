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

FINEST = 1e-10  # so little weight changes no digit that rounding leaves
DEEPEST = 400.0  # no threshold's logarithm is further below the total's
AIM = 0.85  # of the tolerance
# In nodes: the most growth from a pass to the next, and the best from the last but one to the last.
MOST_GROWTH, LAST_GROWTH = math.log(30), math.log(15)
NEARLY_WHOLE = math.log(2)  # a pass that is within this of the whole tree cannot go much too far
QUICK_NODES = 2**17
NODE_BITS = 9  # a node takes as long as weighing the subsets of so many columns
# For each unit of the threshold's logarithm: the usual rise in that of the nodes, and fall in that
# of the weight set aside; and the least that are believed.
USUAL_GROWTH, USUAL_FALL, LEAST_GROWTH, LEAST_FALL = 0.45, 0.55, 0.25, 0.3
# As the nodes near the whole tree's, these change with the logarithm of the room that is left.
GROWTH_BY_ROOM, LAST_FALL, FALL_BY_ROOM = 0.17, 0.9, 0.08
STEP, LEAST_STEPS = 0.1, 5  # of a forecast


class Pass(NamedTuple):
    """All are logarithms."""

    threshold: float
    nodes: float
    aside: float  # the weight


class Passes:
    """Call it to give a finished planner its next pass, if one is needed. It says if it did."""

    def __init__(self, planner: Planner, tolerance: float, most_nodes: float = math.inf) -> None:
        self._planner, self._tolerance, self._most_nodes = planner, tolerance, most_nodes
        self._last: Pass | None = None
        self._first_node = 0
        k, first = planner.solver.goal.k, -objectives_in(planner.incumbents)[0] - 1
        if 2.0**self._free <= QUICK_NODES:
            enough = math.log(max(tolerance, FINEST) / 2) - max(self._whole, 0)
            first = min(first, self._least_total + enough - DEEPEST * (k <= FEW_COLUMNS))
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
        total = max(sums[tally.FOUND, -1], self._least_total)
        now = Pass(sums[tally.THRESHOLD, -1], nodes, odds + total)
        if odds <= math.log(FINEST) or now.threshold < self._least_total - DEEPEST:
            return False
        ahead = self._forecast(now, total + math.log(AIM * max(self._tolerance, FINEST)))
        most, last = math.log(max(self._most_nodes - planner.nodes, 1)) - 0.1, ahead[-1].nodes
        if last > most or nodes + MOST_GROWTH < last < self._whole - NEARLY_WHOLE:
            if (most := min(last, most)) > nodes + MOST_GROWTH:
                most = min(most - LAST_GROWTH, nodes + MOST_GROWTH)
            ahead = [one for one in ahead if one.nodes <= most]
            if len(ahead) < LEAST_STEPS:
                return False
        self._last, self._first_node = now, planner.nodes
        self._open(ahead[-1].threshold, sums)
        return True

    def _forecast(self, now: Pass, aim: float) -> list[Pass]:
        """Ever deeper passes, until one would set as little aside as the aim."""
        growth, fall, ahead = USUAL_GROWTH, USUAL_FALL, [now]
        if self._last and (step := self._last.threshold - now.threshold) > 0:
            growth = min(max((now.nodes - self._last.nodes) / step, LEAST_GROWTH), 1.0)
            fall = min(max((self._last.aside - now.aside) / step, LEAST_FALL), 1.0)
        deepest = self._least_total - DEEPEST - 1
        while len(ahead) < LEAST_STEPS or (now.aside > aim and now.threshold > deepest):
            room = max(self._whole - now.nodes, 0)
            now = Pass(
                now.threshold - STEP,
                now.nodes + STEP * min(growth, GROWTH_BY_ROOM * room),
                now.aside - STEP * max(fall, LAST_FALL - FALL_BY_ROOM * room),
            )
            ahead.append(now)
        return ahead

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
    def _whole(self) -> float:
        """The logarithm of the nodes of a pass that sets nothing aside."""
        return math.log(2) * (self._free - NODE_BITS)
