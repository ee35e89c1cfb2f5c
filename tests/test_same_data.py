"""Other data is never taken for the same, and a result owns what it keeps."""

import gc
import weakref

import numpy as np
import pytest
from scipy import sparse

from parsubset import InputError, best_subsets, load
from parsubset.design import design, preparing

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 70)) * (RNG.random((60, 70)) < 0.5)
EVENTS = 1 * (X[:, 0] + RNG.normal(size=60) > 0)


def flipped(x):
    x[:, 68] *= -1


def exchanged_within_a_class(x):
    rows = np.flatnonzero(EVENTS)
    x[rows, 68] = x[rows[::-1], 68]


def shuffled(x):
    x[:, 68] = x[::-1, 68].copy()


def nudged(x):
    x[5, 68] += 1e-7


@pytest.mark.parametrize("change", [flipped, shuffled, exchanged_within_a_class, nudged])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"family": "binomial", "ridge": 9}])
def test_one_check_names_the_column_for_checkpoints_and_results(tmp_path, change, form, options):
    def search(x, y):
        return best_subsets(form(x), y, max_size=1, checkpoint=tmp_path / "c", **options)

    search(X, EVENTS).save(tmp_path / "r")
    assert load(tmp_path / "r", data=(form(X[::-1]), EVENTS[::-1])).table.equals(
        load(tmp_path / "r").table
    )
    assert search(X[::-1], EVENTS[::-1]).stats.finished
    change(x := X.copy())
    for use in lambda: search(x, EVENTS), lambda: load(tmp_path / "r", data=(form(x), EVENTS)):
        with pytest.raises(
            InputError, match="share a row" if "exch" in change.__name__ else "'x68'"
        ):
            use()


@pytest.mark.parametrize("limit", [0, 10**6])
@pytest.mark.parametrize("options", [{}, {"family": "binomial"}, {"ridge": 9}])
def test_a_result_keeps_nothing_of_the_callers_array(monkeypatch, tmp_path, limit, options):
    expected = best_subsets(X, EVENTS, max_size=2, **options).model(2)
    monkeypatch.setattr(preparing, "MOST_COPIED_CELLS", limit)
    x, y = X.copy(), EVENTS.astype(float)
    result, watched = best_subsets(x, y, max_size=2, **options), weakref.ref(x)
    x[:], y[:] = 1, 0
    del x
    gc.collect()
    assert watched() is None
    np.testing.assert_allclose(result.model(2).coef, expected.coef)
    np.testing.assert_allclose(result.model(2).residuals, expected.residuals, atol=1e-12)
    result.save(tmp_path / "r")
    assert load(tmp_path / "r", data=(X, EVENTS)).n == 60


def test_a_result_of_too_many_cells_keeps_its_fits_and_asks_for_the_rows(monkeypatch):
    expected = best_subsets(X, EVENTS, max_size=2, family="binomial").model(2)
    monkeypatch.setattr(preparing, "MOST_COPIED_CELLS", 0)
    monkeypatch.setattr(design.Design.snapshot, "__defaults__", (0,))
    model = best_subsets(X, EVENTS, max_size=2, family="binomial").model(2)
    np.testing.assert_allclose(model.coef, expected.coef)
    with pytest.raises(InputError, match="needs the rows"):
        _ = model.residuals
    np.testing.assert_allclose(model.with_data((X, EVENTS)).residuals, expected.residuals)
