import ast
import re
import shlex
from decimal import Decimal

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

from parsubset.cli import main
from parsubset.cli.reading import read_file
from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
}
ROWS = pd.DataFrame(
    {"months": [0, 3, 9, 4], "smoker": [0, 1, 0, 9], "f": list("?uv-"), "g": list("-u?v")}
)


@pytest.fixture
def saved(tmp_path):
    def write(frame, ending="csv"):
        WRITERS[ending](frame, tmp_path / f"a.{ending}")
        return tmp_path / f"a.{ending}"

    return write


def gaps(frame):
    found = frame.isna()
    return {name: np.flatnonzero(found[name]).tolist() for name in found.columns[found.any()]}


@pytest.mark.parametrize("ending", WRITERS)
def test_marks_for_one_column_leave_the_others(saved, ending):
    path = saved(ROWS, ending)
    assert gaps(read_table(path, missing={"months": [0], "f": "?"})) == {"months": [0], "f": [0]}
    both = read_table(path, missing={None: 9, "months": 0})
    assert gaps(both) == {"months": [0, 2], "smoker": [3]}
    with pytest.raises(InputError, match="names 'month', but the columns are 'months'"):
        read_table(path, missing={"month": []})


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_blocks_take_marks_for_one_column(saved, ending):
    path = saved(pd.concat([ROWS, ROWS], ignore_index=True), ending)
    blocks = read_table(path, missing={"months": [0]}, in_blocks=True)
    assert gaps(pd.concat(blocks.frames())) == {"months": [0, 4]}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("code", [-99.9, 999.99, -1e30])
def test_a_code_is_found_after_single_precision(saved, ending, code):
    singles = np.float32([1.5, code, code * (1 + 1e-6)])
    doubles = [code * (1 + 1e-11), code, 2]
    frame = pd.DataFrame({"single": singles, "widened": singles.astype(float), "exact": doubles})
    assert gaps(read_table(saved(frame, ending), missing=[code])) == {name: [1] for name in frame}


@pytest.mark.parametrize("ending", ["parquet", "dta"])
def test_a_long_whole_code_is_rounded_only_for_singles(saved, ending):
    frame = pd.DataFrame({"single": np.float32([999999999, 1]), "exact": [1e9, 999999999]})
    found = read_table(saved(frame, ending), missing=[999999999])
    assert gaps(found) == {"single": [0], "exact": [1]}


@pytest.mark.parametrize("dtype", ["float16", "Float32", "float[pyarrow]", "category", object])
def test_a_code_is_found_in_every_type_of_number(saved, dtype):
    values = [Decimal("-99.90"), Decimal(2)] if dtype is object else [-99.9, 2]
    path = saved(pd.DataFrame({"a": pd.Series(values, dtype=dtype)}), "parquet")
    assert gaps(read_table(path, missing=[-99.9])) == {"a": [0]}


def test_a_wide_file_of_singles_stays_single(saved):
    frame = pd.DataFrame(np.ones((2, 5_100), np.float32)).add_prefix("v")
    frame.iloc[1, 7] = np.float32(-99.9)
    found = read_table(saved(frame, "parquet"), missing=[-99.9])
    assert (gaps(found), set(found.dtypes)) == ({"v7": [1]}, {np.dtype("f4")})


@pytest.mark.parametrize("mark", ["-99,9", -99.9])
def test_a_code_may_have_the_decimal_mark_that_the_file_shows(tmp_path, mark):
    (path := tmp_path / "a.csv").write_text("a;b\n1,5;-99,9000015258789\n-99,90;2\n")
    assert gaps(read_table(path, missing=[mark])) == {"a": [1], "b": [0]}


def following(path, message):
    """The file as read with each piece of advice, which Python and the command must agree on."""
    for keyword, flags in re.findall(r"missing=(\{.*?\}) \((.*?)\)", str(message)):
        frame = read_table(path, missing=ast.literal_eval(keyword))
        assert frame.equals(read_file(path, {"missing": tuple(shlex.split(flags)[1::2])}))
        yield gaps(frame)


@pytest.mark.parametrize("name", ["a", "body mass", "age>=65", "sex=male"])
@pytest.mark.parametrize("mark", ["-", "<=0.5"])
def test_advice_about_a_stray_cell_blanks_no_other_column(saved, name, mark):
    path = saved(pd.DataFrame({"y": [1, 3, 2, 5], name: [1, mark, 2, 4], "f": [mark, "+"] * 2}))
    with pytest.raises(InputError) as error:
        prepare(read_table(path), "y")
    assert list(following(path, error.value)) == [{name: [1]}]


def test_advice_about_a_level_blanks_no_other_column(saved):
    path = saved(pd.DataFrame({"y": [1, 3, 2, 5], "f": list("u-uv"), "sign": list("+--+")}))
    with pytest.warns(UserWarning) as caught:
        prepare(read_table(path), "y")
    assert list(following(path, caught[0].message)) == [{"f": [1]}]


def test_advice_about_na_is_for_its_own_column(saved):
    path = saved(pd.DataFrame({"y": [1, 3, 2], "f": ["NA", "EU", "null"], "g": ["u", "NA", "v"]}))
    with pytest.warns(UserWarning) as caught:
        read_table(path)
    with pytest.warns(UserWarning, match="column 'g'"):
        assert list(following(path, caught[0].message)) == [{"g": [1]}, {"f": [0, 2], "g": [1]}]


def test_advice_about_a_labelled_code_blanks_no_other_column(tmp_path):
    labels = {"months": {0: "never"}}
    pyreadstat.write_sav(ROWS, path := tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.warns(UserWarning) as caught:
        read_table(path, missing={"smoker": []})
    assert list(following(path, caught[0].message)) == [{"months": [0]}]


def test_the_command_takes_marks_for_one_column_and_for_all(saved):
    path = saved(ROWS.replace("-", "<=5"))
    found = read_file(path, {"missing": ("<=5", "months=0", "months=9")})
    assert gaps(found) == {"months": [0, 2], "f": [3], "g": [0]}
    arguments = ["search", str(path), "--target", "smoker", "--missing", "months=0,9"]
    assert "repeat it for each" in CliRunner().invoke(main, arguments).stderr
