import numpy as np
from hypothesis import given, settings

from parsubset.data.rank import Span
from parsubset.data.reduce import reduce
from tests import awkward, naive


def has_full_rank(reduction, columns):
    span = Span(
        np.linalg.qr(reduction.r[:, [*columns, -1]], "r"), reduction.tolerance[[*columns, -1]]
    )
    return len(span.basis) == len(columns)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(awkward.problems(most_k=16))
def test_basis_is_the_earliest_columns_of_full_rank(problem):
    x, y = problem
    expected = []
    for column in range(x.shape[1]):
        if naive.fit(x[:, [*expected, column]], y) is not None:
            expected.append(column)
    reduction = reduce(x, y, None, True)
    assert reduction.span.basis.tolist() == expected
    assert has_full_rank(reduction, expected)


def test_the_rule_does_not_depend_on_the_order_of_columns():
    a, b, y = np.random.default_rng(0).standard_normal((3, 30))
    x = np.column_stack([a, a + 1e-6 * b, b])  # b is left with rounding of 1e-10, a with 1e-16
    reduction = reduce(x, y, None, True)
    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0]):
        assert not has_full_rank(reduction, order)
        assert has_full_rank(reduction, order[:2])


def test_the_largest_size_is_not_limited_to_the_earliest_columns():
    t = np.linspace(0, 1, 200)
    reduction = reduce(t[:, None] ** np.arange(1, 41), np.sin(9 * t), None, True)
    spread = np.array([1, 2, 3, 4, 5, 6, 7, 9, 11, 13, 15, 18, 21, 24, 27, 30, 33, 37, 40]) - 1
    assert has_full_rank(reduction, spread)
    assert reduction.span.rank >= len(spread)
