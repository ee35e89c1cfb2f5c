"""Each bound that knows a rule, held against enumeration on problems where it prunes.

As in solvers/test_bounds.py, limits are planted just above the best allowed models of random nodes,
so that a bound that is too strong loses one. Other nodes have no limits, as at a search's start.
"""

from functools import cache

import numpy as np
import pytest

from parsubset.search import incumbents as heaps
from parsubset.search.subtrees import FREE, IN, OUT, Subtrees
from tests import kernel, ruled

ABOVE, NOISE = 1e-5, 1e-7
draw = cache(ruled.draw)


def solver_and_values(models, wide, options):
    """The values are in the solver's units, which two models show."""
    keywords = models.keywords()
    with ruled.choosing(wide):
        solver = kernel.solver_for(keywords.pop("X"), None, **keywords, **options)
    own = solver.evaluate(heaps.as_models([[], [0]])).objective
    rows = [models.row([*options.get("include", []), *more]) for more in ([], ["x0"])]
    scale = np.diff(own) / np.diff(models.value[rows])
    return solver, own[0] + scale * (models.value - models.value[rows[0]])


def assert_nodes_are_sound(models, options, wide=False, nodes=30, planted=True):
    solver, values = solver_and_values(models, wide, options)
    rng, goal = np.random.default_rng(0), solver.goal
    sizes, allowed = np.arange(goal.largest + 1), models.allowed(options, -ruled.EDGE)
    members = models.has[:, models.owner]
    codes = members @ 2 ** np.arange(goal.k)

    def least(status):
        """By size, in a node."""
        kept, out = (2 ** np.flatnonzero(part) for part in (status == IN, status < FREE))
        inside = allowed & (codes & (kept.sum() | out.sum()) == kept.sum())
        found = np.full(len(sizes), np.inf)
        np.minimum.at(found, models.size[inside], values[inside])
        return found

    # Each size's worst model stands in for its incumbent.
    worst = np.where((models.size == sizes[:, None]) & (values < np.inf), values, -1).argmax(1)
    stand_ins = heaps.as_models([np.flatnonzero(row) for row in members[worst]])
    for _ in range(nodes):
        inside = models.has[rng.choice(np.flatnonzero(allowed))]
        decided = rng.random(len(inside)) < np.where(inside, rng.choice([0, 0.2, 0.5]), 0.05)
        status = np.where(decided, np.where(inside, IN, OUT), FREE)[models.owner].astype(np.int8)
        best = least(status)
        low = rng.choice(np.flatnonzero(best < np.inf))
        wanted = (sizes >= low) & (sizes <= low + rng.choice([0, 0, 2])) & (best < np.inf)
        found = heaps.empty(goal)
        if planted:
            limits = best * (1 + ABOVE) + NOISE
            wanted &= limits < values[worst]
            found = heaps.of(goal, stand_ins, np.where(wanted, limits, np.inf))
        node = Subtrees(status[None], np.where(wanted, 0.0, np.inf)[None])
        for outcome in kernel.outcomes(solver, rng.choice([3, 30, 10**6]), found, node):
            found = outcome.incumbents
            for part, bounds in zip(
                outcome.unfinished.status, outcome.unfinished.bounds, strict=True
            ):
                assert ((bounds <= least(part) * (1 + NOISE) + NOISE) | (bounds == np.inf)).all()
        assert (found[wanted, 0, heaps.OBJECTIVE] <= best[wanted] * (1 + ABOVE / 10)).all()


def typical(models, share):
    """A bound that this share of all the models' slopes keep."""
    return float(np.nanquantile(abs(models.slopes), share))


def signs_or_bounds(models, name):
    end = typical(models, 0.75)
    return {
        "positive": {"signs": 1},
        "marginal": {"signs": "marginal"},
        "box": {"bounds": (-end, end)},
        "lopsided": {"bounds": (-end / 3, 2 * end)},
        "one end": {"bounds": (None, end / 2)},
    }[name]


RANGES = ["positive", "marginal", "box", "lopsided", "one end"]
SHAPES = ["orthogonal", "factor", "chain"]


@pytest.mark.parametrize("shape", [*SHAPES, "spectrum"])
@pytest.mark.parametrize("rule", RANGES)
@pytest.mark.parametrize("planted", [True, False], ids=["limits", "ceiling"])
def test_ranges_in_least_squares(shape, rule, planted):
    models = draw(1, n=50, k=13, shape=shape)
    assert_nodes_are_sound(models, signs_or_bounds(models, rule), planted=planted)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [
        {"max_pvalue": 0.05},
        {"max_pvalue": 0.4},
        {"max_pvalue": 0.3, "signs": "marginal"},
        {"max_pvalue": 0.2, "include": ["x2", "x7"]},
    ],
    ids=str,
)
@pytest.mark.parametrize("planted", [True, False], ids=["limits", "ceiling"])
def test_pvalues_in_least_squares(shape, options, planted):
    assert_nodes_are_sound(draw(1, n=50, k=13, shape=shape), options, planted=planted)


