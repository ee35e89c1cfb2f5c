import tracemalloc
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest
from hypothesis import assume, given, settings

from parsubset import InputError, all_subsets
from tests.constrained import problems

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(50, 30)), RNG.normal(size=50)


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("natural", "1 2 3 4 12 13 14 23 24 34 123 124 134 234 1234"),
        ("lexicographic", "1 12 123 1234 124 13 134 14 2 23 234 24 3 34 4"),
    ],
)
def test_the_two_orders(order, expected):
    stream = all_subsets(X[:, :4], Y, order=order)
    labels = ["".join(str(int(name[1]) + 1) for name in subset.predictors) for subset in stream]
    assert labels == expected.split()


@pytest.mark.filterwarnings("ignore:a term enters whole")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(problems())
def test_stream_is_every_model_once(problem):
    assume(problem.models)
    expected = {subset: rss for subset, rss in problem.models.items() if subset}
    natural = list(problem.call(all_subsets, order="natural"))
    assert [len(subset.predictors) for subset in natural] == sorted(map(len, expected))
    assert dict(natural) == pytest.approx(expected)
    middling = {subset: rss for subset, rss in expected.items() if 2 <= len(subset) <= 3}
    assume(middling)
    assert dict(problem.call(all_subsets, min_size=2, max_size=3)) == pytest.approx(middling)


def exact_rss(columns):
    """What the intercept and the other columns leave of the last, in rational arithmetic."""
    rows = np.array([[Fraction(value) for value in row] for row in [columns[0] ** 0, *columns]])
    while len(rows) > 1:
        rows = rows[1:] - np.outer(rows[1:] @ rows[0] / (rows[0] @ rows[0]), rows[0])
    return float(rows[0] @ rows[0])


def test_powers_of_the_year_keep_their_digits():
    powers = np.arange(1975.0, 2025)[:, None] ** [1, 2, 3, 4]
    stream = list(all_subsets(powers, Y))
    expected = [exact_rss([*(powers[:, int(name[1])] for name in s), Y]) for s, _ in stream]
    assert len(stream) == 15
    assert [subset.rss for subset in stream] == pytest.approx(expected, rel=1e-8)


def test_wide_data_ends_in_exact_fits():
    stream = list(all_subsets(X[:4, :6], Y[:4], order="natural"))
    assert len(stream) == 6 + 15 + 20
    assert all((rss == 0) == (len(predictors) == 3) for predictors, rss in stream)


@pytest.mark.parametrize("order", ["natural", "lexicographic"])
def test_memory_does_not_grow_with_the_stream(order):
    stream = all_subsets(X, Y, order=order)
    tracemalloc.start()
    count = sum(1 for _ in islice(stream, 10_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 10_000 and peak < 500_000


@pytest.mark.parametrize(
    ("options", "message"), [({"order": "gray"}, "unknown order"), ({"min_size": 31}, "min_size")]
)
def test_bad_options_are_refused_before_the_first_subset(options, message):
    with pytest.raises(InputError, match=message):
        all_subsets(X, Y, **options)
