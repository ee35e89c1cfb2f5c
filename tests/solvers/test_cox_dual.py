"""The quadratic of a Cox node, held against the exact divergence of its dual points.

Each risk set is listed here row by row. At every corner of the caps, its shares must stay positive
and their divergence below the quadratic. Both of the corrections for risk sets are needed for that.
"""

from itertools import product

import numba
import numpy as np
from scipy.special import rel_entr, softmax

from parsubset.fitting.newton import start
from parsubset.fitting.state import NEAR
from parsubset.search import incumbents as heaps
from parsubset.search.heaps import open_heaps
from parsubset.search.workspace import Workspace
from parsubset.solvers.likelihood.bounding import choose_caps
from parsubset.solvers.likelihood.kernel import read_node
from parsubset.solvers.likelihood.linearise import fit_roughly, local_quadratic, true_quadratic
from parsubset.solvers.likelihood.state import open_search
from parsubset.solvers.offers import use_columns
from tests import kernel

K = 3


@numba.njit
def linearise(address, damping, scale):
    search = open_search(address)
    node = search.node
    open_heaps(search)
    read_node(search, node)
    for row in range(len(damping)):
        search.damping[row] = damping[row]
    use_columns(search, search.members, K)
    start(search.fit, True)
    if fit_roughly(search, node) != NEAR:
        return 0.0
    local_quadratic(search, node)
    choose_caps(search, node)
    for j in range(K):
        search.cap[j] = scale[j]
    return true_quadratic(search, node, 0.0)


def worst_ratio(seed, cap):
    """The least share at any corner, and the greatest divergence over its quadratic."""
    rng, n = np.random.default_rng(seed), 12
    x = rng.standard_exponential((n, K)) ** 2
    time, event = rng.permutation(n) + 1.0, rng.random(n) < 0.7
    solver = kernel.solver_for(x, np.column_stack([time, event]), family="cox", ridge=1e-3)
    workspace, order = Workspace(solver, heaps.empty(solver.goal)), solver.rows.layout.source
    workspace._set_waiting(solver.root().take([0]))
    damping = rng.choice([0.3, 1.0], len(order))
    if not linearise(workspace.record.address, damping, cap * rng.choice([-1, 1], K)):
        return 1.0, 0.0
    arrays, fit = workspace.record.arrays, workspace.record.arrays["fit"]
    stride, length = workspace.record.fields["stride"], solver.rows.length
    moves = arrays["move_rows"].reshape(K + 1, length)[:, : len(order)]
    at = "eta" if fit.fields["eta"] == fit.arrays["eta"].ctypes.data else "trial"
    eta, damping = fit.arrays[at][: len(order)], fit.arrays["damping"][: len(order)]
    quadratic = arrays["node"].arrays["backward"].arrays["matrix"].reshape(-1, stride)
    least, greatest = 1.0, 0.0
    for corner in product([0, 1], repeat=K):
        z = np.append(corner * arrays["cap"][:K], -1)
        u, divergence = z @ moves, 0.0
        for moment in time[event]:
            at_risk = time[order] >= moment
            shares, damped = softmax(eta[at_risk]), damping[at_risk]
            moved = shares * (
                1 - damped * (u[at_risk] - np.average(u[at_risk], 0, shares * damped))
            )
            least = min(least, (moved / shares).min())
            divergence += 2 * rel_entr(moved.clip(0), shares).sum()
        greatest = max(greatest, divergence / (z @ quadratic[: K + 1, : K + 1] @ z + 1e-12))
    return least, greatest


def test_every_dual_point_is_feasible_and_below_the_quadratic():
    least, greatest = np.array(
        [worst_ratio(*case) for case in product(range(60), [0.02, 0.3, 10])]
    ).T
    assert least.min() >= 0
    assert 0.5 < greatest.max() <= 1
