"""Searches that release 0.2.0 proved wrongly or never ended, and the files that it left of them."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets, load
from parsubset.families.base import Chord
from parsubset.families.poisson import Poisson
from tests.naive_likelihood import Data

pytestmark = pytest.mark.filterwarnings("ignore:the counts vary", "ignore:a term enters whole")

# Release 0.2.0 wrote these files from these searches. They are never written again.
STORED = Path(__file__).with_name("wide_version_2")
ROWS = pd.read_csv(STORED / "rows.csv")
SEARCHES = {
    "wide_poisson": ("y ~ . - o + offset(o)", "poisson"),
    "wide_gaussian": ("y ~ . - o + offset(o)", "gaussian"),
    "narrow_poisson": ("y ~ x0 + x1 + x2 + x3 + offset(o)", "poisson"),
}


def search(name, **options):
    formula, family = SEARCHES[name]
    return best_subsets(formula, data=ROWS, family=family, ridge=0.1, max_size=2, **options)


def resumed(name, folder):
    return search(name, checkpoint=shutil.copy(STORED / f"{name}.ckpt", folder))


@pytest.fixture(scope="module")
def least():
    """The least objective of each size of the wide Poisson search, by enumeration."""
    x, y, offset = (part.to_numpy(float) for part in (ROWS.filter(like="x"), ROWS.y, ROWS.o))
    models = Data("poisson", x, y, np.ones(len(y)), offset, ridge=0.1).every_model(2)
    return [min(v for model, v in models.items() if len(model) == size) for size in range(3)]


def test_a_wide_search_with_an_offset_proves_the_best_models_also_when_resumed(least, tmp_path):
    for result in search("wide_poisson"), resumed("wide_poisson", tmp_path):
        assert result.model(2).terms == ("x0", "x2") and result.table["proven"].all()
        np.testing.assert_allclose(result.table["objective"], least, rtol=1e-7)
        np.testing.assert_allclose(result.table["lower_bound"], least, rtol=1e-7)


def test_a_stored_false_proof_is_withdrawn_also_when_saved_again(least, tmp_path):
    load(STORED / "wide_poisson.json").save(tmp_path / "again.json")
    for saved in load(STORED / "wide_poisson.json", data=ROWS), load(tmp_path / "again.json"):
        assert saved.table["objective"][2] > 10 * least[2]  # the wrong model is still there
        assert (saved.table["lower_bound"] <= least).all() and "search again" in " ".join(
            str(saved).split()
        )
        assert not saved.table["proven"].any() and not saved.ranking()["proven"].any()
        with pytest.warns(UserWarning, match="could prove wrong models"):
            assert not saved.best().proven and not saved.model(2).proven


def test_a_stored_cross_validation_of_wide_searches_proves_nothing():
    saved = load(STORED / "validation.json")
    assert not saved.best().proven
    assert [fit.table["proven"].sum() for fit in saved.fits] == [0, 0]


@pytest.mark.parametrize("name", ["wide_gaussian", "narrow_poisson"])
def test_files_that_the_fault_could_not_touch_keep_their_proofs(name, tmp_path):
    saved, again = load(STORED / f"{name}.json", data=ROWS), resumed(name, tmp_path)
    for result in saved, again:
        pd.testing.assert_frame_equal(result.table, search(name).table, rtol=1e-6)
        assert result.best().proven
    assert again.stats.nodes == saved.stats.nodes  # nothing was searched again


def with_rare_levels(seed, n=500, levels=20):
    """A fifth of the rows have an event, so the rarer levels of both factors have none."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, levels + 1) ** 1.5
    x = rng.normal(size=(n, 6))
    rows = pd.DataFrame(x).add_prefix("x")
    for name in "f0", "f1":
        rows[name] = pd.Categorical(rng.choice(levels, n, p=shares / shares.sum()))
    time = rng.exponential(size=n) / np.exp(0.3 * x.sum(axis=1))
    return rows.assign(t=time, e=1 * (rng.random(n) < 0.2))


# From coxph on every set of terms, with eps = 1e-13 and 60 iterations: the best by BIC, its
# deviance, and that of the model with every term.
@pytest.mark.parametrize(
    ("seed", "terms", "deviance", "infimum"),
    [
        (1, "x1 x2 x3 x4 x5", 903.309712, 863.310370),
        (2, "x0 x2 x3 x4 x5", 959.730413, 921.754518),
        (3, "x0 x2 x4", 1072.060598, 999.057920),
        (4, "x3 x4", 1093.388976, 1024.683518),
        (5, "x0 x1 x4 x5", 841.754913, 798.744338),
        (6, "x0 x1 x2 x4 x5", 1131.078245, 1098.376454),
    ],
)
def test_a_cox_search_with_levels_without_events_ends_at_the_infimum(
    seed, terms, deviance, infimum
):
    options = {"data": with_rare_levels(seed), "family": "cox"}
    best = best_subsets("Surv(t, e) ~ .", criterion="bic", **options).best()
    assert best.proven and best.terms == tuple(terms.split())
    result = best_subsets("Surv(t, e) ~ .", **options)
    assert result.table["proven"].all() and result.model_at(-1).infinite
    found = [best.deviance, result.table["deviance"].iloc[-1], result.model_at(-1).deviance]
    assert found == pytest.approx([deviance, infimum, infimum], abs=1e-5)


def test_a_fit_that_fails_is_listed_without_proof(monkeypatch):
    def without_room(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        """No mean may move, so no dual point can end a fit."""
        return 0.0 * eta + 1.0, 0.0 * eta + 1e300, 0.0 * eta

    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 2)), rng.poisson(2, 40)
    right = best_subsets(x, y, family="poisson", top=2).table
    monkeypatch.setattr(Poisson, "chord", staticmethod(without_room))
    with pytest.warns(UserWarning, match="did not converge"):
        result = best_subsets(x, y, family="poisson", top=2)
    assert list(result.table["terms"]) == list(right["terms"])
    assert np.allclose(result.table["deviance"], right["deviance"])
    assert not result.table["proven"].any()
    assert (result.table["lower_bound"] < right["deviance"]).all()
    assert "Some fit did not converge" in str(result)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negbinomial"])
def test_a_cell_that_swamps_its_column_is_refused(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 3)) * [1, 1, 1e14]
    y = (x[:, 0] + rng.normal(size=40) > 0) * 1
    assert best_subsets(x, y, family=family).table["proven"].all()
    x[7, 1] = 1e30
    with pytest.raises(InputError, match=r"'x1' has 1e\+30, beside which"):
        best_subsets(x, y, family=family)
