import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from parsubset import InputError, best_subsets, cross_validate, lars, load
from parsubset.results.stored import digest
from tests.results.sample import CASES, ROWS, search

# The stored files are never written again: every later release must open them as they are.
VERSION_1 = Path(__file__).with_name("result_version_1.json")
PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples/penguins_raw.csv")
FORMULA = "body_mass_g ~ species * sex + log(flipper_length_mm) + poly(bill_depth_mm, 2)"


VERSION_2 = {
    "search": lambda: best_subsets(
        FORMULA, data=PENGUINS, criterion="aic", within=6, weights="year", include=["sex"]
    ),
    "logistic": lambda: best_subsets(
        "sex ~ species + bill_depth_mm", data=PENGUINS, family="binomial", positive="female"
    ),
    "path": lambda: lars("body_mass_g ~ species + log(flipper_length_mm)", data=PENGUINS),
    "validation": lambda: cross_validate(
        "best_subsets",
        "body_mass_g ~ sex + bill_depth_mm",
        data=PENGUINS,
        ridge=[1, 30],
        folds=np.arange(len(PENGUINS)) % 3,
    ),
}


def version_2(name):
    return VERSION_1.with_name(f"{name}_version_2.json")


def test_version_1_opens_whole():
    saved, fresh = load(VERSION_1), best_subsets(FORMULA, data=PENGUINS, top=2)
    pd.testing.assert_frame_equal(saved.table, fresh.table, rtol=1e-9)
    pd.testing.assert_frame_equal(saved.average(), fresh.average(), rtol=1e-7)
    pd.testing.assert_frame_equal(saved.ranking(), fresh.ranking(), rtol=1e-7)
    np.testing.assert_allclose(saved.model(8).predict(PENGUINS), fresh.model(8).predict(PENGUINS))
    assert (saved.n, saved.dropped) == (333, 11)
    assert str(saved) == str(fresh).split("\nGaps cost")[0]  # which it did not record
    pd.testing.assert_frame_equal(saved.best().cov, fresh.best().cov, rtol=1e-7)
    assert saved.with_data(PENGUINS).best().press == pytest.approx(fresh.best().press)


def test_version_1_weighs_only_its_table_also_when_saved_again(tmp_path):
    load(VERSION_1).save(tmp_path / "again.json")
    for saved in load(VERSION_1), load(tmp_path / "again.json"):
        with pytest.warns(UserWarning, match="only the table's models"):
            found = saved.importance()
        assert found["weight"].equals(saved.importance(top=99)["weight"])
        assert found["error"].isna().all()


def test_version_1_is_not_called_proven_where_it_left_out_a_term():
    saved = load(VERSION_1.with_name("banned_version_1.json"))
    with pytest.warns(UserWarning, match="left out any term with a dependent column"):
        assert not saved.best().proven
    assert "search again" in str(saved)


@pytest.mark.parametrize("name", VERSION_2)
def test_version_2_opens_whole(name):
    saved, fresh = load(version_2(name), data=PENGUINS), VERSION_2[name]()
    assert type(saved) is type(fresh)
    pd.testing.assert_frame_equal(saved.table, fresh.table, rtol=1e-7)
    pd.testing.assert_series_equal(saved.best().coef, fresh.best().coef, rtol=1e-6)
    predictions = saved.best().predict(PENGUINS), fresh.best().predict(PENGUINS)
    np.testing.assert_allclose(*predictions, rtol=1e-6)
    assert saved._page().remarks() == fresh._page().remarks().split("\nGaps cost")[0]


@pytest.mark.parametrize("ridge", [0, 5])
@pytest.mark.parametrize("case", CASES)
def test_a_loaded_search_of_any_family_has_its_models_and_takes_its_rows(tmp_path, case, ridge):
    result = search(case, top=2, ridge=ridge)
    result.save(tmp_path / "result.json")
    loaded = load(tmp_path / "result.json")
    assert loaded.table.equals(result.table)
    assert (str(loaded), loaded.best().summary()) == (str(result), result.best().summary())
    np.testing.assert_allclose(
        loaded.predict_average(ROWS, top=5), result.predict_average(ROWS, top=5)
    )
    with pytest.raises(InputError, match="needs the rows"):
        _ = loaded.best().residuals
    residuals = load(tmp_path / "result.json", data=ROWS[::-1]).best().residuals
    pd.testing.assert_series_equal(residuals[::-1], result.best().residuals)


