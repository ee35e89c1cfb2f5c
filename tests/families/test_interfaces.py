"""Every family through every interface. The reference is a table of all its eight models."""

import io
from functools import cache
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_tweedie_deviance

import parsubset
from parsubset.cli import main
from parsubset.options.subsets import SearchFamily
from tests.families.cases import CALLS, FOLDER, NEW, ROWS, call
from tests.selection.conftest import client  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
TRAIN, TEST = np.arange(120), np.arange(120, len(ROWS))
POWERS = {"poisson": 1, "quasipoisson": 1, "gamma": 2, "tweedie": 1.3}


def run(name, function=parsubset.best_subsets, *first, rows=ROWS, **options):
    formula, own = call(name)
    return function(*first, formula, data=rows, **own, **options)


@cache
def whole(name):
    return run(name, top=3)


def losses(result):
    table = result.table.rename(columns={"rss": "deviance"})
    return dict(zip(table["terms"], table["deviance"], strict=True))


def by_aic(name):
    return whole(name).table.sort_values("aic")


def criteria(name, **_):
    found, expected = run(name, criterion="aic", top=3).table, by_aic(name)[:3]
    assert found["terms"].tolist() == expected["terms"].tolist()
    assert_allclose(found["aic"], expected["aic"])


def terms_and_rules(name, **_):
    ruled = run(name, top=3, exclusive=[["b", "f"]], max_pvalue=0.05)
    allowed = [
        model.terms
        for model in map(whole(name).model_at, range(8))
        if not {"b", "f"} <= set(model.terms) and all(pvalue(model, t) <= 0.05 for t in model.terms)
    ]
    assert losses(ruled) == pytest.approx({terms: losses(whole(name))[terms] for terms in allowed})


def pvalue(model, term):
    own = model.coef.index[model.coef.index.str.match(rf"{term}\b")]
    wald = model.coef[own] @ np.linalg.solve(model.cov.loc[own, own], model.coef[own])
    if model._design.family.estimates_dispersion:
        return stats.f.sf(wald / len(own), len(own), model.df_resid)
    return stats.chi2.sf(wald, len(own))


def checkpoint_and_cluster(name, folder, client):  # noqa: F811
    """With a cluster, a run without time stops after one node."""
    options = {"top": 3, "checkpoint": folder / "run.ckpt", "client": client}
    stopped = run(name, time_limit=0, **options)
    least = pd.Series(list(losses(whole(name)).values())).groupby(whole(name).sizes).min()
    first = stopped.table.query("rank == 1 and not proven")
    assert all(row.lower_bound <= least[row.size] + 1e-6 for row in first.itertuples())
    resumed = run(name, **options)
    assert resumed.stats.finished
    assert losses(resumed) == pytest.approx(losses(whole(name)))


def stepwise_and_all_subsets(name, **_):
    every, walked = losses(whole(name)), losses(run(name, parsubset.stepwise, direction="both"))
    assert walked == pytest.approx({terms: every[terms] for terms in walked})
    listed = sorted(loss for _, loss in run(name, parsubset.all_subsets))
    assert_allclose(listed, sorted(every.values())[:-1])  # but the empty model


def cross_validation(name, **_):
    checked = run(name, parsubset.cross_validate, "best_subsets", folds=[(TRAIN, TEST)], min_size=4)
    model, rows = run(name, rows=ROWS.iloc[TRAIN], min_size=4).model(4), ROWS.iloc[TEST]
    assert_allclose(checked.table["error"], held_out(name, model, rows), 1e-6)


def held_out(name, model, rows):
    side, mean = CALLS[name][0].split(" ~")[0], model.predict(rows)
    if side.startswith("Surv"):  # what the rows add to the deviance
        formula, link = f"{side} ~ a + offset(link)", model.predict(ROWS, "link")
        every, seen = (
            parsubset.best_subsets(formula, data=part, family="cox").model(0).deviance
            for part in (ROWS.assign(link=link), ROWS.assign(link=link).iloc[TRAIN])
        )
        return (every - seen) / len(rows)
    y = rows[side]
    if isinstance(mean, pd.DataFrame):
        return -2 * np.log([mean.loc[row, label] for row, label in y.items()]).mean()
    if side == "event":
        return -2 * stats.bernoulli.logpmf(y, mean).mean()
    if CALLS[name][1].get("family") == "negbinomial":
        theta, saturated = model.parameters.get("theta", 1.5), stats.poisson.logpmf(y, y)
        return 2 * (saturated - stats.nbinom.logpmf(y, theta, theta / (theta + mean))).mean()
    return mean_tweedie_deviance(y, mean, power=POWERS.get(name, 0))