@pytest.mark.parametrize("shape", SHAPES)
def test_pvalues_that_the_best_model_only_just_passes(shape):
    models = draw(1, n=50, k=13, shape=shape)
    for size in range(5, 11):
        best = np.where(models.size == size, models.value, np.inf).argmin()
        limit = models.pvalues[best].max() * 1.001
        assert_nodes_are_sound(models, {"max_pvalue": limit, "max_size": size}, nodes=10)
        found = models.search(max_pvalue=limit, min_size=size, max_size=size)
        assert models.row(found.table["terms"][0]) == best


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("extras", [(), ("factors", "products")], ids=["plain", "terms"])
@pytest.mark.parametrize("rule", ["max_vif", "max_correlation"])
def test_the_screen_lets_through_models_that_are_just_within_the_cap(family, extras, rule):
    models = draw(2, family, k=7 if extras else 11, extras=extras)
    figures = models.vifs.max(1) if rule == "max_vif" else models.correlation
    whole = models.allowed({})
    for size in range(3, 9):
        best = np.where(whole & (models.size == size), models.value, np.inf).argmin()
        options = {rule: figures[best] * 1.001, "max_size": size, "top": 3}
        models.check(models.search(**options), options)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_screen_does_not_hold_a_factors_columns_against_each_other(family):
    data = draw(2, family, k=7).data.copy()
    data["f"] = np.where(data.index < 6, "a", np.where(data.y + data.index % 3 > 1.5, "b", "c"))
    data.loc[:5, "y"] = 1
    models = ruled.Models(data, [*data.filter(like="x"), "f"], family)
    assert np.corrcoef(models.x[:, -2:].T)[0, 1] < -0.85
    options = {"max_vif": 2, "max_correlation": 0.7, "top": 3}
    models.check(result := models.search(**options), options)
    assert "f" in result.best().terms


@pytest.mark.parametrize("seed", range(4))
def test_the_screen_is_not_given_more_columns_than_max_size(seed):
    """A whole factor enters at once, and would overrun the judge's memory."""
    data, rng = draw(seed, k=8).data.copy(), np.random.default_rng(seed)
    for name in "fgh":
        codes = rng.integers(5, size=len(data))
        data[name], data["y"] = codes.astype(str), data["y"] + rng.normal(size=5)[codes] / 2
    models = ruled.Models(data, [*data.columns.drop("y"), "x0:f"])
    for size in range(4, 11):
        options = {"max_vif": 3, "max_size": size, "top": 20}
        models.check(models.search(**options), options)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize("shape", ["orthogonal", "factor"])
@pytest.mark.parametrize("rule", RANGES)
def test_ranges_in_likelihoods(family, shape, rule):
    models = draw(3, family, n=150, k=10, shape=shape)
    assert_nodes_are_sound(models, signs_or_bounds(models, rule), nodes=20)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", ["orthogonal", "chain"])
@pytest.mark.parametrize("ridge", [0.0, 1.0, 300.0])
@pytest.mark.parametrize("rule", ["positive", "box", "lopsided"])
def test_ranges_on_wide_data(family, shape, ridge, rule):
    models = draw(4, family, n=60, k=16, shape=shape, ridge=ridge, most=4)
    options = signs_or_bounds(models, rule) | {"max_size": 4}
    assert_nodes_are_sound(models, options, wide=True, nodes=12)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"signs": 1}),
        ("gaussian", {"bounds": (-0.2, 0.2)}),
        ("gaussian", {"max_vif": 1.5}),
        ("gaussian", {"max_correlation": 0.3}),
        ("gaussian", {"max_pvalue": 1e-6}),
        ("binomial", {"signs": -1}),
        ("binomial", {"max_vif": 1.1}),
    ],
    ids=str,
)
def test_a_search_visits_far_fewer_nodes_than_there_are_better_models(family, options):
    models, options = draw(5, family, n=100, k=13), options | {"criterion": "aic"}
    result, scores = models.search(**options), models.score(models.value, models.size, "aic")
    models.check(result, options)
    better = (scores < scores[models.allowed(options)].min()).sum()
    assert result.stats.nodes < better / 5


@pytest.mark.parametrize("ridge", [0.0, 0.01])
def test_bounds_prove_wide_models_that_a_weak_penalty_cannot(ridge):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 600))
    y = x[:, :500:100].sum(axis=1) + rng.normal(size=300)
    solver = kernel.solver_for(x, y, ridge=ridge, bounds=(-1.5, 1.5), min_size=5, max_size=5)
    rows = kernel.rows_of(solver, next(kernel.outcomes(solver, 1000)))
    assert rows.proven.all() and kernel.subsets_of(rows) == [(0, 100, 200, 300, 400)]
