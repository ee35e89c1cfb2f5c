import numpy as np
import pandas as pd
import pyreadstat
import pytest

from parsubset.design.preparing import prepare
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

CODES = pd.DataFrame({"dose": [2, 1, 3, 9, 1], "age": [30, 99, 41, 25, 52], "y": [1.5, 2, 4, 3, 7]})
DOSES = {1: "low", 2: "mid", 3: "high", 4: "unused", 9: "refused"}


@pytest.mark.parametrize("ending", ["dta", "sav", "por", "xpt"])
def test_plain_columns_are_read(tmp_path, ending):
    frame = CODES.assign(f=["u", "v", "u", "v", "u"]).rename(columns=str.upper)
    getattr(pyreadstat, "write_" + ending.replace("xpt", "xport"))(frame, tmp_path / f"a.{ending}")
    assert read_table(tmp_path / f"a.{ending}").to_dict("list") == frame.to_dict("list")


def test_spss_labels_are_levels_in_their_order_and_declared_values_are_gaps(tmp_path):
    pyreadstat.write_sav(
        CODES,
        tmp_path / "a.sav",
        variable_value_labels={"dose": DOSES, "age": {99: "unknown"}},
        missing_ranges={"dose": [9], "age": [{"lo": 98, "hi": 99}]},
    )
    design = prepare(read_table(tmp_path / "a.sav"), "y")
    assert design.encoding.names == ("dose[T.mid]", "dose[T.high]", "age")
    assert design.x.tolist() == [[1, 0, 30], [0, 1, 41], [0, 0, 52]]


def test_statas_lettered_gaps_are_gaps(tmp_path):
    frame = pd.DataFrame({"a": np.array([1.5, "a", 2.5], object)})
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values={"a": ["a"]})
    assert read_table(tmp_path / "a.dta").a.fillna(0).tolist() == [1.5, 0, 2.5]


def test_a_column_with_few_labels_keeps_its_numbers(tmp_path):
    labels = {"dose": DOSES | {3: "mid"}, "age": {99: "unknown"}}
    pyreadstat.write_dta(CODES, path := tmp_path / "a.dta", variable_value_labels=labels)
    with pytest.warns(UserWarning, match=r"'age' keeps its codes.*--missing age=99"):
        assert read_table(path).age.tolist() == CODES.age.tolist()
    frame = read_table(path, missing=["99", "refused"])
    assert frame.age.isna().tolist() == [False, True, False, False, False]
    assert frame.dose.cat.categories.tolist() == ["low", "mid (2)", "mid (3)"]


@pytest.mark.parametrize(
    ("ending", "shown", "ticks"),
    [
        ("sav", "TIME8", 1),
        ("sav", "DTIME14.2", 1),
        ("por", "TIME8", 1),
        ("xpt", "HHMM", 1),
        ("dta", "%tcHH:MM:SS", 1000),
    ],
)
def test_a_duration_is_seconds_however_long(tmp_path, ending, shown, ticks):
    seconds = np.array([np.nan, 3600.5, 25 * 3600, -60, 400 * 86400])
    write = getattr(pyreadstat, "write_" + ending.replace("xpt", "xport"))
    frame = pd.DataFrame({"A": range(5), "STAY": seconds * ticks})
    write(frame, path := tmp_path / f"a.{ending}", variable_format={"STAY": shown})
    np.testing.assert_array_equal(read_table(path).STAY, seconds)
