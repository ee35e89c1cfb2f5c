"""Every method against a naive fit of each model's own formula."""

from functools import partial

import numpy as np
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import parsubset
from tests.selection.own_formula import problems, tied

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
pytestmark = pytest.mark.filterwarnings("ignore:the counts vary", "ignore:The design matrix")


def assert_rows_are_models(problem, table):
    losses = table["rss" if problem.family == "gaussian" else "deviance"]
    fits = [problem.models[frozenset(terms)] for terms in table["terms"]]
    assert table["size"].tolist() == [fit.size for fit in fits]
    assert table["size"].tolist() == list(map(len, table["predictors"]))
    assert_allclose(losses, [fit.loss for fit in fits], rtol=1e-7)


@quick
@given(problems(), st.sampled_from([1, 200]))
def test_a_search_by_size_has_the_best_models(problem, top):
    table = problem.call(parsubset.best_subsets, top=top).table
    assert_rows_are_models(problem, table)
    assert table["proven"].all()
    for size in {fit.size for fit in problem.models.values()}:
        losses = sorted(fit.loss for fit in problem.models.values() if fit.size == size)
        assert_allclose(table.query("size == @size")["lower_bound"], losses[:top], rtol=1e-7)


@quick
@given(problems(), st.sampled_from(["aic", "bic"]))
def test_a_search_by_criterion_has_the_best_models(problem, criterion):
    table = problem.call(parsubset.best_subsets, criterion=criterion, top=3).table
    assert_rows_are_models(problem, table)
    expected = np.sort(list(problem.scores(2 if criterion == "aic" else np.log(70)).values()))[:3]
    assert_allclose(table[criterion] - table[criterion][0], expected - expected[0], atol=1e-6)


@quick
@given(problems())
def test_each_model_predicts_as_its_own_formula_does(problem):
    result = problem.call(parsubset.best_subsets)
    shuffled = problem.frame[::-1]
    for row in range(len(result.table)):
        model = result.model_at(row)
        expected = problem.models[frozenset(model.terms)].mean
        assert_allclose(model.predict(shuffled), expected[::-1], rtol=1e-6, atol=1e-9)
    if problem.family == "gaussian" and (model := result.best()).size:
        refit = smf.wls(model.formula, problem.frame, weights=problem.frame["w"]).fit()
        assert refit.ssr == pytest.approx(model.rss)


@quick
@given(problems(), st.sampled_from(["forward", "backward", "both"]))
def test_stepwise_visits_models_and_knows_their_optimum(problem, direction):
    table = problem.call(parsubset.stepwise, direction=direction, n_jobs=1).table
    assert_rows_are_models(problem, table)
    optima = [problem.models[problem.best_of_size(size)[0]].loss for size in table["size"]]
    assert_allclose(table["lower_bound"], optima, rtol=1e-7)
    sizes = [fit.size for fit in problem.models.values()]
    assert table["size"].iloc[-1] == max(sizes)
    if direction != "backward":
        assert table["size"].iloc[0] == min(sizes)


@quick
@given(problems(), st.sampled_from(["natural", "lexicographic"]))
def test_all_subsets_streams_each_model_once(problem, order):
    stream = problem.call(parsubset.all_subsets, order=order)
    found = sorted((len(predictors), loss) for predictors, loss in stream)
    expected = sorted((fit.size, fit.loss) for fit in problem.models.values() if fit.size)
    assert_allclose(found, expected, rtol=1e-7)


@quick
@given(problems(["gaussian"]))
def test_the_estimator_takes_every_cell_of_each_term_as_a_group(problem):
    problem.hierarchy = False
    blocks = [problem.cells(term) for term in problem.terms]
    owners = np.repeat(problem.terms, [block.shape[1] for block in blocks])
    estimator = parsubset.BestSubsetRegressor(
        criterion="aic",
        groups=[np.flatnonzero(owners == term) for term in problem.terms],
        include=np.flatnonzero(np.isin(owners, problem.include)),
        fit_intercept=problem.intercept,
    )
    x = np.hstack(blocks)
    estimator.fit(x, problem.frame["y"], problem.frame["w"])
    terms = frozenset(owners[estimator.support_])
    assert terms in tied(problem.scores(2))
    assert_allclose(estimator.predict(x), problem.models[terms].mean, atol=1e-8)
    assert_allclose(x @ estimator.coef_ + estimator.intercept_, estimator.predict(x), atol=1e-8)


@quick
@given(problems())
def test_each_fold_searches_the_models_of_its_own_rows(problem):
    # The first fold lacks the row of the rare level.
    folds = [problem.on(np.flatnonzero(np.arange(70) % 3 != fold)) for fold in range(2)]
    splits = [(fold.rows, fold.determined()) for fold in folds]
    checked = problem.call(partial(parsubset.cross_validate, "best_subsets"), folds=splits)
    weights = problem.frame["w"] * (problem.frame["trials"] if problem.family == "binomial" else 1)
    for fold, (_, test), errors in zip(folds, splits, checked.errors, strict=True):
        for size, error in zip(checked.table["size"], errors, strict=True):
            # A model counts under the size that its terms have on all the rows.
            sizes = {terms: problem.fits[terms].size for terms in fold.models}
            rivals = [t for t in sizes if sizes[t] == size] or [t for t in sizes if sizes[t] < size]
            mean = min((fold.models[t] for t in rivals), key=lambda fit: fit.loss).mean
            with np.errstate(all="ignore"):
                expected = problem.losses(mean)[test].sum() / weights[test].sum()
            assert error == pytest.approx(expected, rel=1e-5)


@quick
@given(problems(), st.integers(0, 99))
def test_each_bootstrap_sample_searches_the_models_of_its_own_rows(problem, seed):
    found = problem.call(parsubset.selection_frequency, samples=2, seed=seed, criterion="bic")
    draws = [np.random.default_rng([seed, sample]).integers(70, size=70) for sample in range(2)]
    winners = [tied(problem.on(rows).scores(np.log(70))) for rows in draws]
    for column, share in found.items():
        names = {part[0] for part in column.split(":")}
        (term,) = [t for t in problem.terms if set(t.split(":")) == names] or [None]
        if term is not None:
            least = np.mean([all(term in terms for terms in ties) for ties in winners])
            most = np.mean([any(term in terms for terms in ties) for ties in winners])
            assert least <= share <= most
