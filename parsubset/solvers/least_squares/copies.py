"""Columns that repeat others, up to scale and shift.

Each one would double the ties that a search must tell apart. So only the first of its kind is
searched, and the subsets that hold a copy in its place are listed afterwards.
"""

import heapq
from itertools import pairwise

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.search.constraints import Constraints

# Copies are this much nearer than the rank rule asks, so that exchanging them changes no fit.
COPY_SHARE = 1e-3


def find(r: Floats, tolerance: Floats, constraints: Constraints) -> dict[int, int]:
    """For each unconstrained column that a later one repeats, the first that does."""
    linked = constraints.needs | constraints.conflicts
    alone = (
        (linked.sum(axis=0) == 1) & (linked.sum(axis=1) == 1) & ~constraints.conflicts.diagonal()
    )
    columns = np.flatnonzero(alone & ~constraints.forced & r[:, :-1].any(axis=0))
    # Copies have the same projection on any direction, so sorting by one brings them together.
    projection = np.sin(np.arange(1.0, len(r) + 1) ** 2) @ r[:, columns]
    order = np.argsort(abs(projection))
    apart = np.diff(abs(projection[order])) > len(r) * COPY_SHARE * tolerance.max()
    next_copy: dict[int, int] = {}
    for near in np.split(columns[order], np.flatnonzero(apart) + 1):
        near = np.sort(near)
        while len(near) > 1:
            block = r[:, near] * np.sign(r[:, near[0]] @ r[:, near])
            distance = np.linalg.norm(block - block[:, :1], axis=0)
            same = distance <= COPY_SHARE * np.maximum(tolerance[near], tolerance[near[0]])
            next_copy.update(pairwise(near[same].tolist()))
            near = near[~same]
    return next_copy


def expand(
    members: Bools, heap: Ints, scores: Floats, next_copy: dict[int, int], top: int
) -> tuple[Ints, Bools]:
    """The `top` first subsets of each heap once copies may stand in, and the row each came from."""
    rows: list[int] = []
    expanded = []
    for number in np.unique(heap):
        # Lists of columns compare as the heaps do: ties go to the earlier columns.
        queue = [
            (scores[row], tuple(np.flatnonzero(members[row]).tolist()), row)
            for row in np.flatnonzero(heap == number).tolist()
        ]
        heapq.heapify(queue)
        seen, wanted = set(), len(rows) + top
        while queue and len(rows) < wanted:
            score, columns, row = heapq.heappop(queue)
            rows.append(row)
            expanded.append(columns)
            for column in next_copy.keys() & columns:
                later = tuple(sorted({*columns, next_copy[column]} - {column}))
                if later not in seen:
                    seen.add(later)
                    heapq.heappush(queue, (score, later, row))
    members = np.zeros((len(rows), members.shape[1]), bool)
    for row, columns in enumerate(expanded):
        members[row, list(columns)] = True
    return np.array(rows, np.int64), members
