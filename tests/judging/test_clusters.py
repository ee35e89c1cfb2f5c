import itertools

import numpy as np
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import config_context
from sklearn.model_selection import GroupKFold, KFold, cross_validate

import parsubset
from parsubset import InputError
from parsubset.design.preparing import prepare
from parsubset.selection.bootstrap import resampled
from parsubset.selection.folds import Arrangement, make_folds
from tests.judging.rows import ANSWERS, ROWS, reloaded, search

SLOPES = ["a", "b", "f[T.q]", "f[T.r]"]


@pytest.mark.parametrize("name", ANSWERS["clustered"])
def test_errors_are_those_of_sandwich(name, tmp_path):
    result = search(name, ROWS, cluster_by="site")
    for model in result.model(4), reloaded(result, tmp_path).model(4):
        assert_allclose(model.stderr[SLOPES], ANSWERS["clustered"][name], rtol=1e-4)
        assert_allclose(model.pvalues, 2 * stats.t.sf(abs(model.coef / model.stderr), 19))
        assert "20 clusters" in model.summary()


@pytest.mark.parametrize("name", ["gaussian", "binomial", "multinomial", "cox"])
def test_statsmodels_is_handed_the_clusters(name):
    model = search(name, ROWS, cluster_by="site").model(4)
    assert_allclose(np.ravel(model.to_statsmodels().bse), model.stderr, rtol=1e-5)


def test_a_random_intercept_has_the_sandwich_of_its_generalised_squares():
    model = search("mixed", ROWS, cluster_by="site").model(4)
    x = smf.ols("y ~ a + b + f", ROWS).exog[:, [0, 3, 4, 1, 2]]
    same = ROWS["site"].to_numpy()[:, None] == ROWS["site"].to_numpy()
    half = np.linalg.solve(
        model.parameters["group_variance"] * same + model.sigma**2 * np.eye(160), x
    )
    residuals = ROWS["y"].to_numpy() - x @ model.coef
    moves = half @ np.linalg.inv(x.T @ half)
    expected = moves.T @ (same * np.outer(residuals, residuals)) @ moves * 20 / 19 * 159 / 155
    assert_allclose(model.cov, expected, rtol=1e-5)
    with pytest.raises(InputError, match="no robust errors for a mixed model"):
        model.to_statsmodels()
    with pytest.raises(InputError, match="in several clusters of 's'"):
        search("mixed", ROWS, cluster_by="s")


@pytest.mark.parametrize("limit", [0.01, 0.1, 0.5])
def test_max_pvalue_goes_by_the_clustered_tests(limit):
    terms, allowed = ["a", "b", "f", "o", "v"], {()}
    for own in (c for size in range(1, 6) for c in itertools.combinations(terms, size)):
        fit = smf.ols(f"y ~ {' + '.join(own)}", ROWS).fit(
            cov_type="cluster", cov_kwds={"groups": ROWS["site"]}, use_t=True
        )
        if fit.wald_test_terms(scalar=True).table["pvalue"][1:].max() <= limit:
            allowed.add(own)
    options = {"cluster_by": "site", "max_pvalue": limit, "top": 40}
    result = parsubset.best_subsets(ROWS[[*terms, "y", "site"]], "y", **options)
    assert set(result.table["terms"]) == allowed


def test_a_term_too_wide_for_the_clusters_has_no_test():
    tests = search("gaussian", ROWS, cluster_by="s").model(4).anova()
    assert tests["pvalue"].isna().tolist() == [False, False, True]
    options = {"data": ROWS, "cluster_by": "site"}
    tests = parsubset.best_subsets("y ~ a + factor(site)", **options).model(20).anova()
    assert tests["pvalue"].isna().tolist() == [False, True]
    ruled = parsubset.best_subsets("y ~ a + factor(site)", max_pvalue=0.05, **options)
    assert ruled.sizes.tolist() == [0, 1]


def test_new_rows_of_an_array_have_the_column_of_the_clusters():
    x = ROWS[["site", "a"]].to_numpy()
    model = parsubset.best_subsets(x, ROWS["y"], cluster_by="x0").model(1)
    assert_allclose(model.predict(x), model.fitted)


def test_samples_and_folds_keep_clusters_whole():
    design = prepare(ROWS[["a", "y", "site"]], "y", cluster_by="site")
    site, sizes = ROWS["site"].to_numpy(), ROWS["site"].value_counts()
    assert design.encoding.names == ("a",)
    sample = resampled(design, 0, 0).sample
    for copy in range(20):
        (own,) = set(site[rows := sample.kept[sample.clusters == copy]])
        assert len(set(rows)) == sizes[own]
    for folds in 4, GroupKFold(3):
        for train, test in make_folds(design, folds, Arrangement()):
            assert set(site[train]).isdisjoint(site[test])
    with pytest.raises(InputError, match="split a cluster of 'site'"):
        make_folds(design, np.arange(160) % 2, Arrangement())
    checked = parsubset.cross_validate(
        "lasso", ROWS[["a", "b", "y", "site"]], "y", cluster_by="site"
    )
    assert checked.fit.names == ("a", "b")


def test_infer_finds_no_effect_in_what_only_marks_the_sites():
    random = np.random.default_rng(3)
    site = np.arange(30).repeat(20)
    data = {f"x{j}": random.normal(size=30)[site] for j in range(4)}
    data |= {"real": random.normal(size=600), "site": site}
    data["y"] = data["real"] + random.normal(size=30)[site] + random.normal(size=600) / 2

    def finds(**options):
        found = parsubset.infer("y ~ . - site", data=data, splits=20, **options)
        return found.table.query("pvalue < 0.05").index.tolist()

    assert len(finds()) > 1 and finds(cluster_by="site") == ["real"]


def test_bad_clusters_are_named():
    with pytest.raises(InputError, match="'site' has one"):
        search("gaussian", ROWS.assign(site=1), cluster_by="site")
    with pytest.raises(InputError, match="name of one column"):
        search("gaussian", ROWS, cluster_by=ROWS["site"])
    with pytest.raises(InputError, match="first in the clusters"):
        search("gaussian", ROWS, cluster_by="site").with_data(ROWS.assign(site=ROWS["w"]))


def test_estimators_are_routed_the_groups_of_their_folds():
    x, y, seen = ROWS[["a", "b", "o"]], ROWS["y"], []

    class Watched(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(len(set(groups)))
            return super().split(X, y, groups)

    estimator = parsubset.BestSubsetRegressor(ridge=[1, 10], cv=Watched(3))
    with config_context(enable_metadata_routing=True):
        cross_validate(estimator, x, y, cv=GroupKFold(2), params={"groups": ROWS["site"]})
    assert sum(seen) == 20 and len(seen) == 2
    for cv in None, 3, KFold(3):
        assert estimator.set_params(cv=cv).fit(x, y).support_[0]
    with pytest.raises(InputError, match="at most 2"):
        estimator.set_params(cv=None).fit(x, y, groups=ROWS["s"])
