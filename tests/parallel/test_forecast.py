import itertools

import numpy as np
import pytest

from parsubset.options.subsets import BestSubsets
from parsubset.parallel import forecast as forecasting
from parsubset.parallel.forecast import Forecast
from parsubset.parallel.gauge import traits
from parsubset.parallel.planner import Planner, TaskSizing
from parsubset.parallel.progress import WAYS, Display, Progress, _roughly, advice
from parsubset.parallel.run import begin
from parsubset.parallel.stop import Stop
from parsubset.parallel.tasks import work
from parsubset.search.solver import Budget
from tests import kernel
from tests.parallel.searches import noise
from tests.parallel.toy import Census


def dived(planner, dives):
    """Its clock ticks a microsecond at each look, so that no sweep is cut short."""
    ticks = itertools.count()
    forecast = Forecast(planner, Stop(clock=lambda: next(ticks) / 1e6))
    while len(forecast._dives) < dives:
        forecast.dive(1e-5)
    return forecast


def test_dives_count_a_known_tree_and_leave_the_planner_as_it_was():
    planner = Planner(Census.of(14, 1))
    assert dived(planner, 2).nodes() is None
    assert dived(planner, 6).rough_nodes() == pytest.approx(2**15 - 1, rel=0.3)
    assert (planner.nodes, planner.waiting.number) == (0, 1)
    assert np.isinf(planner.incumbents).all()


def test_a_real_search_is_forecast_and_its_subtrees_are_gauged(monkeypatch):
    monkeypatch.setattr(forecasting, "STEP_SECONDS", np.inf)
    planner = Planner(solver := kernel.solver_for(*noise(76)))
    planner.incumbents = solver.sweep(planner.incumbents, planner.waiting, Budget()).incumbents
    planner.split(Budget(), slots=20)
    forecast, left = dived(planner, 8), planner.waiting
    sizes = [
        solver.sweep(planner.incumbents, left.take([place]), Budget()).nodes
        for place in range(left.number)
    ]
    assert sum(sizes) / 3 < forecast.nodes() < 3 * sum(sizes)
    gauged = planner.gauge.log_nodes(traits(solver.goal, planner.incumbents, left))
    assert np.corrcoef(gauged, np.log1p(sizes))[0, 1] > 0.5
    planner.nodes += 3 * sum(sizes)
    assert forecast.nodes() is None  # the dives are outdated


@pytest.mark.parametrize("masses", [np.ones(5), np.ones(40), 2.0 ** np.arange(40)])
def test_a_sample_has_the_chances_that_it_states(masses):
    rng, totals = np.random.default_rng(0), []
    for _ in range(300):
        drawn, chances = forecasting._sample(masses, np.arange(len(masses)), rng)
        assert len(drawn) == min(len(masses), forecasting.WIDTH)
        totals.append((masses[drawn] / chances).sum())
    np.testing.assert_allclose(totals, masses.sum())


def test_a_hopeless_search_is_not_said_to_end_soon_and_keeps_few_subtrees(caplog):
    planner = Planner(kernel.solver_for(*noise(200)), node_budget=30)
    begin(planner, 0.0, Stop())
    forecast = dived(planner, 2)
    for _ in range(200):
        batch = planner.next_batch(TaskSizing.of_threads(1))
        planner.absorb(batch, work(batch.settings, *batch.chunks))
    assert planner.waiting.number < 4 * 200
    forecast.seconds = lambda nodes: nodes * 1e-2
    display = Display(None, "")
    display.show(Progress(planner, forecast, display)._status())
    assert "probably over a day to finish" in caplog.text


def test_advice_names_no_option_that_is_set():
    def said(**options):
        return advice(["a larger ridge penalty", *WAYS], BestSubsets(*noise(3), **options))

    options = {"max_size": 2, "criterion": "aic", "gap": 0.1, "time_limit": 9, "ridge": 1}
    options |= {"include": ["x0"], "exclude": ["x1"]}
    for name, value in options.items():
        assert [other for other in options if other not in said(**{name: value})] == [name]
    assert said(**options) == ""


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0.2, "1 second"), (44, "40 seconds"), (260, "4 minutes"), (9e4, "1 day")],
)
def test_a_forecast_has_one_digit(seconds, words):
    assert _roughly(seconds) == words
