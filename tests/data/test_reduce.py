from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsubset.data import reduce
from parsubset.errors import InputError


def in_blocks(x, y, weights, intercept, cuts):
    parts = [
        reduce.triangulate(x[rows], y[rows], None if weights is None else weights[rows], intercept)
        for rows in np.split(np.arange(len(y)), cuts)
    ]
    while len(parts) > 1:
        parts = [*parts[2:], reduce.merge(*parts[:2])]
    return reduce.standardise(parts[0], intercept)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 999), st.integers(2, 90), st.integers(1, 45), st.booleans(), st.booleans())
def test_any_cut_into_blocks_gives_the_weighted_cross_products(seed, n, k, intercept, weighted):
    random = np.random.default_rng(seed)
    table = random.normal(5, 1, (n, k + 1))
    table[:, 0] = table[:, k - 1]  # a repeated column, in front, so that R has a zero pivot
    weights = random.uniform(0.1, 9, n) if weighted else None
    cuts = np.unique(random.integers(1, n, seed % 6))
    found = in_blocks(table[:, :k], table[:, k], weights, intercept, cuts)

    w = np.ones(n) if weights is None else weights
    means = np.average(table, axis=0, weights=w) * intercept
    r = found.r * found.scales
    assert r.shape == (min(n, k + 1), k + 1)
    assert not np.tril(r, -1).any()
    np.testing.assert_allclose(r.T @ r, (table - means).T * w @ (table - means), atol=1e-9)
    np.testing.assert_allclose(found.means, means)
    expected = (n, w.sum(), np.log(w).sum())
    assert (found.n, found.total_weight, found.log_weights) == pytest.approx(expected)


def test_huge_means_lose_no_digits_between_blocks():
    random = np.random.default_rng(0)
    x = 1e12 + random.normal(size=(200, 1)) + np.arange(200)[:, None] / 100
    exact = [Fraction(value) for value in x[:, 0]]
    mean = sum(exact) / len(exact)
    found = in_blocks(x, random.normal(size=200), None, True, range(7, 200, 7))
    squares = float(sum((value - mean) ** 2 for value in exact))
    assert found.scales[0] ** 2 == pytest.approx(squares, rel=1e-13)


def test_rows_in_memory_go_in_blocks_to_the_same_result(monkeypatch):
    table = np.random.default_rng(1).normal(size=(500, 4))
    whole = reduce.reduce(table[:, :3], table[:, 3], None, True)
    monkeypatch.setattr(reduce, "BLOCK_CELLS", 1)
    blocks = reduce.reduce(table[:, :3], table[:, 3], None, True)
    np.testing.assert_allclose(abs(blocks.r), abs(whole.r), atol=1e-14)


def test_extreme_scales_change_only_the_scales():
    table = np.random.default_rng(2).normal(1, 1, (40, 4))
    units = np.array([1e200, 1e-200, 1, 1e-200])
    plain = reduce.reduce(table[:, :3], table[:, 3], None, True)
    scaled = in_blocks((table * units)[:, :3], (table * units)[:, 3], None, True, [10, 30])
    np.testing.assert_allclose(abs(scaled.r), abs(plain.r), atol=1e-13)
    np.testing.assert_allclose(scaled.scales / units, plain.scales)


def test_a_column_constant_across_blocks_is_exactly_zero():
    x = np.column_stack([np.full(30, 0.1), np.zeros(30), np.arange(30)])
    found = in_blocks(x, np.sin(x[:, 2]), np.linspace(1, 2, 30), True, [7, 20])
    assert not found.r[:, :2].any()
    assert found.scales[:2].tolist() == [1, 1]


def test_values_that_overflow_are_refused():
    with pytest.raises(InputError, match="too large"):
        reduce.reduce(np.array([[1.7e308], [-1.7e308], [1.7e308]]), np.arange(3.0), None, True)
