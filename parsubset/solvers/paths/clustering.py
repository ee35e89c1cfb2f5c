"""Groups of correlated variables, as many as are stable under the bootstrap (Xu and Luo, 2021)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design, prepare
from parsubset.data.rank import RAW_ROUNDING
from parsubset.errors import InputError
from parsubset.report.tables import Report
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.scaling import row_weights

MOST_VARIABLES = 10_000  # every pair has a distance: about 2 GB at this limit
BOOTSTRAPS = 50
TIE = 1e-12  # between two means of the same indices, summed in different orders


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Report):
    """What `cluster_variables` found.

    Attributes
    ----------
    labels : Series
        Each column's group, counted from 0. It can be passed on as `groups`.
    stability : Series
        For each number of groups, the mean adjusted Rand index of the bootstrap samples.
    """

    labels: pd.Series
    stability: pd.Series

    @property
    def groups(self) -> list[list[str]]:
        """The columns of each group."""
        return [list(members.index) for _, members in self.labels.groupby(self.labels)]

    def heading(self) -> str:
        return f"{len(self.labels):,} variables in {len(self.groups):,} groups"

    def shown(self) -> pd.DataFrame:
        return pd.DataFrame({"variable": self.labels.index, "group": self.labels.to_numpy()})

    def notes(self) -> list[str]:
        return [f"Stability: {self.stability.max():.3f}"] * (len(self.stability) > 0)


def cluster_variables(
    X: Any,
    *,
    data: Any = None,
    bootstraps: int = BOOTSTRAPS,
    seed: int = 0,
    exclude: Any = None,
    weights: Any = None,
) -> Clusters:
    """Cluster the columns by average linkage on 1 − |correlation|.

    The tree is cut at the number of groups, from 2 to p − 1, on which bootstrap samples agree
    with it best. A constant column stands alone, and so does each of fewer than three.

    Parameters
    ----------
    X, data, exclude, weights
        As for `best_subsets`. A formula's response is not clustered.
    bootstraps, seed : int
        The number of samples, and the seed that draws them.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(50, 6))
    >>> cluster_variables(noise[:, [0, 1, 0, 1]] + noise[:, 2:] / 5).groups
    [['x0', 'x2'], ['x1', 'x3']]
    """
    unused = None if isinstance(X, str) else np.zeros(inputs.row_count(X))
    design = prepare(X, unused, data=data, exclude=exclude, weights=weights)
    labels, stability = find_groups(design, inputs.count("bootstraps", bootstraps, 1), seed)
    counts = pd.RangeIndex(2, 2 + len(stability), name="groups")
    return Clusters(
        pd.Series(labels, design.encoding.names, name="group"),
        pd.Series(stability, counts, name="stability"),
    )


def find_groups(design: Design, bootstraps: int, seed: int) -> tuple[Ints, Floats]:
    """Each column's group, and the stability of 2 to p − 1 groups of the p columns that vary."""
    # A constant column stays out: cutting it off from all the rest would be perfectly stable.
    varying = np.ptp(design.x, axis=0) > RAW_ROUNDING * np.abs(design.x[0])
    x, weights, labels = design.x[:, varying], row_weights(design), -np.arange(len(varying))
    (n, p), random = x.shape, np.random.default_rng(inputs.count("seed", seed, 0))
    if p > MOST_VARIABLES:
        raise InputError(f"clustering takes at most {MOST_VARIABLES:,} columns, not {p:,}")
    if p < 3:
        return -labels, np.zeros(0)
    tree = _tree(x, weights)
    joined = hierarchy.cophenet(tree).astype(int)
    stability = np.zeros(p - 2)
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
    a, b, both = (
        np.bincount(joins).cumsum()[1:-1].astype(float)
        for joins in (one, other, np.maximum(one, other))
    )
    chance = a * b / len(one)
    return (both - chance) / ((a + b) / 2 - chance)
