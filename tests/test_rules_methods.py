"""The rules on a fit reach every method, file, worker and command."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import parsubset
from parsubset import InputError, best_subsets
from parsubset.cli import main
from tests import ruled

RULES = {"signs": "marginal", "max_vif": 3, "max_pvalue": 0.2}
LINEAR = ruled.draw(6, k=9)
EVENTS = ruled.draw(6, "binomial", k=6, extras=("factors",))
NO_INTERCEPT = ruled.draw(6, k=6, intercept=False, extras=("units",))
KINDS = pytest.mark.parametrize(
    "models", [LINEAR, EVENTS, NO_INTERCEPT], ids=["linear", "events", "no intercept"]
)


def rows_of(models, result):
    return [models.row(terms) for terms in result.table["terms"]]


@KINDS
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_steps_keep_the_rules_and_are_held_against_the_best_that_do(models, direction):
    result = parsubset.stepwise(**models.keywords(), direction=direction, **RULES)
    allowed, table = models.allowed(RULES), result.table
    assert len(table) > 1 and allowed[rows_of(models, result)].all()
    best = [models.value[allowed & (models.size == size)].min() for size in table["size"]]
    np.testing.assert_allclose(table["lower_bound"], best, 1e-7)


def test_each_forward_step_is_the_best_that_is_allowed():
    allowed, rows = LINEAR.allowed(RULES), [0]
    while True:
        has = LINEAR.has[rows[-1]]
        steps = allowed & LINEAR.has[:, has].all(1) & (LINEAR.size == has.sum() + 1)
        if not steps.any():
            break
        rows.append(np.where(steps, LINEAR.value, np.inf).argmin())
    assert rows_of(LINEAR, parsubset.stepwise(**LINEAR.keywords(), **RULES)) == rows
    with pytest.raises(InputError, match="no model on the way keeps bounds"):
        parsubset.stepwise(**LINEAR.keywords(), include=["x0"], bounds={"x0": (98, 99)})


@KINDS
def test_every_allowed_model_is_streamed_and_weighed(models):
    allowed = models.allowed(RULES)
    streamed = parsubset.all_subsets(**models.keywords(), **RULES)
    expected = sorted(models.value[allowed & (models.size > 0)])
    np.testing.assert_allclose(sorted(rss for _, rss in streamed), expected)
    weights = softmax(-models.score(models.value, models.size, "aic")[allowed] / 2)
    found = models.search(**RULES).importance("aic", by="term")["weight"][models.terms]
    np.testing.assert_allclose(found, weights @ models.has[allowed], atol=1e-6)


@pytest.mark.parametrize("models", [LINEAR, NO_INTERCEPT], ids=["intercept", "none"])
def test_each_fold_keeps_the_rules_on_its_own_rows(models):
    halves = np.array_split(np.arange(models.n), 2)
    options, errors = RULES | {"max_size": 2}, []
    for train, test in halves, halves[::-1]:
        own = ruled.Models(models.data.iloc[train], models.terms, intercept=models.intercept)
        pairs = own.allowed(options) & (own.size == 2)
        slopes = np.nan_to_num(own.slopes[np.where(pairs, own.value, np.inf).argmin()])
        residuals = models.y - models.x @ slopes
        errors += [*residuals[test] - residuals[train].mean() * models.intercept]
    checked = parsubset.cross_validate(
        "best_subsets", **models.keywords(), folds=[halves, halves[::-1]], **options
    )
    assert checked.table["error"].iloc[-1] == pytest.approx(np.mean(np.square(errors)))


def test_a_search_that_starts_from_another_penaltys_models_judges_them_again():
    options = {"bounds": (-float(np.nanmedian(abs(LINEAR.slopes))), None), "max_size": 4}
    given = LINEAR.keywords() | {"ridge": [1.0, 500.0]}
    for fit in parsubset.cross_validate("best_subsets", **given, folds=3, **options).fits:
        ruled.Models(LINEAR.data, LINEAR.terms, ridge=fit.model(1).ridge).check(fit, options)


def test_resampling_never_chooses_a_term_whose_sign_is_wrong():
    x, noise = np.split(np.random.default_rng(0).normal(size=(80, 4)), [3], axis=1)
    given = {"X": x, "y": 3 * x[:, 0] - 3 * x[:, 1] + noise[:, 0], "signs": 1, "n_jobs": 1}
    shares = parsubset.selection_frequency(**given, samples=10)
    assert shares[["x0", "x1"]].tolist() == [1, 0]
    assert parsubset.infer(**given, splits=6).table["frequency"][:2].tolist() == [1, 0]
    table = parsubset.compare(**given, methods=["best_subsets", "stepwise", "lasso"]).table
    assert table["error"].iloc[:2].min() > 4 * table["error"].iloc[2]  # the lasso has no rules


@pytest.mark.parametrize(
    ("kind", "models"),
    [(parsubset.BestSubsetRegressor, LINEAR), (parsubset.BestSubsetClassifier, EVENTS)],
)
def test_estimators_are_cloned_pickled_and_tuned_with_their_rules(kind, models):
    x, y = models.data[models.numeric], models.data["y"]
    estimator = kind(criterion="aic", signs={"x0": -1, "x1": 1}, bounds=(-1, 1), max_pvalue=0.3)
    grid = GridSearchCV(clone(estimator), {"max_vif": [1.2, 1.5]}, cv=2).fit(x, y)
    model = pickle.loads(pickle.dumps(grid.best_estimator_)).model_
    options = {name: getattr(grid.best_estimator_, name) for name in [*RULES, "bounds"]}
    allowed = models.allowed(options) & ~models.has[:, len(models.numeric) :].any(1)
    best = np.where(allowed, models.score(models.value, models.size, "aic"), np.inf).argmin()
    assert models.row(model.terms) == best
    assert model.vif.max() == pytest.approx(models.vifs[best].max())


@KINDS
def test_a_saved_result_keeps_its_rules_cost_and_vifs(models, tmp_path):
    result = models.search(criterion="aic", top=1000, **RULES)
    first, second = tmp_path / "1.json", tmp_path / "2.json"
    result.save(first)
    (loaded := parsubset.load(first)).save(second)
    assert first.read_text(encoding="utf-8") == second.read_text() and str(loaded) == str(result)
    assert loaded.cost_of_rules() == result.cost_of_rules()
    assert loaded.best().summary() == result.best().summary()
    assert loaded.model(0).vif.empty
    if models is not LINEAR:
        for call in loaded.importance, lambda: loaded.cost_of_rules(time_limit=9):
            with pytest.raises(InputError, match="data="):
                call()
    assert loaded.cost_of_rules(9, data=models.data).terms == result.cost_of_rules().terms

    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    cost = "Without the rules" if loaded.cost_of_rules().ahead else "The rules cost nothing"
    assert ">VIF<" in page and "max_vif=3" in page and cost in page


def test_a_checkpoint_resumes_under_the_same_rules_only(tmp_path):
    options = {"signs": {"x0": 1, "x1": -1}, "max_pvalue": 0.2, "top": 3}
    given = {"checkpoint": tmp_path / "run.ckpt"} | options
    assert not EVENTS.search(**given, time_limit=0).stats.finished
    for change in {"signs": {"x0": 1}}, {"max_vif": 9}, {"signs": None, "max_pvalue": None}:
        with pytest.raises(InputError, match="it has other rules"):
            EVENTS.search(**given | change)
    EVENTS.check(EVENTS.search(**given | {"signs": {"x1": -1, "x0": 1}}), options)


def test_workers_keep_the_rules():
    sampled = ruled.draw(6, "binomial", k=6, extras=("weights",))
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with Client(n_workers=1, threads_per_worker=2, set_as_default=False, **where) as client:
        for models in LINEAR, sampled:
            result = models.search(client=client, n_jobs=None, depth=2, top=3, **RULES)
            assert result.stats.tasks > 1
            models.check(result, RULES | {"top": 3})


@KINDS
@pytest.mark.parametrize("options", [RULES, {"max_pvalue": 0.2}], ids=["all", "p-values"])
def test_dask_data(models, options):
    given = models.keywords() | {"data": dd.from_pandas(models.data, npartitions=3)}
    models.check(best_subsets(**given, **options), options)


@pytest.fixture
def command(tmp_path):
    LINEAR.data.to_csv(tmp_path / "rows.csv", index=False)
    start = ["search", str(tmp_path / "rows.csv"), "--target", "y"]
    return lambda line: CliRunner().invoke(main, start + line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("--signs marginal --max-vif 3 --max-pvalue 0.2", RULES),
        ("--signs -1 --max-correlation 0.5", {"signs": -1, "max_correlation": 0.5}),
        ("--signs x0=1,x1=- --signs x2=marginal", {"signs": {"x0": 1, "x1": -1, "x2": "marginal"}}),
        ("--signs x0,3=-1", {"signs": {"x0": -1, "x3": -1}}),
        ("--bounds -0.5,0.5", {"bounds": (-0.5, 0.5)}),
        ("--bounds x0=0, --bounds x1=,0.1", {"bounds": {"x0": (0, None), "x1": (None, 0.1)}}),
    ],
)
def test_the_command(command, line, options, tmp_path):
    assert command(f"{line} --output {tmp_path / 'found.json'}").exit_code == 0
    found, expected = parsubset.load(tmp_path / "found.json"), LINEAR.search(**options)
    pd.testing.assert_frame_equal(found.table, expected.table)
    assert str(found) == str(expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--signs 1,-1", "--signs takes the form age=1,income=-1"),
        ("--signs x0=2", "--signs takes the form"),
        ("--bounds 0,1 --bounds x0=0,2", "--bounds takes the form dose=0,2"),
        ("--bounds x0=2,1", "empty range"),
    ],
)
def test_the_command_refuses(command, line, message):
    done = command(line)
    assert done.exit_code == 2 and message in done.output
