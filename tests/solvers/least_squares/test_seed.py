import numpy as np

from parsubset.parallel.forecast import remaining_nodes
from parsubset.search import incumbents as heaps
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.least_squares.seed import seed
from tests import awkward, kernel


def test_seeding_brings_every_size_near_its_optimum():
    problem = kernel.pose(*awkward.make(4, 70, 45))
    dive = next(o for o in kernel.outcomes(problem, 5) if np.isfinite(o.heaps).all())
    seeded, _ = seed(problem, dive.heaps, seconds=60)
    optimum = kernel.solve(problem).rss
    assert (dive.heaps[:, 0, heaps.RSS] > 1.02 * optimum).any()
    assert (seeded[:, 0, heaps.RSS] <= 1.02 * optimum).all()


def test_forecast_has_the_right_order_of_magnitude():
    problem = kernel.pose(*awkward.make(4, 70, 45))
    (outcome,) = kernel.outcomes(problem, 10**9)
    forecast = remaining_nodes(problem, outcome.heaps, Subtrees.whole(problem), seconds=0.5)
    assert outcome.nodes / 30 < forecast < outcome.nodes * 30
