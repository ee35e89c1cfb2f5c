"""What users do with a path, and how its input behaves."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import parsubset
from tests.solvers.paths.known import awkward

GROUPS = {"groups": [0, 1, 0, 1, 2, 2]}
METHODS = {
    "ridge": {},
    "pcr": {},
    "lasso": {},
    "adaptive_lasso": {},
    "lars": {},
    "group_lasso": GROUPS,
    "pc_lasso": GROUPS,
    "vp_lasso": {"folds": 3, "bootstraps": 3},
}
random = np.random.default_rng(0)
X = random.normal(size=(40, 6)) * [1, 2, 3, 1, 2, 3] + 5
Y = X[:, 0] - X[:, 1] + random.normal(size=40)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "f": list("uvwx") * 10, "y": Y})
RESPONSES = {
    "binomial": Y + 3 * random.normal(size=40) > 0,
    "poisson": random.poisson(np.exp(Y / 4)),
    "cox": np.column_stack(
        [np.ceil(5 * random.exponential(np.exp(-Y / 4))), np.arange(40) % 5 > 0]
    ),
}
pytestmark = pytest.mark.filterwarnings("error")


def fit(name, x=X, y=Y, **options):
    return getattr(parsubset, name)(x, y, **METHODS[name] | options)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("intercept", [True, False])
def test_table_coefficients_and_predictions_agree(name, intercept):
    path = fit(name, intercept=intercept)
    predicted = X @ path.coef.to_numpy().T + path.intercept.to_numpy()
    assert_allclose(path.predict(X), predicted, atol=1e-10)
    assert_allclose(path.table["rss"], ((Y[:, None] - predicted) ** 2).sum(axis=0))
    assert_allclose(path.model(-1).predict(X), predicted[:, -1])
    assert list(path.table["size"]) == list((path.coef != 0).sum(axis=1))
    assert path.intercept.any() == intercept


@pytest.mark.parametrize("name", ["ridge", "lasso", "adaptive_lasso", "lars", "group_lasso"])
@pytest.mark.parametrize("intercept", [True, False])
def test_lambda_zero_is_least_squares(name, intercept):
    expected = LinearRegression(fit_intercept=intercept).fit(X, Y).coef_
    assert_allclose(fit(name, lambdas=0, intercept=intercept).coef.iloc[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["pcr", "lasso", "adaptive_lasso", "group_lasso", "pc_lasso"])
def test_whole_weights_act_as_repeated_rows(name):
    weights = np.arange(40) % 4
    weighted = fit(name, weights=weights)
    repeated = fit(name, X.repeat(weights, 0), Y.repeat(weights))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)
    assert_allclose(weighted.table["rss"], repeated.table["rss"], rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "classes"), [("binomial", 2), ("multinomial", 3), ("poisson", 5)]
)
def test_whole_weights_act_as_repeated_rows_in_a_likelihood(family, classes):
    weights, y = np.arange(40) % 4, Y.argsort().argsort() * classes // 40
    options = {"family": family, "lambdas": [0.1, 0.01]}
    weighted = fit("lasso", X, y, weights=weights, **options)
    repeated = fit("lasso", X.repeat(weights, 0), y.repeat(weights), **options)
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-6)
    assert_allclose(weighted.table["deviance"], repeated.table["deviance"], rtol=1e-6)


@pytest.mark.parametrize("name", METHODS)
def test_units_do_not_matter(name):
    moved = X * [1e-9, 1, 1e9, 1, 1, 1e3] + [0, 0, 0, 0, 0, 1.7e9]
    usual, other = fit(name), fit(name, moved, Y * 1e-12)
    assert_allclose(other.predict(moved) * 1e12, usual.predict(X), atol=1e-6)


@pytest.mark.parametrize("name", ["lasso", "adaptive_lasso", "group_lasso"])
@pytest.mark.parametrize("family", RESPONSES)
def test_units_do_not_matter_in_a_likelihood(name, family):
    moved = X * [1e-9, 1, 1e9, 1, 1, 1e3] + [0, 0, 0, 0, 0, 1.7e9]
    usual, other = (fit(name, x, RESPONSES[family], family=family, include=2) for x in (X, moved))
    assert_allclose(other.table["deviance"], usual.table["deviance"], rtol=1e-6)
    assert_allclose(other.coef * moved.std(axis=0), usual.coef * X.std(axis=0), atol=1e-5)


@pytest.mark.parametrize("name", METHODS)
def test_included_columns_and_an_offset_are_regressed_out_first(name):
    weights, offset = np.linspace(1, 2, 40), np.sin(np.arange(40))
    path = fit(name, include=["x1", "x4"], offset=offset, weights=weights)
    residuals = Y[:, None] - path.predict(X, offset=offset)
    assert_allclose(weights * X[:, [1, 4]].T @ residuals, 0, atol=1e-8)
    assert_allclose(weights @ residuals**2, path.table["rss"])


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("form", [sparse.csr_array, np.float32])
def test_sparse_and_single_precision_give_the_same_path(name, form):
    x = X.round() * (X > 5)
    assert_allclose(fit(name, form(x)).predict(form(x)), fit(name, x).predict(x), atol=1e-9)


@pytest.mark.parametrize("name", METHODS)
def test_constant_predictors_give_the_mean(name):
    assert_allclose(fit(name, np.full((40, 6), 0.1)).predict(X), Y.mean())


@pytest.mark.parametrize("name", METHODS)
def test_dask_input_gives_the_same_path(name):
    path = fit(name, da.from_array(X, (15, 6)), da.from_array(Y, 15))
    assert_allclose(path.coef, fit(name).coef, atol=1e-6)


def test_pcr_matches_scikit_learn():
    predicted = fit("pcr").predict(X)
    for count in range(1, 7):
        pipeline = make_pipeline(StandardScaler(), PCA(count), LinearRegression())
        assert_allclose(predicted[:, count], pipeline.fit(X, Y).predict(X))


def test_wide_data_is_not_interpolated_by_gcv_and_has_no_cp():
    x, signal, random = awkward(0, 30, 80)
    y = signal + 3 * random.normal(size=30)
    assert parsubset.ridge(x, y).best().rss > 0.1 * 30 * y.var()
    with pytest.raises(ValueError, match="give sigma2"):
        parsubset.lars(x, y).best()
    assert parsubset.lars(x, y, sigma2=9).best().size < 20
    assert 0 < parsubset.adaptive_lasso(x, y).sizes[-1] < 30


def test_a_factor_is_a_group_and_gaps_are_dropped():
    frame = FRAME.assign(a=FRAME["a"].mask(FRAME.index == 3))
    path = parsubset.group_lasso("y ~ .", data=frame, groups=[["a", "b"]])
    assert path.settings["groups"].tolist() == [0, 0, 1, 1, 1]
    assert set(path.sizes) == {0, 2, 5}
    assert "39 rows (1 more dropped" in repr(path)
    predicted = path.predict(frame[["f", "b", "a"]])
    assert list(np.isnan(predicted[3])) == list(path.sizes > 0)


def test_labels_are_matched_by_name():
    labels = pd.Series({"x5": 1, "x0": 0, "x1": 1, "x2": 0, "x3": 2, "x4": 2})
    assert fit("group_lasso", groups=labels).settings["groups"].tolist() == [0, 1, 0, 2, 2, 1]


def test_groups_may_come_from_a_generator():
    path = fit("group_lasso", groups=([j, j + 3] for j in range(3)))
    assert path.settings["groups"].tolist() == [0, 1, 2, 0, 1, 2]


def test_classes_keep_their_labels():
    path = parsubset.lasso(
        "f ~ .", data=FRAME.assign(a=np.arange(40) % 4 == 0), family="multinomial"
    )
    assert list(path.intercept.columns) == list("uvwx")
    assert path.coef["u"].shape == (100, 3)
    new = FRAME.assign(a=True)
    assert_allclose(path.predict(new).sum(axis=2), 1)
    assert set(path.model(50).predict(new, kind="class")) == {"u"}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("kind", ["lambda", "fraction"])
def test_plots_draw_names_as_text(name, kind):
    path = fit(name, pd.DataFrame(X, columns=["$\\oops{$", "_b", *"cdef"]))
    ax = path.plot(kind, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert {"$\\oops{$", "_b"} <= {text.get_text() for text in ax.get_legend().get_texts()}


def test_names_stay_text_in_a_notebook_and_a_terminal():
    path = fit("lars", pd.DataFrame(X, columns=["<script>", "\x1b[2J", *"cdef"]))
    assert "&lt;script&gt;" in path._repr_html_()
    assert "\x1b" not in repr(path) + repr(path.model(-1))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("lasso", {"lambdas": [1, -1]}, "at least 0, not -1"),
        ("lasso", {"lambdas": []}, "lambdas must be"),
        ("ridge", {"lambdas": "small"}, "must be a number"),
        ("lasso", {"l1_ratio": 2}, "l1_ratio must be"),
        ("lasso", {"standardize": "no"}, "True or False"),
        ("lasso", {"x": X * [1, 1e170, 1, 1, 1, 1]}, "'x1' is too large or small"),
        ("lasso", {"y": Y * 1e-170}, "'y' is too large or small"),
        ("lasso", {"family": "gamma"}, "unknown family"),
        ("lasso", {"grouped": True}, "grouped is for"),
        ("lasso", {"family": "binomial"}, "40 classes"),
        ("lasso", {"family": "multinomial"}, "40 classes in 40 rows"),
        ("lasso", {"family": "poisson"}, "cannot be negative"),
        ("lasso", {"family": "binomial", "y": Y > 0, "lambdas": 0}, "must be positive"),
        ("lasso", {"y": np.full(40, 0.1)}, "constant"),
        ("lasso", {"family": "poisson", "y": np.zeros(40)}, "constant"),
        ("adaptive_lasso", {"gamma": 0}, "gamma must be"),
        ("lars", {"variant": "stagewise"}, "unknown variant"),
        ("group_lasso", {"groups": [0, 1]}, "2 labels for 6 columns"),
        ("group_lasso", {"groups": [0, 1, 1, None, 2, 2]}, "no label for column 'x3'"),
        ("group_lasso", {"groups": [["x0", "z"]]}, "'z'"),
        ("pc_lasso", {"ratio": 0}, "ratio must be"),
        ("pc_lasso", {"ratio": [0.5, 0.9]}, "one ratio"),
        ("pc_lasso", {"ratio": 0.5, "theta": 1}, "not both"),
        ("vp_lasso", {"folds": 41}, "only 40 rows"),
    ],
)
def test_bad_input_names_its_cause(name, options, message):
    with pytest.raises(parsubset.InputError, match=message):
        fit(name, **options)
