"""What a search does before and between its looks at the clock must be short."""

import numpy as np
import pytest

from parsubset import best_subsets
from parsubset.api.reading import read
from parsubset.api.subsets import goal_for, problem_for
from parsubset.fitting.profile import RowProfile
from parsubset.options.subsets import BestSubsets
from parsubset.search import incumbents as heaps
from parsubset.search.solver import Budget
from parsubset.solvers import problem as problems
from tests.solvers.test_moves import drawn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def prepared(x, y, **given):
    options = BestSubsets(x, y, **given)
    problem = problem_for(read(options), options)
    return problem, goal_for(problem, options)


@pytest.mark.parametrize("kind", ["plain", "weighted", "dependent", "steep", "no intercept"])
@pytest.mark.parametrize("family", ["quasipoisson", "quasibinomial", "tweedie"])
def test_a_large_models_dispersion_is_that_of_newtons_fit(monkeypatch, family, kind):
    x, y = drawn(family.removeprefix("quasi"), 400, 40, 1, strength=1 if kind == "steep" else 0.3)
    options = {"family": family, "power": 1.5} if family == "tweedie" else {"family": family}
    if kind == "weighted":
        options |= {"weights": np.arange(400) % 4 + 1, "offset": x[:, 0] ** 2 / 20}
    if kind == "dependent":
        x[:, 2], x[:, 5] = x[:, 0] - x[:, 1], 3.0
    options["intercept"] = kind != "no intercept"
    careful = prepared(x, y, **options)[0].criteria.dispersion
    monkeypatch.setattr(problems, "LARGE_FIT", 0)
    monkeypatch.setattr(problems, "fit", None)
    assert prepared(x, y, **options)[0].criteria.dispersion == pytest.approx(careful, rel=1e-6)


def test_a_large_model_that_separates_has_no_dispersion(monkeypatch):
    x, y = drawn("binomial", 60, 40, 1)
    monkeypatch.setattr(problems, "LARGE_FIT", 0)
    assert np.isnan(prepared(x, y, family="quasibinomial")[0].criteria.dispersion)


def test_no_model_is_profiled_once_nobody_waits(monkeypatch):
    problem, goal = prepared(*drawn("negbinomial", 300, 25, 0), family="negbinomial")
    solver, calls, misfit = problem.solver(goal), [], RowProfile.misfit
    root = solver.root()
    monkeypatch.setattr(RowProfile, "misfit", lambda *given: calls.append(1) or misfit(*given))
    found = solver.sweep(heaps.empty(goal), root, Budget(abandoned=lambda: len(calls) >= 40))
    assert len(calls) == 40 and found.unfinished.number
    assert len(heaps.models_in(goal, solver.first_models(Budget(0.0)))) and len(calls) <= 41


def test_a_stopped_profiled_search_has_true_bounds():
    x, y = drawn("negbinomial", 300, 12, 0)
    whole, cut = (
        best_subsets(x, y, family="negbinomial", time_limit=limit, n_jobs=1).table.set_index("size")
        for limit in (None, 0.01)
    )
    assert (cut["lower_bound"] <= whole["deviance"][cut.index] * (1 + 1e-9)).all()


def test_a_long_fit_asks_whether_anybody_waits_and_leaves_a_model():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 3))
    y = np.column_stack([np.exp(-x[:, 0]), rng.random(30_000) < 0.6])  # x0 orders the times
    problem, goal = prepared(x, y, family="cox")
    solver, root = problem.solver(goal), problem.solver(goal).root()
    first = solver.first_models(Budget(0.0))
    assert len(heaps.models_in(goal, first))
    found = solver.sweep(first, root, Budget(abandoned=lambda: True))
    assert (found.nodes, found.unfinished.number) == (0, root.number)