def test_a_wide_sparse_search_is_saved_without_anything_quadratic(tmp_path):
    x = sparse.random(40, 5_100, 0.2, "csr", random_state=0)
    y = 9 * x[:, [3]].toarray()[:, 0] + np.random.default_rng(0).normal(size=40)
    result = best_subsets(x, y, max_size=1, ridge=5)
    result.save(tmp_path / "result.json")
    assert (tmp_path / "result.json").stat().st_size < 80 * x.shape[1]
    model = load(tmp_path / "result.json", data=(x, y)).best()
    assert model.predictors == ("x3",)
    np.testing.assert_allclose(model.fitted, result.best().predict(x))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (PENGUINS[1:], "332 complete rows"),
        (PENGUINS.assign(body_mass_g=PENGUINS["body_mass_g"] + PENGUINS.index), "other values"),
        (PENGUINS.drop(columns="sex"), "lacks 'sex'"),
    ],
)
@pytest.mark.parametrize("file", [VERSION_1, version_2("search")], ids=["1", "2"])
def test_other_rows_than_those_fitted_are_refused(file, rows, message):
    with pytest.raises(InputError, match=message):
        load(file, data=rows)


@pytest.mark.parametrize("name", VERSION_2)
def test_a_missing_field_is_named_even_under_a_right_checksum(tmp_path, name):
    whole = json.loads(version_2(name).read_text())
    for key in whole.keys() - {"format", "version", "sha256"}:
        content = {other: whole[other] for other in whole.keys() - {key, "sha256"}}
        if content.get("estimates", 0) is None and key == "criteria":
            continue  # only stored fits need it
        (tmp_path / "file").write_text(json.dumps(content | {"sha256": digest(content)}))
        with pytest.raises(InputError, match=f"damaged: '{key}' is missing"):
            load(tmp_path / "file")


@pytest.mark.parametrize(
    "options", [{"top": 3}, {"criterion": "aic", "top": 4, "weights": "year"}, {"intercept": False}]
)
def test_a_loaded_result_is_the_same_but_lacks_the_rows(tmp_path, options):
    result = best_subsets(FORMULA, data=PENGUINS, **options)
    result.save(tmp_path / "result.json")
    loaded = load(tmp_path / "result.json")
    assert loaded.table.equals(result.table) and loaded.stats == result.stats
    assert str(loaded) == str(result) and loaded.best().summary() == result.best().summary()
    np.testing.assert_allclose(loaded.best().predict(PENGUINS), result.best().predict(PENGUINS))
    with pytest.raises(InputError, match="PRESS needs the rows"):
        _ = loaded.best().press


def test_reformatting_a_file_does_no_harm(tmp_path):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=2, sort_keys=True)
    (tmp_path / "tidy.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load(tmp_path / "tidy.json").table.equals(load(VERSION_1).table)


def places(value, path=()):
    """The path to every field, and to the first item of every list."""
    keys = value if isinstance(value, dict) else [0] if value and isinstance(value, list) else []
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


def test_any_changed_or_missing_field_is_refused(tmp_path):
    text, path = VERSION_1.read_text(), tmp_path / "damaged.json"
    for *route, key in places(json.loads(text)):
        for wrong in [
            "missing",
            None,
            "text",
            -1,
            0.123,
            float("nan"),
            10**400,
            [[1], 2],
            {"a": 1},
        ]:
            content = json.loads(text)
            parent = reduce(getitem, route, content)
            if parent[key] == wrong:
                continue
            parent[key] = wrong
            if wrong == "missing":
                del parent[key]
            path.write_text(json.dumps(content))
            with pytest.raises(InputError, match=r"damaged\.json"):
                load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b'{"format": "parsubset-res', "damaged"),
        (b"\x80\x04\x95", "damaged"),
        (b"[" * 100_000, "damaged"),
        (b"[1, 2]", "not a result"),
        (b'{"format": "parsubset-result", "version": 4}', "upgrade"),
    ],
    ids=["empty", "cut short", "binary", "nested", "other JSON", "newer"],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "file")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent"):
        load(tmp_path / "absent")
