"""The one check of whether data is the same, for checkpoints and for rows that are given again.

Every cell is added up with its sign under three weights for its row: 1, one that comes from the
response, and one that comes from all the predictors. So the sums show which cells share a row. They
do not depend on the rows' order, those of blocks add up, and they allow for rounding.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.sample import Sample

SAME_SUMS = 1e-11  # as a share of the sizes of their terms
BLOCK_CELLS = 2**22
PLAIN, BY_RESPONSE, BY_PREDICTORS = range(3)


def fingerprint(sample: Sample, sizes: bool = True) -> Floats:
    """[weight, column] for the predictors and then `sample.beside`; below, their terms' sizes."""
    beside = np.column_stack(list(sample.beside.values()))
    by_predictors = sum(block @ _mixing(first, block) for first, block in _blocks(sample.matrix))
    mixed = np.arcsinh([beside @ _mixing(0, beside), by_predictors])
    weights = np.vstack([np.ones(sample.n), mixed])
    parts = []
    for _, block in (*_blocks(sample.matrix), (0, beside)):
        block = block.astype(float, copy=False)
        parts.append(np.vstack([weights @ block, *([abs(weights) @ abs(block)] if sizes else [])]))
    return np.hstack(parts)


def difference(
    known: Floats, found: Floats, predictors: Sequence[str], beside: Sequence[str]
) -> str:
    """What differs, if anything. `found` has the sizes."""
    if known.shape[1] != found.shape[1]:
        return "the weights, the offset, the strata or the clusters"
    k = len(predictors)
    excess = abs(known[:3] - found[:3]) / (SAME_SUMS * found[3:] + np.finfo(float).tiny)
    differs = ~(excess <= 1)
    if not differs.any():
        return ""
    if differs[PLAIN].any():
        place = differs[PLAIN].argmax()
    elif not differs[BY_PREDICTORS, :k].any():
        place = k + excess[BY_PREDICTORS, k:].argmax()
    elif differs[BY_RESPONSE].any():
        place = excess[BY_RESPONSE].argmax()
    else:
        return "which values of the predictors share a row"
    return f"column {predictors[place]!r}" if place < k else beside[place - k]


def are_alike(one: Floats, other: Floats) -> bool:
    """Of two that may both lack their sizes, for which the greatest sums then stand."""
    slack = SAME_SUMS**0.5 * abs(one[:3]).max(axis=0) + SAME_SUMS * abs(one[:3]).max()
    return one.shape[1] == other.shape[1] and bool((abs(one[:3] - other[:3]) <= slack).all())


def _blocks(matrix: Any) -> Iterator[tuple[int, Any]]:
    """Runs of columns, so that no large copy is made."""
    step = max(BLOCK_CELLS * matrix.shape[1] // max(matrix.size, 1), 1)
    for first in range(0, matrix.shape[1], step):
        yield first, matrix[:, first : first + step]


def _mixing(first: int, block: Any) -> Floats:
    return np.sin(np.arange(first + 1.0, first + block.shape[1] + 1))
