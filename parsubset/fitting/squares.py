"""Least squares from the triangle R, which needs no second pass over the rows."""

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints
from parsubset.data.grouping import Grouping
from parsubset.data.reduce import Reduction
from parsubset.fitting.estimate import Estimate


def by_qr(reduction: Reduction, columns: Ints, ridge: float) -> Estimate:
    size, table = len(columns), reduction.r[:, np.append(columns, -1)]
    triangle = penalised(table, ridge / reduction.n / reduction.shares[columns] if ridge else None)
    inverse, slopes = np.empty((0, 0)), np.empty(0)
    if size:
        inverse = lapack.dtrtri(triangle[:size, :size])[0]
        slopes = lapack.dtrtrs(triangle[:size, :size], triangle[:size, size])[0]
    loss, df = float(triangle[size:, size] @ triangle[size:, size]), float(size)
    if ridge:  # the covariance of a shrunken fit is a sandwich
        half = inverse.T @ penalised(table, None)[:size, :size].T
        inverse, df = inverse @ half, float((half**2).sum())
        loss = float(((table[:, size] - table[:, :size] @ slopes) ** 2).sum())
    root, scales = np.zeros((size + 1, inverse.shape[1] + 1)), reduction.scales
    root[0, 0] = reduction.intercept * reduction.total_weight**-0.5
    root[1:, 1:] = inverse / scales[columns, None]
    return Estimate(
        columns=columns,
        centre=reduction.means[columns],
        spread=reduction.spreads(columns),
        levels=reduction.means[-1:],
        slopes=(slopes / scales[columns] * scales[-1])[:, None],
        root=root,
        loss=loss,
        df=df,
        pearson=loss,
        infinite=np.zeros(size + 1, bool),
    )


def with_effects(estimate: Estimate, grouping: Grouping, shares: Floats | float = 1.0) -> Estimate:
    """The grouping has the estimate's columns. A level's effect is this share of its residual."""
    first, *others = effects_of(estimate.slopes, estimate.levels[0], grouping)
    return estimate._replace(effects=(shares * first, *others))


def effects_of(slopes: Floats, level: float, grouping: Grouping) -> list[Floats]:
    """For each factor, its levels' mean residuals."""
    first, *others = (part @ np.append(-slopes, 1) for part in grouping.effects)
    return [first - (level - grouping.within.origin[-1]), *others]


def penalised(table: Floats, penalties: Floats | None) -> Floats:
    """R of a table, with a further row for each of its first columns' penalties."""
    if penalties is not None:
        rows = np.eye(len(penalties), table.shape[1]) * np.sqrt(penalties)[:, None]
        table = np.vstack([table, rows])
    return np.triu(lapack.dgeqrf(table)[0][: table.shape[1]])
