"""Seeded random problems, with the faults that real data has."""

import numpy as np
from hypothesis import strategies as st


def repeat(rng, x, y, i, j, k):
    x[:, i] = x[:, j] * rng.choice([1, -1, 2.5])


def constant(rng, x, y, i, j, k):
    x[:, i] = rng.choice([0, 0.1])


def add_up(rng, x, y, i, j, k):
    x[:, i] = x[:, j] / x[:, j].max(initial=1) + x[:, k] / x[:, k].max(initial=1)


def all_dummies(rng, x, y, i, j, k):
    x[:, [i, j, k]] = np.eye(3)[rng.integers(3, size=len(x))]
    y += 2 * x[:, i]


def twin(rng, x, y, i, j, k):
    gap = rng.standard_normal(len(x))
    x[:, j] = rng.standard_normal(len(x))
    x[:, i] = x[:, j] + 10.0 ** rng.integers(-7, -2) * gap
    y += rng.choice([0, 2]) * gap


def powers(rng, x, y, i, j, k):
    year = rng.uniform(-1, 1, len(x))
    x[:, [i, j, k]] = (30 + year[:, None]) ** [1, 2, 3]
    y += np.sin(3 * year)


def rescale(rng, x, y, i, j, k):
    x[:, i] *= 2.0 ** rng.integers(-40, 40)


def exact_fit(rng, x, y, i, j, k):
    x[:, [i, j]] = rng.standard_normal((len(x), 2))
    y[:] = x[:, i] - 2 * x[:, j] + rng.choice([0, 1e-7]) * rng.standard_normal(len(x))


FAULTS = [repeat, constant, add_up, all_dummies, twin, powers, rescale, exact_fit]


def make(seed, n, k, faults=()):
    """Correlated predictors and a response, with each fault applied to some columns."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, k))
    x += rng.uniform(0, 2) * rng.standard_normal((n, 2)) @ rng.standard_normal((2, k))
    y = x @ (rng.standard_normal(k) * (rng.random(k) < 0.5)) + rng.standard_normal(n)
    for fault in faults:
        fault(rng, x, y, *rng.choice(k, 3, replace=False))
    return x, y


def problems(least_k=3, most_k=10):
    return st.builds(
        make,
        seed=st.integers(0, 2**32),
        n=st.sampled_from([6, 9, 12, 25, 80]),
        k=st.integers(least_k, most_k),
        faults=st.lists(st.sampled_from(FAULTS), max_size=3),
    )
