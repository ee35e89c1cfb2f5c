import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from parsubset import read_table
from parsubset.design.preparing import prepare
from parsubset.families.named import FAMILIES

TEXT = pl.DataFrame({"x": np.arange(12.0), "f": ["w", "u", "v"] * 4, "e": ["yes", "no"] * 6})
CATEGORIES = TEXT.cast({"f": pl.Categorical, "e": pl.Categorical})
ENUMS = TEXT.cast({"f": pl.Enum(["v", "w", "u"]), "e": pl.Enum(["yes", "no"])})


def levels(*arguments):
    design = prepare(*arguments, family=FAMILIES["multinomial"]())
    return design.encoding.variables["f"].levels, design.response.classes


@pytest.fixture(params=["polars", "arrow", "pandas", "parquet", "blocks"])
def convert(request, tmp_path):
    def converted(frame):
        if request.param in ("parquet", "blocks"):
            frame.write_parquet(tmp_path / "rows.parquet")
            return read_table(tmp_path / "rows.parquet", in_blocks=request.param == "blocks")
        if request.param == "pandas":
            return frame.to_pandas(use_pyarrow_extension_array=True)
        return frame.to_arrow() if request.param == "arrow" else frame

    return converted


def test_categories_without_an_order_are_sorted(convert):
    assert levels(convert(CATEGORIES), "e") == (("u", "v", "w"), ("no", "yes"))


def test_an_enum_keeps_its_order(convert):
    assert levels(convert(ENUMS), "e") == (("v", "w", "u"), ("yes", "no"))
    design = prepare("x ~ I(f < 'u')", data=convert(ENUMS), needs_rows=True)
    assert design.x[:3, 0].tolist() == [1, 0, 1]


def test_a_separate_response_follows_the_same_rule():
    assert levels(TEXT.drop("e"), CATEGORIES["e"])[1] == ("no", "yes")
    assert levels(TEXT.drop("e"), ENUMS["e"])[1] == ("yes", "no")


def test_levels_that_were_listed_in_pandas_keep_their_order():
    listed = TEXT.to_pandas().astype({"f": pd.CategoricalDtype(["v", "w", "u"])})
    for data in listed, pa.Table.from_pandas(listed):
        assert levels(data, "e")[0] == ("v", "w", "u")
