import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parsubset import InputError
from parsubset.data.rules import Rules
from parsubset.search.constraints import Constraints
from tests import awkward, kernel, naive

K = 10
columns = st.integers(0, K - 1)
several = st.lists(columns, min_size=2, max_size=3, unique=True)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from([awkward.twin, awkward.powers, awkward.rescale]), max_size=1),
    st.lists(several, max_size=3),
    st.dictionaries(columns, several, max_size=2),
    st.lists(several, max_size=1),
    st.sampled_from([1, 10**9]),
)
def test_constrained_search_is_the_oracles(seed, faults, groups, requires, exclusive, nodes):
    def allowed(subset):
        has = set(subset)
        return (
            all(has.isdisjoint(group) or has.issuperset(group) for group in groups)
            and all(term not in has or has.issuperset(needed) for term, needed in requires.items())
            and all(len(has.intersection(rivals)) <= 1 for rivals in exclusive)
        )

    x, y = awkward.make(seed, 25, K, faults)
    try:
        solver = kernel.solver_for(
            x, y, top=2, groups=groups, requires=requires, exclusive=exclusive
        )
    except InputError as error:
        assert "must enter together" in str(error)
        return
    found, expected = kernel.solve(solver, nodes), naive.best_subsets(x, y, 2, allowed=allowed)
    best = [rss / expected[0][0][0] for rows in expected.values() for rss, _ in rows]
    np.testing.assert_allclose(found.objective, best, rtol=1e-6, atol=1e-17)
    assert all(map(allowed, kernel.subsets_of(found)))


@pytest.mark.parametrize(
    ("k", "rules", "sizes"),
    [
        (7, Rules(include=(6,), groups=[(0, 1, 2), (3, 4, 5)]), [1, 4, 7]),
        (60, Rules(exclusive=[[(i,), (i + 30,)] for i in range(30)]), list(range(31))),
    ],
)
def test_sizes_that_groups_or_conflicts_cannot_make_are_not_searched(k, rules, sizes):
    constraints = Constraints.of(rules, tuple(map(str, range(k))))
    assert np.flatnonzero(constraints.possible_sizes(constraints.widths, k)).tolist() == sizes
