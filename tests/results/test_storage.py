import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets, load

# Written by the first release, and never to be written again: every later one must open it.
VERSION_1 = Path(__file__).with_name("result_version_1.json")
PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples/penguins_raw.csv")
FORMULA = "body_mass_g ~ species * sex + log(flipper_length_mm) + poly(bill_depth_mm, 2)"


def test_version_1_still_opens_and_predicts():
    saved, fresh = load(VERSION_1), best_subsets(FORMULA, data=PENGUINS, top=2)
    pd.testing.assert_frame_equal(saved.table, fresh.table, rtol=1e-9)
    np.testing.assert_allclose(saved.model(8).predict(PENGUINS), fresh.model(8).predict(PENGUINS))
    assert (saved.n, saved.dropped) == (333, 11)


@pytest.mark.parametrize(
    "options", [{"top": 3}, {"criterion": "aic", "top": 4, "weights": "year"}, {"intercept": False}]
)
def test_loaded_result_is_the_same_but_has_no_rows(tmp_path, options):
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
        (b'{"format": "parsubset-result", "version": 3}', "upgrade"),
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
