"""Every mix of constraints and criteria, through the public call, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import parsubset
from tests.constrained import problems

CRITERIA = ["aic", "aicc", "bic", "cp", "adj_r2"]
quick = settings(max_examples=200, derandomize=True, deadline=None)
size_ranges = st.tuples(st.integers(0, 2), st.none() | st.integers(2, 6))


def search(problem, sizes, **options):
    """The result and the subsets that it chooses from, or a refusal if there are none."""
    low, high = sizes
    subsets = [s for s in problem.models if low <= len(s) <= (high or len(s))]
    options |= {"min_size": low, "max_size": high, "n_jobs": 1}
    if not subsets:
        with pytest.raises(parsubset.InputError):
            problem.call(parsubset.best_subsets, **options)
        return None, []
    return problem.call(parsubset.best_subsets, **options), subsets


def ordered(problem, criterion, subsets):
    values = [problem.criterion(criterion, subset) for subset in subsets]
    return sorted(values, reverse=criterion == "adj_r2")


def assert_rows_are_distinct_true_and_proven(problem, table):
    assert table["predictors"].is_unique and table["proven"].all()
    np.testing.assert_allclose(table["rss"], [problem.models[s] for s in table["predictors"]])
    assert table["lower_bound"].equals(table["rss"])
    assert table["rank"].tolist() == (table.groupby("size").cumcount() + 1).tolist()


@quick
@given(problems(most=10), size_ranges, st.integers(1, 4))
def test_each_size_has_its_best_allowed_subsets(problem, sizes, top):
    result, subsets = search(problem, sizes, top=top)
    if result is None:
        return
    expected = [
        (size, rss)
        for size in sorted(set(map(len, subsets)))
        for rss in sorted(problem.models[s] for s in subsets if len(s) == size)[:top]
    ]
    np.testing.assert_allclose(result.table[["size", "rss"]], expected)
    assert_rows_are_distinct_true_and_proven(problem, result.table)
    for name in CRITERIA:
        values = [problem.criterion(name, subset) for subset in result.table["predictors"]]
        np.testing.assert_allclose(result.table[name], values, atol=1e-8)
        best = problem.criterion(name, result.best(name).predictors)
        assert best == pytest.approx(ordered(problem, name, subsets)[0], abs=1e-8)


@quick
@given(problems(most=10), size_ranges, st.integers(1, 8), st.sampled_from(CRITERIA))
def test_a_criterion_finds_the_best_allowed_subsets_of_any_size(problem, sizes, top, criterion):
    result, subsets = search(problem, sizes, top=top, criterion=criterion)
    if result is None:
        return
    expected = ordered(problem, criterion, subsets)[:top]
    np.testing.assert_allclose(result.table[criterion], expected, atol=1e-8)
    assert_rows_are_distinct_true_and_proven(problem, result.table)
    assert result.best().figures[criterion] == pytest.approx(expected[0], abs=1e-8)
