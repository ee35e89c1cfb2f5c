import io
import itertools

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import parsubset
from parsubset.cli import main
from tests.judging.rows import CALLS, NEW, ROWS, TRAIN, reloaded, search


def test_optimism_is_that_of_a_naive_bootstrap():
    x, y = ROWS[["a", "b", "o", "v"]].to_numpy(), ROWS["y"].to_numpy()
    x, subsets = (
        np.insert(x, 0, 1, axis=1),
        [[0, *c] for k in range(5) for c in itertools.combinations(range(1, 5), k)],
    )

    def choose(rows):
        fits = [(own, *np.linalg.lstsq(x[rows][:, own], y[rows])[:2]) for own in subsets]
        return min(fits, key=lambda fit: 160 * np.log(fit[2][0]) + 2 * len(fit[0]))[:2]

    def measures(own, coef, rows):
        mean = x[rows][:, own] @ coef
        square = np.mean((y[rows] - mean) ** 2)
        return np.array([1 - square / y[rows].var(), square**0.5, np.polyfit(mean, y[rows], 1)[0]])

    every, excesses, counts = np.arange(160), [], np.zeros(5)
    for sample in range(20):
        own, coef = choose(rows := np.random.default_rng([7, sample]).integers(160, size=160))
        excesses.append(measures(own, coef, rows) - measures(own, coef, every))
        counts[own] += 1
    found = parsubset.validate(x[:, 1:], y, samples=20, seed=7, criterion="aic")
    apparent, excess = measures(*choose(every), every), np.mean(excesses, axis=0)
    assert_allclose(found.table.T, [apparent, excess, apparent - excess])
    assert_allclose(found.frequency.sort_index(), counts[1:] / 20)


@pytest.mark.parametrize("name", CALLS)
def test_every_family_is_validated_and_saved(name, tmp_path):
    times = {"times": [3, 8]} if name == "late" else {}
    found = search(name, ROWS, parsubset.validate, samples=6, criterion="aic", **times)
    assert_allclose(found.table["apparent"], found.model.score(ROWS, **times))
    assert np.isfinite(found.table).all(axis=None) and np.isfinite(found.calibration).all(axis=None)
    loaded = reloaded(found, tmp_path)
    assert_frame_equal(loaded.table, found.table)
    assert_frame_equal(loaded.calibration, found.calibration)
    assert str(loaded) == str(found) and loaded.model.terms == found.model.terms
    assert len(loaded.plot("frequency", ax=Figure().subplots()).patches) == 3
    clustered = search(name, ROWS, parsubset.validate, samples=3, cluster_by="site", size=4)
    assert np.isfinite(clustered.table).all(axis=None)


def test_a_model_of_noise_is_corrected_towards_chance():
    x = np.random.default_rng(0).normal(size=(150, 15))
    found = parsubset.validate(x[:, 1:], x[:, 0] > 0, family="binomial", size=3, samples=30)
    apparent, _, corrected = found.table.loc["auc"]
    assert apparent > 0.6 and corrected < apparent - 0.06
    curve = found.calibration
    slopes = np.polyfit(curve["predicted"], curve[["apparent", "corrected"]], 1)[0]
    assert slopes[1] < 0.7 * slopes[0]


def test_the_answer_is_the_same_wherever_it_runs():
    options = {"method": parsubset.validate, "samples": 8, "times": 5, "cluster_by": "site"}
    alone = search("late", n_jobs=1, **options)
    with Client(
        processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as client:
        others = [search("late", client=client, **options), search("late", n_jobs=2, **options)]
    for other in others:
        assert_frame_equal(other.table, alone.table, check_exact=True)
        assert_frame_equal(other.calibration, alone.calibration, check_exact=True)


def test_the_command_validates_scores_and_predicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"train": TRAIN, "new": NEW, "all": ROWS}.items():
        rows.to_csv(f"{name}.csv", index=False)

    def run(words, *more):
        done = CliRunner().invoke(main, [*words.split(), *more], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return pd.read_csv(io.StringIO(done.stdout), index_col=0)

    options = "--family cox --cluster-by site --samples 5 --times 5 --size 4 --format csv"
    table = run(
        f"validate train.csv {options} --output v.json --plot v.png --report v.html",
        "--formula",
        CALLS["late"][0],
    )
    found = search("late", TRAIN, parsubset.validate, cluster_by="site", samples=5, times=5, size=4)
    model = found.model
    assert_allclose(table, found.table)
    assert_allclose(run("show v.json --format csv --plot f.png --plot-kind frequency"), table)
    scores = run("score v.json new.csv --times 5 --format csv --plot roc.png --plot-kind roc")
    assert_allclose(scores["score"], model.score(NEW, times=5))
    curves = run("predict v.json new.csv --id site --kind survival --times 1,5")
    assert list(curves) == ["survival_1", "survival_5"]
    assert_allclose(curves, model.predict(NEW, "survival", times=[1, 5]))
    assert_allclose(
        run("show v.json --anova --refit all.csv --format csv"), model.refit(ROWS).anova()
    )
    assert_allclose(
        run("show v.json --hazards-test --data train.csv --format csv"), model.hazards_test()
    )
    assert set(
        run("show v.json --effects --format csv --plot e.png --plot-kind effects").index
    ) == set("abf")
    assert len(list(tmp_path.glob("*.png"))) == 4
    report = "report v.json --external new.csv --output new.html"
    assert CliRunner().invoke(main, report.split()).exit_code == 0
    for page, figures in ("v.html", table["corrected"]), ("new.html", scores["score"]):
        assert all(f">{x:.3f}<" in (tmp_path / page).read_text("utf-8") for x in figures)
