"""The slow, obvious twin of the search: every subset by QR."""

from itertools import combinations

import numpy as np


def fit(x, y, intercept=True, weights=None):
    """The RSS of y on all columns of x, or None if they are singular."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    table = np.column_stack([x, y]).astype(float)
    raw = np.linalg.norm(table * np.sqrt(weights)[:, None], axis=0)[:-1]
    for _ in range(2 * intercept):
        table -= np.average(table, axis=0, weights=weights)
    table *= np.sqrt(weights)[:, None]
    lengths = np.linalg.norm(table[:, :-1], axis=0)
    padded = np.vstack([table, np.zeros((table.shape[1], table.shape[1]))])
    if (lengths <= 1e-14 * raw).any():
        return None
    if np.linalg.svd(padded[:, :-1] / lengths, compute_uv=False).min(initial=1) <= 1e-11:
        return None
    return np.linalg.qr(padded, mode="r")[-1, -1] ** 2


def best_subsets(x, y, top=1, intercept=True, weights=None, allowed=lambda columns: True):
    """{size: [(rss, columns), ...]} for the `top` best subsets of full rank that are allowed."""
    x, best = np.asarray(x, float), {}
    for size in range(x.shape[1] + 1):
        subsets = filter(allowed, combinations(range(x.shape[1]), size))
        fits = [(fit(x[:, list(s)], y, intercept, weights), s) for s in subsets]
        if found := sorted((rss, s) for rss, s in fits if rss is not None)[:top]:
            best[size] = found
    return best