def bootstrap_and_inference(name, **_):
    frequency = run(name, parsubset.selection_frequency, size=2, include="b", samples=2)
    assert frequency[frequency > 0].to_dict() == {"a": 1, "b": 1}
    table = run(name, parsubset.infer, size=1, include="a", exclude="f", splits=2).table
    table = table[table["term"] == "a"]
    coef = whole(name).model(4).coef[table.index]
    assert len(table) == (2 if name == "multinomial" else 1)
    assert ((table["low"] < coef) & (coef < table["high"])).all()
    assert (table["high"] - table["low"]).max() < 4


def judging(name, **_):
    model = whole(name).model(4)
    assert_allclose(model.anova()["pvalue"], [pvalue(model, term) for term in model.terms], 1e-6)
    part = run(name, rows=ROWS.iloc[TRAIN], min_size=4).model(4)
    assert_allclose(model.refit(ROWS.iloc[TRAIN]).coef, part.coef, 1e-5)
    assert np.isfinite(part.score(ROWS.iloc[TEST])).all()


def saving_plots_and_report(name, folder, **_):
    whole(name).save(folder / "result.json")
    loaded, model = parsubset.load(folder / "result.json"), whole(name).model(4)
    pd.testing.assert_frame_equal(loaded.table, whole(name).table)
    assert loaded.model(4).summary() == model.summary()
    assert_allclose(loaded.model(4).predict(NEW), model.predict(NEW))
    for kind in ("coefficients", "residuals"):
        assert loaded.model(4).plot(kind, data=ROWS, ax=Figure().subplots()).has_data()
    loaded.report(folder / "report.html")
    assert f"{loaded.table['bic'].min():.2f}" in (folder / "report.html").read_text("utf-8")


def command(name, folder, **_):
    formula, options = call(name)
    flags = [f"--{key}={','.join(np.atleast_1d(one).astype(str))}" for key, one in options.items()]
    ROWS.to_csv(rows := folder / "rows.csv", index=False)
    saved = folder / "result.json"
    shell("search", rows, "--formula", formula, *flags, "--criterion=aic", "--output", saved)
    found = pd.read_csv(io.StringIO(shell("predict", saved, FOLDER / "rows.csv")))[-len(NEW) :]
    assert_allclose(np.ravel(found), np.ravel(whole(name).best("aic").predict(NEW)), 1e-6)


def shell(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    "interface",
    [
        criteria,
        terms_and_rules,
        checkpoint_and_cluster,
        stepwise_and_all_subsets,
        cross_validation,
        bootstrap_and_inference,
        judging,
        saving_plots_and_report,
        command,
    ],
)
def test_every_family_through_every_interface(interface, name, tmp_path, client):  # noqa: F811
    interface(name, folder=tmp_path, client=client)


def test_no_family_is_left_out():
    tried = {options.get("family", "gaussian") for _, options in CALLS.values()}
    assert tried == set(get_args(SearchFamily))


@pytest.mark.parametrize(
    "name", ["poisson", "negbinomial", "fixed_theta", "gamma", "tweedie", "multinomial"]
)
def test_an_estimator_predicts_as_the_search_does(name):
    (side, options), x = CALLS[name], pd.get_dummies(ROWS[["a", "b", "f"]], drop_first=True)
    y, expected = ROWS[side.split()[0]], whole(name).model(4).predict(ROWS)
    if name == "multinomial":
        found = parsubset.BestSubsetClassifier(4).fit(x, y).predict_proba(x)
    else:
        found = parsubset.BestSubsetRegressor(4, **options).fit(x, y).predict(x)
    assert_allclose(found, expected, 1e-6)
