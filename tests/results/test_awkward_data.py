"""What users of other subset tools have run into, with the right behaviour."""

import tracemalloc
from fractions import Fraction
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets
from tests import naive

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 4)), columns=list("abcd"))
Y = pd.Series(X @ [2, 1, 0.5, 0] + RNG.normal(size=40), name="y")
LEVELS = pd.Series(list("pqrs") * 10)


def subsets(result):
    return [set(names) for names in result.table["predictors"]]


def assert_matches_the_oracle(result, x, y, top):
    expected = [rss for rows in naive.best_subsets(x, y, top).values() for rss, _ in rows]
    np.testing.assert_allclose(result.table["rss"], expected, atol=1e-18)


def assert_same_table(one, other):
    pd.testing.assert_frame_equal(one.table, other.table, rtol=1e-9)


def test_repeated_constant_and_zero_columns_are_named_and_never_listed():
    x = X.assign(again=X["b"], seven=7.0, zero=0.0, total=X["a"] + X["c"])
    result = best_subsets(x, Y, top=70)
    assert_matches_the_oracle(result, x, Y, 70)
    assert result.dependencies == {"again": ("b",), "seven": (), "zero": (), "total": ("a", "c")}
    assert "again is a linear function of b" in str(result) and "seven is constant" in str(result)


def test_any_full_rank_subset_of_a_factors_dummies_is_a_candidate():
    result = best_subsets(pd.get_dummies(LEVELS, dtype=float), Y, top=9)
    expected = [subset for size in range(4) for subset in combinations("pqrs", size)]
    assert sorted(result.table["predictors"]) == sorted(expected)
    assert result.dependencies == {"s": ("p", "q", "r")}


@pytest.mark.parametrize("k", [6, 7, 10])
def test_as_many_predictors_as_rows_or_more(k):
    x, y = np.random.default_rng(k).normal(size=(7, k)), Y[:7].to_numpy()
    result = best_subsets(x, y)
    assert_matches_the_oracle(result, x, y, 1)
    assert result.table["size"].max() == 6 and result.table["cp"].isna().all()
    assert all(result.best(name).size < 6 for name in ["aic", "aicc", "bic", "adj_r2"])


def test_wide_data_names_a_repeated_column_but_not_every_column_past_saturation():
    text = str(best_subsets(X[:4].assign(again=X["a"], e=X["d"] ** 2), Y[:4]))
    assert "again is a linear function of a," in text and text.count("linear function") == 1


def test_unix_times_give_the_table_of_rescaled_ones():
    seconds = np.random.default_rng(1).integers(86_400, size=40)
    raw, rescaled = X.assign(time=1.7e9 + seconds), X.assign(time=seconds / 86_400)
    assert_same_table(best_subsets(raw, Y, top=3), best_subsets(rescaled, Y, top=3))


def test_quartic_surface_in_raw_coordinates_has_the_exact_answer():
    rng = np.random.default_rng(2)
    lat, lon = rng.uniform(46, 49, 40), rng.uniform(-124, -121, 40)
    x = np.column_stack([lat**i * lon**j for i in range(5) for j in range(5 - i) if i + j])
    rows = np.array([[Fraction(value) for value in row] for row in [np.ones(40), *x.T, Y]])
    products = rows @ rows.T
    table = best_subsets(x, Y).table
    for row in table.itertuples():
        kept = [0, *(int(name[1:]) + 1 for name in row.predictors), -1]
        left = products[np.ix_(kept, kept)]
        while len(left) > 1:
            left = left[1:, 1:] - np.outer(left[0, 1:], left[0, 1:]) / left[0, 0]
        assert row.rss == pytest.approx(float(left[0, 0]), rel=1e-5)
    best = [rows[0][0] for rows in naive.best_subsets(x, Y).values()]
    np.testing.assert_allclose(table["rss"], best, rtol=1e-5)


def test_zero_weights_are_as_if_the_rows_were_gone():
    weights = np.arange(40) % 4
    kept = weights > 0
    zeros = best_subsets(X, Y, weights=weights)
    gone = best_subsets(X[kept], Y[kept], weights=weights[kept])
    assert_same_table(zeros, gone)
    pd.testing.assert_frame_equal(zeros.model(3).cov, gone.model(3).cov)


