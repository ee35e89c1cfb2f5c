"""Every method, for every family, against statsmodels."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import parsubset
from tests.selection import outcomes
from tests.selection.outcomes import DATA, FAMILIES, REQUIRES, N, call, coefficients, deviance

families = pytest.mark.parametrize("family", FAMILIES)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ALL = np.arange(N)


def deviances(family, rows):
    models = outcomes.models()
    return {t: deviance(family, t, coefficients(family, t, rows), rows) for t in models}


@cache
def of_all_rows(family):
    return deviances(family, ALL)


def best_of_size(losses, size):
    return min((t for t, width in outcomes.models().items() if width == size), key=losses.get)


@families
def test_all_subsets_has_every_models_deviance(family):
    found = sorted(loss for _, loss in call(parsubset.all_subsets, family, requires=REQUIRES))
    assert_allclose(found, sorted(loss for t, loss in of_all_rows(family).items() if t), rtol=1e-7)


@families
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_stepwise_has_its_models_deviance_and_the_optimum(family, direction):
    table = call(parsubset.stepwise, family, requires=REQUIRES, direction=direction).table
    losses = of_all_rows(family)
    found = table["rss" if family == "gaussian" else "deviance"]
    assert_allclose(found, [losses[terms] for terms in table["terms"]], rtol=1e-7)
    optima = [losses[best_of_size(losses, size)] for size in table["size"]]
    assert_allclose(table["lower_bound"], optima, rtol=1e-7)


@families
def test_a_folds_error_is_the_held_out_deviance_of_its_own_best_model(family):
    train, test = ALL[:100], ALL[100:]
    checked = call(
        parsubset.cross_validate, family, "best_subsets", folds=[(train, test)], requires=REQUIRES
    )
    losses, expected = deviances(family, train), []
    for size in checked.table["size"]:
        terms = best_of_size(losses, size)
        total = deviance(family, terms, coefficients(family, terms, train), ALL)
        expected.append(total - losses[terms])
    weight = 50 * (5 if family == "quasibinomial" else 1)
    if "weights" in FAMILIES[family][1]:
        weight = DATA["w"].iloc[test].sum()
    assert_allclose(checked.table["error"], np.array(expected) / weight, rtol=1e-6)


@families
def test_a_bootstrap_sample_has_its_own_best_model(family):
    found = call(
        parsubset.selection_frequency, family, requires=REQUIRES, size=4, samples=1, seed=3
    )
    rows = np.random.default_rng([3, 0]).integers(N, size=N)
    chosen = {name.split("[")[0] for name in found.index[found == 1]}
    assert chosen == set(best_of_size(deviances(family, rows), 4))


@families
def test_compare_holds_each_method_against_the_optimum(family):
    methods = ["best_subsets", "ridge_subsets", "lasso", "ridge", "group_lasso"]
    options = {"folds": 2, "inner_folds": 2, "include": "a", "ridge": [1, 10]}
    found = call(parsubset.compare, family, methods=methods, requires=REQUIRES, **options)
    table = found.table.set_index("method")
    loss = table["rss" if family == "gaussian" else "deviance"]
    terms = found.models["best_subsets"].terms
    assert loss["best_subsets"] == pytest.approx(of_all_rows(family)[terms])
    assert table["lower_bound"]["ridge"] == pytest.approx(of_all_rows(family)[outcomes.TERMS])
    assert table["refit_above_optimum"]["ridge"] == 0 < table["above_optimum"]["ridge"]
    assert (table["above_optimum"] >= table["refit_above_optimum"]).all()
    assert table["optimum_proven"].all()
    assert all("a" in model.predictors for model in found.models.values())


@pytest.mark.parametrize("family", ["gaussian", "cox"])
def test_threads_and_a_cluster_give_the_same_answers(family, client):
    def answers(**where):
        tuned = {"folds": 2, "inner_folds": 2, "methods": ["stepwise", "lasso"]}
        return [
            call(parsubset.selection_frequency, family, samples=4, **where),
            call(parsubset.infer, family, splits=4, **where).table.drop(columns="term"),
            call(parsubset.cross_validate, family, "lasso", folds=3, **where).errors,
            call(parsubset.cross_validate, family, "best_subsets", ridge=[0, 9], **where).errors,
            call(parsubset.compare, family, **tuned, **where).table["error"],
        ]

    for alone, threads, cluster in zip(
        answers(n_jobs=1), answers(n_jobs=2), answers(client=client), strict=True
    ):
        assert_allclose(threads, alone)
        assert_allclose(cluster, alone)
