"""Every subset of up to about 24 predictors, compiled. It has no bound and no shortcut."""

import numpy as np
from numba import njit


@njit
def _enumerate(tables, values, masks):
    """Depth first. `tables[d]` holds the cross-products beside the d columns on the path."""
    k = tables.shape[1] - 1
    path, depth, column, mask = np.zeros(k + 1, np.int64), 0, 0, 0
    while depth or column < k:
        if column == k:
            depth -= 1
            mask, column = mask - (1 << path[depth]), path[depth] + 1
            continue
        for i in range(column + 1, k + 1):
            ratio = tables[depth, column, i] / tables[depth, column, column]
            for j in range(i, k + 1):
                tables[depth + 1, i, j] = tables[depth, i, j] - ratio * tables[depth, column, j]
        path[depth], mask = column, mask + (1 << column)
        depth, column = depth + 1, column + 1
        worst = values[depth].argmax()
        if tables[depth, k, k] < values[depth, worst]:
            values[depth, worst], masks[depth, worst] = tables[depth, k, k], mask


def best_subsets(x, y, top):
    """The columns of the `top` best subsets of each size from 1. X must be well conditioned."""
    table, k = np.column_stack([x, y]), x.shape[1]
    tables = np.tile(np.corrcoef(table.T), (k + 2, 1, 1))
    values, masks = np.full((k + 1, top), np.inf), np.zeros((k + 1, top), np.int64)
    _enumerate(tables, values, masks)
    order = values.argsort(axis=1)
    found = np.take_along_axis(masks, order, 1)[np.take_along_axis(values, order, 1) < np.inf]
    return [tuple(j for j in range(k) if mask >> j & 1) for mask in found.tolist()]
