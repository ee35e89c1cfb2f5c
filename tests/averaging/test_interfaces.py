import os
import signal

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from parsubset import InputError, average_models, best_subsets, load
from parsubset.cli import main
from parsubset.parallel.planner import Planner
from parsubset.parallel.stop import Stop

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 25)) + RNG.normal(size=(80, 1))).add_prefix("x")
Y = X["x0"] - X["x3"] + 2 * RNG.normal(size=80)
SMALL = X.iloc[:, :4].assign(y=Y, site=RNG.choice(list("abcdef"), 80))
SMALL = SMALL.assign(n=RNG.poisson(np.exp(Y / 3)), grade=pd.qcut(Y, 3, labels=False))


@pytest.fixture(scope="module")
def exact():
    return average_models(X, Y, g=80, tolerance=0, n_jobs=1).table


def test_a_pass_that_ends_while_it_is_split_into_tasks_is_not_the_last():
    found = average_models(X, Y, g=80, tolerance=0.01, depth=12, n_jobs=2)
    assert found.stats.finished and (found.table["high"] - found.table["low"]).max() <= 0.01


def test_a_chain_of_stopped_runs_has_true_bounds_and_ends_with_the_same_sum(
    exact, tmp_path, monkeypatch
):
    absorb, batches = Planner.absorb, []
    monkeypatch.setattr(Planner, "absorb", lambda *given: batches.append(absorb(*given)))
    monkeypatch.setattr(Stop, "seconds_left", property(lambda _: 60.0 * (len(batches) < 6)))
    for runs in range(1, 100):  # noqa: B007
        batches.clear()
        found = average_models(X, Y, g=80, tolerance=0, checkpoint=tmp_path / "run.ckpt", depth=3)
        assert exact["probability"].between(found.table["low"], found.table["high"]).all()
        if found.stats.finished:
            break
    assert 1 < runs < 99
    assert_allclose(found.table["probability"], exact["probability"], atol=1e-10, rtol=0)
    for other in {"g": 81, "tolerance": 0}, {"g": 80, "tolerance": 0, "model_prior": 0.3}:
        with pytest.raises(InputError, match="another search"):
            average_models(X, Y, checkpoint=tmp_path / "run.ckpt", **other)
    with pytest.raises(InputError, match="another search"):
        best_subsets(X, Y, checkpoint=tmp_path / "run.ckpt")


def test_a_killed_worker_changes_no_digit(exact, monkeypatch):
    next_batch, batches, killed = Planner.next_batch, [], []
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:

        def kill_at_the_third(*given):
            batches.append(batch := next_batch(*given))
            if batch and sum(map(bool, batches)) == 3:
                killed.append(next(iter(cluster.workers.values())).pid)
                os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
            return batch

        monkeypatch.setattr(Planner, "next_batch", kill_at_the_third)
        with Client(cluster) as client:
            found = average_models(X, Y, g=80, tolerance=0, client=client, depth=4)
    assert killed
    assert_allclose(found.table["probability"], exact["probability"], atol=1e-10, rtol=0)
    assert_allclose(found.table["coef"], exact["coef"], atol=1e-5, rtol=0)


CASES = {
    "gaussian": ("y ~ x0 + x1 + site", {}),
    "absorbed": ("y ~ x0 + x1", {"absorb": ["site"]}),
    "mixed": ("y ~ x0 + x1 + (1 | site)", {}),
    "counts": ("n ~ x0 + x1", {"family": "negbinomial"}),
    "multinomial": ("grade ~ x0 + x1", {"family": "multinomial"}),
    "ordinal": ("grade ~ x0 + x1", {"family": "ordinal"}),
    "cox": ("Surv(exp(y)) ~ x0 + x1", {"family": "cox"}),
    "cp": ("y ~ x0 + x1", {"criterion": "cp"}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_family_agrees_with_its_ranking_and_is_saved_whole(case, tmp_path):
    formula, options = CASES[case]
    options = {"data": SMALL, "criterion": "aic"} | options
    found, result = average_models(formula, **options), best_subsets(formula, top=8, **options)
    ranking = result.ranking()
    assert found.models["terms"].tolist() == ranking["terms"].tolist()
    assert_allclose(found.models["probability"], ranking["weight"], atol=1e-7)
    assert_allclose(found.coef, result.average(top=8)["coef"], atol=1e-6)
    assert_allclose(found.predict(SMALL), result.predict_average(SMALL, top=8), rtol=1e-6)
    found.save(tmp_path / "average.json")
    saved = load(tmp_path / "average.json")
    for name in "table", "terms", "models":
        pd.testing.assert_frame_equal(getattr(saved, name), getattr(found, name))
    assert str(saved) == str(found)
    assert_allclose(saved.conf_int(), found.conf_int())
    assert_allclose(saved.predict(SMALL), found.predict(SMALL))
    assert len(saved.plot(ax=Figure().subplots()).patches) == len(found.terms)
    assert saved.plot("sizes", ax=Figure().subplots()).get_ylabel() == "Probability"


def test_the_command_saves_shows_and_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SMALL[["x0", "x1", "y"]].to_csv("rows.csv", index=False)

    def run(line, status=0):
        reply = CliRunner().invoke(main, line.split())
        assert reply.exit_code == status, reply.output
        return reply.output

    printed = run("average rows.csv --target y --g 80 --model-prior x1=0.2 --output a.json")
    expected = average_models(SMALL[["x0", "x1"]], Y.rename("y"), g=80, model_prior={"x1": 0.2})
    assert printed.strip() == run("show a.json --plot a.png").strip() == str(expected)
    assert run("show a.json --format csv").startswith("predictor,probability,low,high,error,coef")
    run("predict a.json rows.csv --output new.csv")
    assert_allclose(pd.read_csv("new.csv")["prediction"], expected.predict(SMALL))
    for line in "show a.json --size 1", "report a.json --output a.html", "score a.json rows.csv":
        assert "an average" in run(line, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"g": 10, "criterion": "aic"}, "only one"),
        ({"g": 10, "family": "poisson"}, "least squares"),
        ({"g": 0}, "above 0"),
        ({"criterion": "adj_r2"}, "no weights"),
        ({"model_prior": "flat"}, "unknown model_prior"),
        ({"model_prior": {"x9": 0.2}}, "x9"),
        ({"model_prior": [0.2]}, "1 probabilities for 2 terms"),
        ({"model_prior": {"x1": 1}}, "'x1' is 1; name it in include"),
        ({"model_prior": 1.5}, "at most 1"),
        ({"checkpoint": "run.ckpt"}, "needs a tolerance"),
        ({"min_size": 2, "exclusive": [["x0", "x1"]]}, "no model has a weight"),
    ],
)
@pytest.mark.filterwarnings("ignore:the counts vary")
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        average_models("n ~ x0 + x1", data=SMALL, **options)


@pytest.mark.filterwarnings("ignore:.*separat(es|ion)")
@pytest.mark.parametrize(("prior", "is_finite"), [(1e-6, True), (0.5, False)])
def test_an_infinite_coefficient_is_explained_and_counts_only_if_its_models_do(prior, is_finite):
    rng = np.random.default_rng(0)
    y, a = np.arange(200) % 2, rng.normal(size=200)
    b = a.copy()
    b[[1, 3]] += 1  # beside a, it fits these two events exactly
    frame = pd.DataFrame({"a": a, "b": b})
    with pytest.warns(UserWarning, match="infinite in models that"):
        found = average_models(frame, y, family="binomial", model_prior={"b": prior})
    assert np.isfinite(found.coef["a"]) == is_finite
