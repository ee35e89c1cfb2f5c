import numpy as np
import pytest

from parsubset.search import incumbents as heaps
from parsubset.search.incumbents import OBJECTIVE
from parsubset.search.solver import Budget
from tests import awkward, kernel


def test_seeding_brings_every_size_near_its_optimum():
    solver = kernel.solver_for(*awkward.make(4, 70, 45))
    leading = solver.incumbents_of(heaps.as_models([range(size) for size in range(46)]))
    seeded, _ = solver.improve(leading, Budget(60))
    optimum = kernel.solve(solver).objective
    assert (leading[:, 0, OBJECTIVE] > 1.02 * optimum).any()
    assert (seeded[:, 0, OBJECTIVE] <= 1.02 * optimum).all()


def with_a_common_part(size):
    table = np.random.default_rng(4).normal(size=(700, 322))
    return table[:, :320] + size * table[:, [-2]], table[:, -1]


@pytest.mark.parametrize("seconds", [0, 0.01])
@pytest.mark.parametrize(
    "data", [awkward.make(4, 400, 320), with_a_common_part(0), with_a_common_part(1000)]
)
def test_many_columns_start_with_a_true_model_of_every_size(data, seconds):
    solver = kernel.solver_for(*data)
    first = solver.first_models(Budget(seconds))
    models = heaps.models_in(solver.goal, first)
    assert heaps.sizes_of(models).tolist() == list(range(321))
    refits = solver.evaluate(models[::40]).objective
    np.testing.assert_allclose(first[::40, 0, OBJECTIVE], refits, rtol=1e-9)
