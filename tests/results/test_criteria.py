import numpy as np
import pytest

from parsubset import InputError, best_subsets

# Cement data of Woods, Steinour and Starke (1932), as given by Hald; the heat evolved is last.
HALD = np.array(
    [
        [7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10],
        [26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68],
        [6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8],
        [60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12],
        [78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4],
    ]
).T
X, Y = HALD[:, :4], HALD[:, 4]
WEIGHTS = [1, 2, 0.5, 0, 3, 1, 1, 2, 0.25, 1, 4, 1, 2]


@pytest.mark.parametrize(
    ("intercept", "weights", "from_r"),
    [
        (True, None, [57.9044831761, 0.9786783745, 0.9744140494, 64.3123927622, 66.5721901920]),
        (True, WEIGHTS, [93.4564208720, 0.9766306671, 0.9714374820, 64.2006812382, 66.1403078374]),
        (False, None, [3120.5086393, 0.9742294338, 0.9695438763, 114.142827024, 115.837675097]),
        (False, WEIGHTS, [4662.3293218, 0.9715156560, 0.9658187872, 109.11798383, 110.57270378]),
    ],
)
def test_figures_are_those_of_r(intercept, weights, from_r):
    row = best_subsets(X[:, :2], Y, intercept=intercept, weights=weights).table.iloc[-1]
    assert row[["rss", "r2", "adj_r2", "aic", "bic"]].tolist() == pytest.approx(from_r, rel=1e-9)


def test_cp_is_that_of_leaps():
    cp = best_subsets(X, Y).table["cp"].tolist()
    assert cp[1:] == pytest.approx([138.730833, 2.678242, 3.018233, 5], abs=1e-6)


@pytest.mark.parametrize("name", ["aic", "aicc", "bic", "cp", "adj_r2"])
def test_ranking_orders_models_as_the_criterion_does(name):
    result = best_subsets(X, Y, top=6, weights=WEIGHTS)
    expected = result.table.sort_values(name, ascending=name != "adj_r2").index
    assert result._subsets.leaders(name).tolist() == expected.tolist()


def test_sizes_without_a_criterion_are_ruled_out():
    result = best_subsets(X[:5], Y[:5])
    assert sorted(result.ranking("aic").index) == [0, 1, 2, 3]
    assert sorted(result.ranking("aicc").index) == [0, 1]
    with pytest.raises(InputError, match="Cp needs"):
        result.ranking("cp")
    with pytest.raises(InputError, match="AICc is undefined"):
        best_subsets(X[:5], Y[:5], min_size=2).best("aicc")


def test_wide_data_of_low_rank_still_has_cp():
    wide = best_subsets(np.tile(X, 4), Y).table
    assert wide["cp"].tolist() == pytest.approx(best_subsets(X, Y).table["cp"].tolist())


@pytest.mark.parametrize("name", ["aic", "aicc", "bic", "adj_r2"])
@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_exact_fit_wins(name, seed):
    x = np.random.default_rng(seed).normal(size=(40, 9))
    y = 3 + x[:, 2] / 7 - x[:, 6] / 3
    assert best_subsets(x, y, top=2).best(name).predictors == ("x2", "x6")
    assert best_subsets(x, y, criterion=name).table["predictors"].tolist() == [("x2", "x6")]
