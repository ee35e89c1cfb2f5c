"""Default settings against the solutions in `reference/`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import parsubset
from tests.solvers.paths.known import cases, intercepts, load, problem, slopes

GLMNET = ["lasso", "elastic_net", "binomial", "poisson", "multinomial", "mgaussian"]


def assert_matches(path, case):
    assert_allclose(slopes(path).ravel(), np.ravel(case["coef"]), rtol=0, atol=1e-6)
    assert_allclose(intercepts(path).ravel(), np.ravel(case["intercept"]), rtol=0, atol=1e-6)
    assert path.converged.all()


def assert_whole_case(method, case, **options):
    x, y = problem(case)
    assert_matches(method(x, y, lambdas=case["lambda"], **options), case)
    default = method(x, y, **options)
    assert default.lambdas[0] == pytest.approx(case["lambda_max"], rel=1e-9)
    assert default.lambdas[-1] / default.lambdas[0] == pytest.approx(1e-2 if len(x) < 30 else 1e-4)
    assert len(default.lambdas) == 100
    assert default.sizes[0] == 0 < default.sizes[1]


@pytest.mark.parametrize("case", [case for name in GLMNET for case in cases(f"glmnet_{name}")])
def test_lasso_matches_glmnet(case):
    options = {"family": case["family"], "standardize": case["standardize"]}
    options["grouped"] = case.get("type_multinomial") == "grouped"
    alpha = case["alpha"]
    if case["family"] == "gaussian" and alpha < 1:  # glmnet divides this ridge term by sd(y)
        x, y = problem(case)
        factor = alpha + (1 - alpha) / y.std()
        lambdas = np.array(case["lambda"]) * factor
        path = parsubset.lasso(x, y, lambdas=lambdas, l1_ratio=alpha / factor, **options)
        assert_matches(path, case)
    else:
        assert_whole_case(parsubset.lasso, case, l1_ratio=alpha, **options)


@pytest.mark.parametrize("case", cases("glmnet_beside"), ids=lambda case: case["family"])
def test_cox_offsets_weights_and_included_columns_match_glmnet(case):
    tall, family = load("data_tall"), case["family"]
    x = pd.DataFrame(tall["X"]).add_prefix("x")
    data = x.assign(**load("glmnet_beside")["rows"], y=tall.get(f"y_{family}", tall["y"]))
    terms = [*x.columns, *["strata(stratum)"] * ("stratum" in case["uses"])]
    path = parsubset.lasso(
        f"{'Surv(time, event)' if family == 'cox' else 'y'} ~ {' + '.join(terms)}",
        data=data,
        family=family,
        l1_ratio=case["alpha"],
        lambdas=np.array(case["lambda"]) * 15 / (15 - len(case["include"])),
        include=case["include"],
        **{name: name for name in case["uses"] if name != "stratum"},
    )
    if family == "cox":  # our risks are relative to the average row
        weights = data["weights"] if "weights" in case["uses"] else None
        case = case | {"intercept": -np.dot(case["coef"], np.average(x, 0, weights))}
    assert_matches(path, case)


@pytest.mark.parametrize("case", cases("glmnet_adaptive"))
def test_adaptive_lasso_matches_glmnet(case):
    assert_whole_case(parsubset.adaptive_lasso, case, gamma=case["gamma"])


@pytest.mark.parametrize("case", cases("gglasso") + cases("sparse_group_lasso"))
def test_group_lasso_matches(case):
    options = {"groups": case.get("groups", load(case["data"])["groups"]), "standardize": False}
    assert_whole_case(parsubset.group_lasso, case, l1_ratio=case.get("alpha", 0), **options)


@pytest.mark.parametrize("case", cases("pclasso"))
def test_pc_lasso_matches_by_ratio_and_by_theta(case):
    options = {"groups": case["groups"], "standardize": False}
    for name in ("ratio", "theta"):
        assert_whole_case(parsubset.pc_lasso, case, **options, **{name: case[name]})


def test_ridge_matches_mass():
    case = load("ridge_longley")
    path = parsubset.ridge(*problem(case), lambdas=case["k"])
    assert_matches(path, case)
    assert_allclose(path.table["gcv"], case["GCV"], rtol=1e-8)
    assert_allclose(path.coef * problem(case)[0].std(axis=0), case["coef_scaled"], atol=1e-6)
    assert path.best().lam == case["k_GCV"]


@pytest.mark.parametrize("case", cases("lars_longley"))
def test_lars_matches_r(case):
    path = parsubset.lars(*problem(case), variant=case["type"])
    assert_matches(path, case)
    table = path.table
    assert_allclose(path.lambdas, case["lambda"], atol=1e-8)
    assert list(table["action"][1:]) == [f"{'+-'[a < 0]}x{abs(a) - 1}" for a in case["actions"]]
    assert list(table["size"]) == case["nonzeros"]
    assert_allclose(table["rss"], case["RSS"], rtol=1e-9)
    assert_allclose(table["cp"] + 2 * (case["Df"] - table["df"]), case["Cp"], atol=1e-6)
    assert path.best().row == case["best_step"]


def test_lars_on_longley_takes_twelve_steps_and_is_best_at_the_eighth():
    table = parsubset.lars(*problem({"data": "data_longley"})).table
    assert (table["step"].max(), table["cp"].argmin()) == (12, 8)
    assert table["cp"].min() == pytest.approx(3.485, abs=5e-4)
