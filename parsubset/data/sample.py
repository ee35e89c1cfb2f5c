"""The rows that are fitted."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.table import dense

BY_ROW = ("y", "kept", "weights", "trials", "offset", "strata", "groups", "clusters")


@dataclass(frozen=True, eq=False, repr=False)
class Sample:
    """Complete, finite rows of positive weight."""

    matrix: Any  # the predictors: dense or sparse, and perhaps in the user's own precision
    y: Floats  # as the family reads it
    kept: Ints  # the rows' positions among those given
    weights: Floats | None = None
    trials: Floats | None = None
    offset: Floats | None = None
    strata: Ints | None = None
    groups: Ints | None = None  # [row, factor]: the levels of a random intercept, or those absorbed
    clusters: Ints | None = None
    borrowed: bool = False  # whether the matrix is the caller's own, which may change
    held: Ints | None = None  # the predictors that the matrix has, if not all

    @property
    def n(self) -> int:
        return len(self.y)

    @cached_property
    def mass(self) -> Floats:
        """Each row's weight in the loss: that given, times any trials."""
        weights = np.ones(self.n) if self.weights is None else self.weights
        return weights if self.trials is None else weights * self.trials

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None or self.trials is not None

    @property
    def cluster_count(self) -> int:
        return self.n if self.clusters is None else len(np.unique(self.clusters))

    @property
    def offsets(self) -> Floats:
        """The offset, or zeros."""
        return np.zeros(self.n) if self.offset is None else self.offset

    @property
    def shifted_y(self) -> Floats:
        """The response of least squares, less any offset."""
        return self.y if self.offset is None else (self.y.T - self.offset).T

    @property
    def beside(self) -> dict[str, np.ndarray]:
        """Each column that is no predictor, by what messages call it."""
        y = self.y.reshape(self.n, -1).T
        parts = {"the weights": self.mass, "the offset": self.offsets, "the strata": self.strata}
        for column in () if self.groups is None else self.groups.T:
            parts[f"factor {len(parts) - 2} of the groups"] = column
        parts["the clusters"] = self.clusters
        names = [f"column {j + 1} of the response" for j in range(len(y))]
        response = dict(zip(names if len(y) > 1 else ["the response"], y, strict=True))
        return response | {name: part for name, part in parts.items() if part is not None}

    def columns(self, columns: Ints | slice, rows: Ints | slice = slice(None)) -> Floats:
        """Some of the predictors, dense and in double precision."""
        if self.held is not None:
            assert not isinstance(columns, slice)
            columns = np.searchsorted(self.held, columns)
        if isinstance(rows, slice) or isinstance(columns, slice):
            return dense(self.matrix[:, columns][rows])
        if len(rows) * self.matrix.shape[1] < self.n * len(columns):  # the smaller copy first
            return dense(self.matrix[rows][:, columns])
        return dense(self.matrix[:, columns][rows])

    def take(self, rows: Ints, predictors: bool = True) -> "Sample":
        """These rows, which may repeat."""
        parts = {name: getattr(self, name) for name in BY_ROW}
        taken = {name: part[rows] for name, part in parts.items() if part is not None}
        matrix = self.matrix[rows] if predictors else np.empty((len(rows), 0))
        return replace(self, matrix=matrix, borrowed=False, **taken)


def moments_of(x: Floats) -> Floats:
    """The columns' means, and below them their standard deviations."""
    peaks = abs(x).max(axis=0) + np.finfo(float).tiny  # so that no square overflows
    x = x / peaks
    return peaks * np.array([x.mean(axis=0), x.std(axis=0, ddof=int(len(x) > 1))])
