import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import parsubset
from parsubset import InputError, stepwise
from tests.constrained import problems

DIRECTIONS = ["forward", "backward", "both"]
quick = settings(max_examples=60, derandomize=True, deadline=None)


def data(n, k, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, k)) + 2 * rng.normal(size=(n, 3)) @ rng.normal(size=(3, k))
    return x, x @ rng.normal(size=k) + rng.normal(size=n)


@quick
@given(problems(), st.sampled_from(DIRECTIONS))
def test_rows_are_allowed_models_held_against_the_true_optimum(problem, direction):
    assume(problem.models)
    table = problem.call(stepwise, direction=direction, n_jobs=1).table
    rss = np.array([problem.models[subset] for subset in table["predictors"]])
    best = [min(v for s, v in problem.models.items() if len(s) == size) for size in table["size"]]
    np.testing.assert_allclose(table["rss"], rss)
    np.testing.assert_allclose(table["lower_bound"], best)
    np.testing.assert_allclose(table["above_optimum"], rss / best - 1, atol=1e-9)
    assert table["optimum_proven"].all() and not table["proven"].any()


@quick
@given(problems(), st.sampled_from(["forward", "backward"]))
def test_each_step_is_the_best_smallest_step_for_its_width(problem, direction):
    _, rank, width = problem.fit(problem.terms)
    assume(problem.models and rank == width)
    path = problem.call(stepwise, direction=direction, optimum=False).table["predictors"].tolist()
    path, beyond = (path, set.__gt__) if direction == "forward" else (path[::-1], set.__lt__)
    for here, taken in zip(path, [*path[1:], None], strict=True):
        reachable = [s for s in problem.models if beyond(set(s), set(here))]
        steps = [s for s in reachable if not any(beyond(set(s), set(t)) for t in reachable)]
        changes = {
            s: np.log(problem.models[s] / problem.models[here]) / abs(len(s) - len(here))
            for s in steps
        }
        assert changes.get(taken) == pytest.approx(min(changes.values(), default=None), abs=1e-9)


def test_both_is_never_worse_than_forward_and_often_better():
    x, y = data(60, 14)
    forward, both = (stepwise(x, y, direction=d, optimum=False).table for d in DIRECTIONS[::2])
    assert (both["rss"] <= forward["rss"]).all() and (both["rss"] < 0.95 * forward["rss"]).any()


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_wide_data_goes_up_to_the_saturated_model(direction):
    result = stepwise(*data(8, 20), direction=direction, optimum=False)
    assert result.table["size"].tolist() == list(range(8))
    assert result.table["rss"].iloc[-1] == 0 and result.best("aic").size < 7
    assert [result.model(s).rss for s in range(8)] == pytest.approx(result.table["rss"])


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_an_exact_fit_is_found_and_a_repeat_loses_to_its_original(direction):
    x, _ = data(30, 6)
    x[:, 5] = x[:, 1]
    result = stepwise(x, 9 * x[:, 1] + x[:, 3], direction=direction, optimum=False)
    assert result.best().predictors == ("x1", "x3") and result.table["size"].max() == 5


def test_unfinished_exact_search_gives_a_lower_bound_and_says_so():
    result = stepwise(*data(300, 120), min_size=40, max_size=42, time_limit=0.2, progress=False)
    table = result.table
    assert table["size"].tolist() == [40, 41, 42] and not table["optimum_proven"].any()
    assert (table["lower_bound"] < table["rss"]).all()
    assert "lower bound" in " ".join(str(result).split())


def test_saved_result_keeps_the_comparison(tmp_path):
    result = stepwise(*data(40, 8), direction="backward")
    result.save(tmp_path / "steps.json")
    loaded = parsubset.load(tmp_path / "steps.json")
    assert loaded.table.equals(result.table) and str(loaded) == str(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "sideways"}, "unknown direction"),
        ({"min_size": 9}, "no model has more than 3"),
        ({"groups": [[0, 1, 2]], "min_size": 2, "max_size": 2}, "reaches no size"),
    ],
)
@pytest.mark.filterwarnings("ignore:a term enters whole")
def test_bad_options_are_named(options, message):
    x, y = data(20, 4)
    x[:, 3] = x[:, 0]
    with pytest.raises(InputError, match=message):
        stepwise(x, y, **options)
