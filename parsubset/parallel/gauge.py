"""How many nodes a subtree has: a regression on its status and bounds, learnt from dives."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from parsubset.arrays import Floats
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal
from parsubset.search.subtrees import FREE, IN, Subtrees

# Of the powers from 0.01 to 1, this ranks subtrees well on all the benchmarks' families.
ROOM_POWER = 0.25
RIDGE = 0.5


class _OpenSizes(NamedTuple):
    """An entry for each open size of each subtree. Most sizes are closed."""

    places: tuple[np.ndarray, np.ndarray]  # subtree and size
    adds: np.ndarray  # the free columns that enter,
    drops: np.ndarray  # and those that do not
    log_subsets: Floats
    room: Floats  # how far the bound is below the limit, as a share

    @classmethod
    def of(cls, goal: Goal, incumbents: Floats, subtrees: Subtrees) -> "_OpenSizes":
        status, bounds, _ = subtrees
        limits = heaps.limits(goal, incumbents)
        rows, sizes = np.divmod(np.flatnonzero(bounds < limits), bounds.shape[1])
        free = (status == FREE).sum(axis=1)[rows]
        adds = (sizes - (status == IN).sum(axis=1)[rows]).clip(0, free)
        log_subsets = gammaln(free + 1) - gammaln(adds + 1) - gammaln(free - adds + 1)
        with np.errstate(all="ignore"):
            room = np.fmax(1 - bounds[rows, sizes] / abs(limits[sizes]), 0)
        return cls((rows, sizes), adds, free - adds, log_subsets, room)


def difficulty(goal: Goal, incumbents: Floats, subtrees: Subtrees) -> Floats:
    """[subtree, size]: a guess at the log of the nodes, never higher for a part than the whole.

    A size weighs more the more subsets it has, and the further its bound is below its limit.
    """
    sizes, guess = _OpenSizes.of(goal, incumbents, subtrees), np.zeros(subtrees.bounds.shape)
    guess[sizes.places] = sizes.log_subsets * sizes.room**ROOM_POWER
    return guess


def traits(goal: Goal, incumbents: Floats, subtrees: Subtrees) -> Floats:
    """[subtree, trait]: the free columns first, and then mostly the greatest over its sizes."""
    (rows, _), adds, drops, log_subsets, room = _OpenSizes.of(goal, incumbents, subtrees)
    by_size = [log_subsets * room**power for power in (ROOM_POWER, 0, 2 * ROOM_POWER)]
    by_size += [adds, drops, np.minimum(adds, drops), room**0.5]
    greatest = np.zeros((len(by_size), subtrees.number))
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    greatest[:, rows[firsts]] = np.maximum.reduceat(by_size, firsts, axis=1)
    open_sizes = np.bincount(rows, minlength=subtrees.number)
    return np.column_stack([(subtrees.status == FREE).sum(axis=1), np.log1p(open_sizes), *greatest])


class Gauge(NamedTuple):
    """The log of a subtree's nodes, as a linear function of its traits."""

    slopes: Floats
    intercept: float
    most: float  # it does not extrapolate beyond this

    @classmethod
    def fitted(cls, seen: Floats, log_nodes: Floats) -> "Gauge":
        mean, spread = seen.mean(axis=0), seen.std(axis=0) + 1e-9
        scaled = (seen - mean) / spread
        gram = scaled.T @ scaled + RIDGE * np.eye(len(mean))
        slopes = np.linalg.solve(gram, scaled.T @ log_nodes) / spread
        return cls(slopes, log_nodes.mean() - mean @ slopes, log_nodes.max() + 1)

    def log_nodes(self, seen: Floats) -> Floats:
        return (seen @ self.slopes + self.intercept).clip(0, self.most)
