from pathlib import Path

import pandas as pd
import pytest

from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

FILES = Path(__file__).with_name("r")  # written by make.R there


def test_each_kind_of_column_keeps_its_meaning():
    frame = read_table(FILES / "kinds.rds", missing={"real": -99.9})
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == {
        "real": [1.5, None, None],
        "whole": [1, 2, 3],
        "gappy": [1, None, 3],
        "truth": [True, None, False],
        "text": ["Nîmes", None, "NA"],
        "dose": ["low", None, "high"],
        "grade": ["b", "a", "b"],
        "day": [pd.Timestamp("2020-01-02"), None, pd.Timestamp("1960-01-01")],
        "stay": [1, 30, None],
        "scaled": [-1, 0, 1],
        "s.time": [5, 6, 7],
        "s.status": [1, 0, 1],
        "answer": ["yes", "no", None],
        "long": [5, None, 7],
    }
    assert frame.index.tolist() == [0, 1, 2]
    assert frame.grade.cat.ordered and frame.grade.cat.categories.tolist() == ["b", "a"]


def test_a_model_drops_the_rows_with_na():
    design = prepare(read_table(FILES / "kinds.rds")[["real", "truth", "dose", "text"]], "real")
    assert design.encoding.names == ("truth", "dose[T.high]", "text[T.Nîmes]")
    assert design.x.tolist() == [[1, 0, 1], [0, 1, 0]]


def test_a_workspace_gives_its_one_data_frame_or_the_one_named():
    trial = read_table(FILES / "workspace.RData")
    assert trial.y.to_dict() == {"p": 2, "q": 3, "r": 3, "s": 9}
    assert read_table(FILES / "two.rda", sheet="trial").equals(trial)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("two.rda", "'trial', 'other', as sheet"),
        ("fit.rds", "no data frame"),
        ("repeated.rds", "repeated: 'a'"),
    ],
)
def test_what_is_not_one_table_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        read_table(FILES / name)
