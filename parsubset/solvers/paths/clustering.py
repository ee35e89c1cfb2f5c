"""Groups of correlated variables, as many as are stable under the bootstrap (Xu and Luo, 2021)."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import RAW_ROUNDING
from parsubset.design.design import Design
from parsubset.errors import InputError

MOST_VARIABLES = 10_000  # every pair has a distance: about 2 GB at this limit
TIE = 1e-12  # between two means of the same indices, summed in different orders


def find_groups(design: Design, bootstraps: int, seed: int) -> tuple[Ints, Floats]:
    """Each column's group, and the stability of 2 to p − 1 groups of the p columns that vary."""
    # A constant column stays out: cutting it off from all the rest would be perfectly stable.
    varying = np.ptp(design.x, axis=0) > RAW_ROUNDING * np.abs(design.x[0])
    x, weights = design.x[:, varying], design.sample.mass
    n, p = x.shape
    labels = -np.arange(len(varying))
    if p > MOST_VARIABLES:
        raise InputError(f"clustering takes at most {MOST_VARIABLES:,} columns, not {p:,}")
    if p < 3:
        return -labels, np.zeros(0)
    tree = _tree(x, weights)
    joined = hierarchy.cophenet(tree).astype(int)
    stability = np.zeros(p - 2)
    random = np.random.default_rng(seed)
    for _ in range(bootstraps):
        rows = random.integers(n, size=n)
        other = hierarchy.cophenet(_tree(x[rows], weights[rows])).astype(int)
        stability += rand_indices(joined, other)[::-1] / bootstraps
    groups = 2 + int(np.argmax(stability >= stability.max() - TIE))
    labels[varying] = hierarchy.fcluster(tree, p - groups, "distance")
    return pd.factorize(labels)[0], stability


def _tree(x: Floats, weights: Floats) -> Floats:
    """The linkage, with each merge's number from 1 for its height, so that no cut has ties."""
    x = x - x[0]
    x = (x - weights @ x / weights.sum()) * np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(x, axis=0)
    x /= np.where(lengths > 0, lengths, 1)
    distances = np.maximum(1 - np.abs(squareform(x.T @ x, checks=False)), 0)
    tree = hierarchy.linkage(distances, "average")
    tree[:, 2] = np.arange(1, len(tree) + 1)
    return tree


def rand_indices(one: Ints, other: Ints) -> Floats:
    """The adjusted Rand index of two trees after 1, 2, ..., p − 2 merges.

    Each argument has, for every pair of columns, the merge that joins it. The index counts the
    pairs that are together in each tree and in both, so one pass gives it at every cut.
    """

    def together(joins: Ints) -> Floats:
        return np.bincount(joins).cumsum()[1:-1].astype(float)

    a, b, both = together(one), together(other), together(np.maximum(one, other))
    chance = a * b / len(one)
    return (both - chance) / ((a + b) / 2 - chance)