def test_rows_with_gaps_are_dropped_once_and_counted():
    x = X.assign(d=X["d"].where(X.index >= 3), sparse=X["a"].where(X.index >= 30))
    result = best_subsets(x, Y, exclude=["sparse"])
    assert_same_table(result, best_subsets(X[3:], Y[3:]))
    assert (result.n, result.dropped) == (37, 3) and "3 more dropped" in str(result)
    with pytest.warns(UserWarning, match="30 of 40 rows.*'sparse'"):
        best_subsets(x, Y)


def test_factors_enter_whole_and_interactions_with_their_main_effects():
    result = best_subsets("y ~ a * b + f", data=X.assign(y=Y, f=LEVELS), top=20)
    dummies = {"f[T.q]", "f[T.r]", "f[T.s]"}
    numeric = [set(), {"a"}, {"b"}, {"a", "b"}, {"a", "b", "a:b"}]
    expected = [*numeric, *(subset | dummies for subset in numeric)]
    assert sorted(map(sorted, subsets(result))) == sorted(map(sorted, expected))


def test_at_most_one_coding_of_a_variable_enters():
    codings = ["a", "cubed", "sign"]
    x = X.assign(cubed=X["a"] ** 3, sign=np.sign(X["a"]))
    found = subsets(best_subsets(x, Y, top=99, exclusive=[codings]))
    assert len(found) == 4 * 2**3 and all(len(subset & set(codings)) <= 1 for subset in found)


def test_included_variables_are_in_every_model_and_count_in_its_size():
    result = best_subsets(X, Y, include=["c", "d"])
    assert subsets(result) == [set("cd"), set("acd"), set("abcd")]
    assert result.table["size"].tolist() == [2, 3, 4]
    with pytest.raises(InputError, match="exclusive"):
        best_subsets(X, Y, include=["c", "d"], exclusive=[["c", "d"]])


@pytest.mark.parametrize("intercept", [True, False])
def test_the_full_model_has_cp_equal_to_p(intercept):
    full = best_subsets(X.assign(again=X["a"]), Y, intercept=intercept).table.iloc[-1]
    assert full["cp"] == pytest.approx(4 + intercept)


def test_predict_matches_columns_by_name_and_gives_nan_for_a_gap():
    model = best_subsets(X, Y).model(2)
    expected = model.coef["Intercept"] + X[["a", "b"]] @ model.coef[["a", "b"]]
    new = X[["d", "b", "a"]].assign(note="text", d=np.nan, a=X["a"].where(X.index != 5))
    np.testing.assert_allclose(model.predict(new), expected.where(X.index != 5))


def test_awkward_names_come_back_unchanged():
    names = ["body mass", "x.1", "âge", "dose (mg) [raw]"]
    frame = X.set_axis(names, axis=1)
    for result in best_subsets(frame, Y), best_subsets("y ~ .", data=frame.assign(y=Y)):
        assert result.model(4).predictors == tuple(names)
        np.testing.assert_allclose(result.model(4).predict(frame).mean(), Y.mean())


def test_a_long_run_has_a_bar_flat_memory_and_a_checkpoint(tmp_path, capfd):
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(150, 120)), rng.normal(size=150)
    options = {"time_limit": 1, "checkpoint": tmp_path / "run.ckpt", "n_jobs": 1, "progress": True}
    first = best_subsets(x, y, **options)
    tracemalloc.start()
    second = best_subsets(x, y, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not second.stats.finished and options["checkpoint"].exists() and peak < 200e6
    assert (second.table["rss"] <= first.table["rss"]).all()
    assert "proven" in capfd.readouterr().err


def test_a_constant_response_is_an_error():
    with pytest.raises(InputError, match="constant"):
        best_subsets(X, np.full(40, 0.1))


def test_a_response_among_the_predictors_is_reported_as_an_exact_fit():
    result = best_subsets(X.assign(copy=Y), Y)
    assert result.table["rss"][1:].eq(0).all() and "Exact fit from size 1" in str(result)
    assert result.best().predictors == ("copy",) and "exact fit" in result.best().summary()
