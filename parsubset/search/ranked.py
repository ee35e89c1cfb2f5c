"""From incumbents and bounds to the rows of a table, each with what is proven of it."""

import heapq
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.search.goal import Goal
from parsubset.search.incumbents import (
    ABSENT,
    OBJECTIVE,
    SCORE,
    TIE,
    as_models,
    limits,
    models_in,
    sizes_of,
)


class RankedModels(NamedTuple):
    """One entry a model, in the table's order. The objective is in the solver's units."""

    models: Ints
    rank: Ints  # from 1, within the model's size
    objective: Floats
    proven: Bools
    lower_bound: Floats

    def take(self, rows: Ints) -> "RankedModels":
        return RankedModels(*(field[rows] for field in self))  # type: ignore[arg-type]


class Stats(NamedTuple):
    """What a search cost."""

    nodes: int
    tasks: int
    seconds: float
    finished: bool = True  # False if it was stopped with subtrees still open


def ranked(goal: Goal, incumbents: Floats, unexplored: Floats) -> RankedModels:
    """The table's rows, given for each size a lower bound on the models not yet seen."""
    factor, offset = goal.scores
    ceiling = incumbents[:, :1, SCORE] * goal.window.stretch + goal.window.shift
    scores = incumbents[:, :, SCORE]
    heap, place = np.nonzero((scores < np.inf) & (scores <= ceiling * (1 + TIE)))
    models = models_in(goal, incumbents[heap, place])
    if goal.space.circuits and goal.top > 1:
        rows, models = _with_equivalents(goal, models, heap, scores[heap, place])
        heap, place = heap[rows], place[rows]
    objective = incumbents[heap, place, OBJECTIVE]
    score = scores[heap, place]
    sizes = sizes_of(models)

    with np.errstate(invalid="ignore", over="ignore"):
        if goal.gap:  # what it left unexplored is no better than its share of the final limit
            conceded = limits(goal, incumbents) * goal.allowance * (1 - TIE)
            wanted = goal.sizes & (goal.allowance < 1)
            unexplored = np.where(wanted, np.minimum(unexplored, conceded), unexplored)
        rival = np.maximum(unexplored, goal.exact_level) * factor + offset
    rival = np.full(len(sizes), rival.min()) if goal.ranking else rival[sizes]

    # Exact fits of one size tie, and are the one case where any of the tied will do.
    exact = objective <= goal.exact_level
    proven = np.where(exact, score * (1 - TIE), score * (1 + TIE)) <= rival
    floor = np.maximum((rival - offset[sizes]) / factor[sizes], 0)
    floor[floor <= goal.exact_level] = 0
    # Tied rows show one objective, so that rounding never seems to put them out of order.
    differs = np.ones(len(sizes), bool)
    differs[1:] = (score[1:] != score[:-1]) | (sizes[1:] != sizes[:-1])
    differs[1:] |= abs(np.diff(objective)) > 2 * TIE * objective[1:] + goal.exact_level
    objective = objective[differs][np.cumsum(differs) - 1]
    lower_bound = np.where(proven, objective, np.minimum(floor, objective))
    return RankedModels(models, ranks_within(sizes), objective, proven, lower_bound)


def ranks_within(sizes: Ints) -> Ints:
    """Each row's place, from 1, among the rows of its size."""
    order, ranks = np.argsort(sizes, kind="stable"), np.empty(len(sizes), np.int64)
    ranks[order] = np.arange(1, len(order) + 1) - np.searchsorted(sizes[order], sizes[order])
    return ranks


def _with_equivalents(goal: Goal, models: Ints, heap: Ints, scores: Floats) -> tuple[Ints, Ints]:
    """Each heap's first models once circuits may exchange columns, and the row each came from."""
    rows: list[int] = []
    listed = []
    for number in np.unique(heap):
        # Tuples of columns compare as the heaps do: ties go to the earlier columns.
        queue = [
            (scores[row], tuple(models[row][models[row] != ABSENT].tolist()), row)
            for row in np.flatnonzero(heap == number).tolist()
        ]
        heapq.heapify(queue)
        seen, wanted = {columns for _, columns, _ in queue}, len(rows) + goal.top
        while queue and len(rows) < wanted:
            score, columns, row = heapq.heappop(queue)
            rows.append(row)
            listed.append(columns)
            held = set(columns)
            for circuit in goal.space.circuits:
                lacking = [place for place, column in enumerate(circuit) if column not in held]
                if len(lacking) == 1 and (place := lacking[0]):
                    later = tuple(sorted(held ^ {circuit[place], circuit[place - 1]}))
                    if later not in seen:
                        seen.add(later)
                        heapq.heappush(queue, (score, later, row))
    return np.array(rows, np.int64), as_models(listed, models.shape[1])
