import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from parsubset.search import incumbents as heaps
from parsubset.search.solver import Budget
from parsubset.search.subtrees import IN, OUT, Subtrees
from tests import awkward, kernel

K, LARGEST = 52, 9  # two words
SOLVER = kernel.solver_for(*awkward.make(0, 80, K), top=3, max_size=LARGEST)
subsets = st.lists(st.sets(st.sampled_from([0, 1, 47, 48, 51]), max_size=3), max_size=12)


def holding(subsets):
    status = np.full((len(subsets), K), OUT, np.int8)
    for row, subset in zip(status, subsets, strict=True):
        row[list(subset)] = IN
    subtrees = Subtrees(status, np.zeros((len(subsets), LARGEST + 1)))
    return SOLVER.sweep(heaps.empty(SOLVER.goal), subtrees, Budget()).incumbents


@settings(deadline=None, derandomize=True, database=None)
@given(subsets, subsets, subsets)
def test_merge_is_associative_commutative_idempotent_and_the_kernels_own_order(one, two, three):
    a, b, c = holding(one), holding(two), holding(three)
    assert np.array_equal(heaps.merge(heaps.merge(a, b), c), heaps.merge(a, heaps.merge(b, c)))
    assert np.array_equal(heaps.merge(a, b), heaps.merge(b, a))
    assert np.array_equal(heaps.merge(a, a), a)
    assert np.array_equal(heaps.merge(a, b, c), holding(one + two + three))


def test_a_subset_that_two_cpus_round_differently_is_kept_once():
    here = holding([{0}, {1}, {47}])
    there = here.copy()
    there[:, :, [heaps.SCORE, heaps.OBJECTIVE]] *= 1 + 1e-10
    assert np.array_equal(heaps.merge(here, there), here)
    assert np.array_equal(heaps.merge(there, here), here)


def test_members_come_back_from_their_words():
    columns = [0, 1, 2, 3, 4, 5, 6, 47, 51]
    assert heaps.models_in(SOLVER.goal, holding([columns])).tolist() == [columns]
