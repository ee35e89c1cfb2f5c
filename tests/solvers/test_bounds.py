"""Every solver's bounds and fixing rules, held against enumeration on random nodes.

The limits are planted just above each size's best in the node. A bound or a rule that is too
strong then loses one of them, and no good incumbent can hide it.
"""

from functools import cache

import numpy as np
import pytest

from parsubset.search import incumbents as heaps
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees
from tests import awkward, kernel, naive, naive_likelihood

ABOVE = 1e-6
NODES = 12  # of each problem


def assert_nodes_are_sound(solver, objectives, seed, noise, sweeps=(1, 3)):
    rng, goal = np.random.default_rng(seed), solver.goal
    members = np.array([np.isin(np.arange(goal.k), subset) for subset in objectives])
    values, sizes = np.array(list(objectives.values())), members.sum(axis=1)

    def ordered(status):
        """[size, place]: the node's least objectives."""
        inside = members[:, status == IN].all(axis=1) & ~members[:, status < FREE].any(axis=1)
        by_size = np.where(inside & (sizes == every_size[:, None]), values, np.inf)
        return np.sort(by_size)[:, : goal.top]

    # Each size's worst models stand in for its incumbents.
    every_size = np.arange(goal.largest + 1)
    worst = np.argsort(np.where(sizes == every_size[:, None], -values, np.inf))[:, : goal.top]
    stand_ins = heaps.as_models([np.flatnonzero(members[row]) for row in worst.ravel()])
    for _ in range(NODES):
        status = rng.choice([OUT, FREE, IN], goal.k, p=[0.08, 0.84, 0.08]).astype(np.int8)
        best, low = ordered(status), rng.integers(len(every_size))
        limits = best[:, -1] * (1 + ABOVE) + 3 * noise
        wanted = (every_size >= low) & (every_size <= low + rng.choice([0, 0, 2, 99]))
        wanted &= (best[:, 0] > 1e3 * noise) & (limits < values[worst].min(axis=1))
        found = heaps.of(goal, stand_ins, np.where(wanted, limits, np.inf).repeat(goal.top))
        node = Subtrees(status[None], np.where(wanted, 0.0, np.inf)[None])
        for outcome in kernel.outcomes(solver, rng.choice(sweeps), found, node):
            found = outcome.incumbents
            for part, bounds in zip(*outcome.unfinished[:2], strict=True):
                least = ordered(part)[:, 0] * (1 + 1e-8) + noise
                assert ((bounds <= least) | (bounds == np.inf)).all()
        assert (found[wanted, :, heaps.OBJECTIVE] <= best[wanted] * (1 + ABOVE / 10) + noise).all()


def in_solver_units(solver, objectives):
    """Objectives differ by a scale and a shift, which the first and last models give."""
    subsets = list(objectives)
    ends = solver.evaluate(heaps.as_models([subsets[0], subsets[-1]])).objective
    scale = (ends[0] - ends[1]) / (objectives[subsets[0]] - objectives[subsets[-1]])
    return {s: ends[0] + scale * (value - objectives[()]) for s, value in objectives.items()}


def nearly_orthogonal(rng, x, y, i, j, k):
    """Where the bounds are almost exact, the least excess shows."""
    basis = np.linalg.qr(x - x.mean(axis=0))[0]
    x[:] = basis + 0.002 * rng.standard_normal(x.shape)
    y[:] = basis @ rng.uniform(1, 2, x.shape[1]) + 0.1 * rng.standard_normal(len(y))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "fault", [nearly_orthogonal, awkward.twin, awkward.powers, awkward.rescale]
)
def test_least_squares(fault, seed):
    x, y = awkward.make(seed, 30, 10, [fault])
    rows = [row for size in naive.best_subsets(x, y, 2**10).values() for row in size]
    objectives = {subset: rss / rows[0][0] for rss, subset in rows}
    assert_nodes_are_sound(kernel.solver_for(x, y), objectives, seed, noise=1e-9)


@pytest.mark.parametrize("family", naive_likelihood.FAMILIES)
@pytest.mark.parametrize("fault", [naive_likelihood.rare, naive_likelihood.twin, None])
@pytest.mark.parametrize("ridge", [0.0, 3.0])
def test_likelihoods(family, fault, ridge):
    data = naive_likelihood.make(1, family, 60, 7, [fault] if fault else [], ridge)
    solver = kernel.solver_for(data.x, data.y, **data.options)
    assert_nodes_are_sound(solver, in_solver_units(solver, data.every_model()), 1, noise=1e-6)


@pytest.mark.parametrize("family", naive_likelihood.FAMILIES)
def test_likelihoods_with_weak_effects_where_the_bound_is_nearly_exact(family):
    data = naive_likelihood.make(2, family, 400, 6, plain=True)
    noise = np.random.default_rng(0).standard_normal(data.x.shape)
    data.x, data.ridge = noise + 0.2 * data.x, 4000.0
    solver = kernel.solver_for(data.x, data.y, **data.options)
    assert_nodes_are_sound(solver, in_solver_units(solver, data.every_model()), 2, noise=1e-7)


@cache
def nearly_separated(seed):
    """Half of the columns or so separate the classes. Also gives every model's deviance."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((18, 10))
    y = 1.0 * (rng.permutation(18) < 8)
    data = naive_likelihood.Data("binomial", x, y, np.ones(18), np.zeros(18))
    return data, data.every_model()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("top", [1, 4])
def test_separated_nodes_in_sweeps_long_enough_to_remember_closed_sets(seed, top):
    data, deviances = nearly_separated(seed)
    solver = kernel.solver_for(data.x, data.y, top=top, **data.options)
    for draw in range(8):
        assert_nodes_are_sound(solver, deviances, draw, noise=1e-6, sweeps=(30, 1000))


@pytest.mark.parametrize("seed", range(2))
def test_closed_sets_of_more_columns_than_a_word_has_bits(seed):
    data, deviances = nearly_separated(seed)
    idle = np.random.default_rng(seed + 9).standard_normal((18, 59))
    solver = kernel.solver_for(np.hstack([idle, data.x]), data.y, family="binomial", max_size=5)
    root = solver.root()
    root.status[:, :59] = OUT
    *_, last = kernel.outcomes(solver, 10**6, subtrees=root)
    least = [min(d for model, d in deviances.items() if len(model) == size) for size in range(6)]
    assert last.incumbents[:6, 0, heaps.OBJECTIVE] == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", *naive_likelihood.FAMILIES])
@pytest.mark.parametrize("ridge", [0.0, 1.0, 30.0, 1000.0])
@pytest.mark.parametrize("fault", [naive_likelihood.twin, None])
@pytest.mark.parametrize("top", [1, 3])
def test_wide(family, ridge, fault, top):
    data = naive_likelihood.make(3, family, 30, 9, [fault] if fault else [], ridge)
    solver = kernel.solver_for(data.x, data.y, wide=True, max_size=3, top=top, **data.options)
    assert_nodes_are_sound(solver, in_solver_units(solver, data.every_model(3)), 3, noise=1e-7)


def test_wide_on_orthogonal_columns_where_the_bound_is_nearly_exact():
    data = naive_likelihood.make(4, "gaussian", 30, 9, ridge=15_000.0, plain=True)
    nearly_orthogonal(np.random.default_rng(0), data.x, data.y, 0, 0, 0)
    solver = kernel.solver_for(data.x, data.y, wide=True, max_size=4, top=3, **data.options)
    assert_nodes_are_sound(solver, in_solver_units(solver, data.every_model(4)), 4, noise=1e-12)
