import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as splitters

import parsubset
from parsubset.design.preparing import prepare
from parsubset.families.named import FAMILIES
from parsubset.selection.folds import Arrangement, make_folds
from tests.selection.outcomes import DATA, N

ROWS = DATA[["a", "b", "site", "y"]].assign(b=DATA["b"].mask(np.arange(N) % 40 == 3))
LABELS = np.arange(N) % 3
DAYS = pd.date_range("2024-01-01", periods=N // 5).repeat(5)[::-1]


def errors(folds, data=ROWS, **options):
    found = parsubset.cross_validate(
        "lasso", "y ~ a + b", data=data, folds=folds, lambdas=0.1, **options
    )
    return found.errors[:, 0]


def test_labels_splits_masks_and_splitters_all_count_the_rows_given():
    expected = errors(LABELS[ROWS["b"].notna()], ROWS.dropna())
    masks = [(label != LABELS, label == LABELS) for label in range(3)]
    splitter = splitters.PredefinedSplit(LABELS)
    for folds in LABELS, list(LABELS), masks, splitter, splitter.split():
        assert_allclose(errors(folds), expected)


def test_a_split_that_holds_out_only_dropped_rows_is_passed_over():
    assert len(errors(splitters.LeaveOneOut(), ROWS[:12])) == 11


def test_groups_reach_a_splitter_by_either_keyword():
    splitter, expected = splitters.LeaveOneGroupOut(), errors(ROWS["site"])
    for options in {"groups": ROWS["site"]}, {"groups": "site"}, {"fold_groups": "site"}:
        assert_allclose(errors(splitter, **options), expected)


@pytest.mark.parametrize("options", [{"folds": "site"}, {"folds": 3, "fold_groups": "site"}])
def test_a_column_that_arranges_the_folds_is_no_candidate(options):
    assert parsubset.cross_validate("stepwise", ROWS, "y", **options).fit.names == ("a", "b")


def test_dask_rows_keep_their_groups_through_a_shuffle():
    shuffled = dd.from_pandas(ROWS, npartitions=4).shuffle("a")
    assert_allclose(errors("site", shuffled), errors("site"))
    with pytest.raises(parsubset.InputError, match="give fold_groups as a column's name"):
        errors(3, shuffled, fold_groups=shuffled["site"])


def test_a_group_is_held_out_whole_and_once():
    groups = np.random.default_rng(0).integers(20, size=N)
    folds = make_folds(prepare(DATA["a"], DATA["y"]), 4, Arrangement(groups=groups))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(N))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in folds)
    assert np.ptp([len(fold.test) for fold in folds]) <= 5


@pytest.mark.parametrize("times", [DAYS, DAYS.astype(str).tolist(), DAYS.day_of_year.to_numpy()])
def test_each_time_is_predicted_from_earlier_ones(times):
    rows = np.arange(N)
    expected = errors([(rows[100:], rows[50:100]), (rows[50:], rows[:50])])
    assert_allclose(errors(2, fold_time=times), expected)


@pytest.mark.parametrize("kind", ["binomial", "cox"])
def test_events_are_spread_evenly(kind):
    events = np.arange(N) % 15 == 0
    y = events if kind == "binomial" else np.column_stack([DATA["time"], events])
    for seed in range(5):
        folds = make_folds(prepare(DATA["a"], y, family=FAMILIES[kind]()), 5, Arrangement(seed))
        assert [(len(test), events[test].sum()) for _, test in folds] == [(30, 2)] * 5


def test_compare_tunes_by_the_same_groups():
    x, y, sites = DATA[["a", "b"]], DATA["y"], DATA["site"]
    found = parsubset.compare(x, y, methods="lasso", folds=2, inner_folds=3, fold_groups=sites)
    tuned = parsubset.cross_validate("lasso", x, y, folds=3, fold_groups=sites)
    at_random = parsubset.cross_validate("lasso", x, y, folds=3)
    assert found.models["lasso"].lam == tuned.best().lam != at_random.best().lam


@pytest.mark.parametrize(
    ("folds", "options", "message"),
    [
        (7, {"fold_groups": "site"}, "fold_groups has values for at most 6"),
        (3, {"fold_groups": "place"}, "fold_groups 'place' is not in the data"),
        (3, {"fold_groups": ROWS["site"][::-1]}, "different indexes"),
        (3, {"fold_time": "site"}, "fold_time has '.' in row 1; .* 2024-01-31"),
        (3, {"fold_time": 5}, "fold_time has 1 labels"),
        (3, {"fold_time": "a", "fold_groups": "site"}, "not both"),
        (LABELS, {"fold_time": "a"}, "goes with a number of folds"),
        (splitters.GroupKFold(3), {}, "splitter cannot split"),
        (splitters.KFold, {}, "folds must be"),
        ([([0, 1], [1, 2])], {}, "split 1 must be a pair"),
        ([([0, 1], [N])], {}, "split 1 must be a pair"),
        ([([3], [4])], {}, "split 1 has no complete rows to fit"),
        ([], {}, "no split"),
    ],
)
def test_bad_folds_name_their_fault(folds, options, message):
    with pytest.raises(parsubset.InputError, match=message):
        errors(folds, **options)
