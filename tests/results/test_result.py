from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 5)), columns=list("abcde"))
Y = X @ [1, 0.3, 0, 0, 0.2] + RNG.normal(size=40)


def stopped(result, proven):
    """The result as a time limit would have left it, with the RSS of open rows 25% above bound."""
    subsets = result._subsets
    bound = np.where(proven, subsets.found.objective, subsets.found.objective / 1.25)
    found = subsets.found._replace(proven=np.array(proven, bool), lower_bound=bound)
    stats = result.stats._replace(finished=False)
    return replace(result, _subsets=replace(subsets, found=found, stats=stats))


def test_table_has_the_documented_columns():
    expected = "size rank predictors rss r2 adj_r2 cp aic aicc bic proven lower_bound terms"
    assert best_subsets(X, Y).table.columns.tolist() == expected.split()


def test_editing_the_table_changes_no_model_or_report():
    result = best_subsets(X, Y)
    before = str(result), result.best().predictors
    del result.table["bic"]
    result.table.loc[:, ["size", "rank"]] = 0
    assert (str(result), result.best().predictors) == before


@pytest.mark.parametrize("proven", [[1, 1, 1, 0, 0, 1], [1] * 6])
def test_best_of_a_stopped_search_is_not_called_proven(proven):
    result = stopped(best_subsets(X, Y), proven)
    with pytest.warns(UserWarning, match="a better one may exist"):
        model = result.best()
    assert not model.proven and "not proven" in model.summary() and "stopped early" in str(result)
    assert str(result).count("gap 25%") == proven.count(0)


def test_a_search_by_one_criterion_does_not_answer_for_another():
    with pytest.raises(InputError, match="search by aic"):
        best_subsets(X, Y, criterion="bic", top=3).best("aic")


def test_text_fits_the_terminal_and_still_gives_every_model(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    x = pd.DataFrame(RNG.normal(size=(99, 20))).add_prefix("a_long_name_")
    text = str(best_subsets(x, RNG.normal(size=99)))
    assert max(map(len, text.splitlines())) <= 80
    assert text.count(" yes ") == 21 and all(name in text for name in x)


def test_a_long_table_shows_its_leading_ranks():
    text = str(best_subsets(RNG.normal(size=(40, 12)), Y, top=50))
    assert "Showing the leading" in text and 100 < text.count(" yes ") <= 130


def test_names_stay_text_in_a_notebook_and_a_terminal():
    x = X.assign(**{"<img src=x>": X["a"], "\x1b[2Jf": RNG.normal(size=40)})
    result = best_subsets(x, Y.rename("<script>"), top=3)
    page = result._repr_html_()
    assert "<img" not in page and "<script" not in page and "&lt;img src=x&gt;" in page
    assert "\x1b" not in str(result) + result.model(6).summary()


@pytest.mark.parametrize("name", ["aic", "aicc", "bic", "cp"])
@pytest.mark.parametrize("top", [None, 4])
def test_importance_and_average_follow_the_criterion_weights(name, top):
    result = best_subsets(X, Y, top=10)
    table = result.table.sort_values(name)[:top]
    weights = np.exp(-table[name].to_numpy() / 2)
    weights /= weights.sum()
    members = np.array([X.columns.isin(names) for names in table["predictors"]])
    found = result.importance(name, top)
    assert found["weight"].is_monotonic_decreasing
    np.testing.assert_allclose(found["frequency"][X.columns], members.mean(axis=0))
    np.testing.assert_allclose(found["weight"][X.columns], weights @ members)
    predictions = [result.model_at(row).predict(X) for row in table.index]
    np.testing.assert_allclose(result.predict_average(X, name, top), weights @ predictions)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"criterion": "adj_r2"}, "no weights"), ({"criterion": "r"}, "unknown"), ({"top": 0}, "top")],
)
def test_bad_weighing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        best_subsets(X, Y).importance(**options)
