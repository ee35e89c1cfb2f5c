"""`cluster_variables`: groups of correlated columns, for the grouped methods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsubset.data.table import Table
from parsubset.design.preparing import prepare
from parsubset.families.multinomial import Multinomial
from parsubset.options.declare import takes
from parsubset.options.selection import ClusterVariables
from parsubset.report.page import Page, Printed
from parsubset.solvers.paths.clustering import find_groups


@dataclass(frozen=True, eq=False, repr=False)
class Clusters(Printed):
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

    def _page(self) -> Page:
        table = {"variable": list(self.labels.index), "group": self.labels.tolist()}
        notes = [f"Stability: {self.stability.max():.3f}"] * (len(self.stability) > 0)
        return Page(f"{len(self.labels):,} variables in {len(self.groups):,} groups", table, notes)


@takes(ClusterVariables)
def cluster_variables(options: ClusterVariables) -> Clusters:
    """Cluster the columns by average linkage on 1 − |correlation|.

    The tree is cut at the number of groups, from 2 to p − 1, on which bootstrap samples agree
    with it best. A constant column stands alone, and so does each of fewer than three.

    Returns
    -------
    Clusters
        With the `groups`, each column's label, and the `stability` of each number of groups.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(50, 6))
    >>> cluster_variables(noise[:, [0, 1, 0, 1]] + noise[:, 2:] / 5).groups
    [['x0', 'x2'], ['x1', 'x3']]
    """
    x, y = options.X, None
    if not isinstance(x, str):
        x = Table(x)
        y = np.zeros(x.size)
    design = prepare(
        x,
        y,
        data=options.data,
        exclude=options.exclude,
        weights=options.weights,
        family=Multinomial(),  # it is not used, so any kind of cell will do
        own_coding=False,
    )
    labels, stability = find_groups(design, options.bootstraps, options.seed)
    counts = pd.RangeIndex(2, 2 + len(stability), name="groups")
    return Clusters(
        pd.Series(labels, design.encoding.names, name="group"),
        pd.Series(stability, counts, name="stability"),
    )
