import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from parsubset.search.constraints import Constraints
from tests import awkward, kernel, naive

K = 10
terms = st.lists(st.integers(0, K - 1), min_size=1, max_size=3, unique=True)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    awkward.problems(K, K),
    st.lists(terms, max_size=3),
    st.lists(st.tuples(terms, terms), max_size=2),
    st.lists(st.lists(terms, min_size=2, max_size=3), max_size=1),
    st.sampled_from([1, 10**9]),
)
def test_constrained_search_is_the_oracles(problem, groups, requires, exclusive, nodes):
    def allowed(subset):
        has = set(subset)
        return (
            all(has.isdisjoint(group) or has.issuperset(group) for group in groups)
            and all(has.isdisjoint(term) or has.issuperset(needed) for term, needed in requires)
            and all(sum(not has.isdisjoint(term) for term in terms) <= 1 for terms in exclusive)
        )

    x, y = problem
    posed = kernel.pose(x, y, 2, groups=groups, requires=requires, exclusive=exclusive)
    found = kernel.solve(posed, nodes)
    expected = naive.best_subsets(x, y, 2, allowed=allowed)
    best = [rss / expected[0][0][0] for rows in expected.values() for rss, _ in rows]
    np.testing.assert_allclose(found.rss, best, rtol=1e-6, atol=1e-17)
    assert all(allowed(np.flatnonzero(members)) for members in found.members)


def test_sizes_that_groups_or_conflicts_cannot_make_are_not_searched():
    grouped = Constraints.build(7, include=[6], groups=[[0, 1, 2], [3, 4, 5]])
    assert np.flatnonzero(grouped.possible_sizes()).tolist() == [1, 4, 7]
    rivals = Constraints.build(60, exclusive=[[[i], [i + 30]] for i in range(30)])
    assert np.flatnonzero(rivals.possible_sizes()).tolist() == list(range(31))
