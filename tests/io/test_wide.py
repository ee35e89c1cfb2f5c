import numpy as np
import pandas as pd
import pytest

from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def wide():
    values = np.random.default_rng(0).normal(size=(8, 5_100)).round(3)
    values[:, 7], values[3, 9] = range(8), np.nan
    return pd.DataFrame(values, [f"r{j}" for j in range(8)]).add_prefix("v.")


def assert_one_block(frame):
    assert np.shares_memory(frame.to_numpy(), frame.iloc[:, -1].to_numpy())


@pytest.mark.parametrize("delimiter", [",", " "])
def test_wide_text_is_one_block(tmp_path, wide, delimiter):
    wide.to_csv(tmp_path / "a.csv", sep=delimiter, na_rep="NA", index_label=False)
    found = read_table(tmp_path / "a.csv")
    pd.testing.assert_frame_equal(found, wide, check_exact=True)
    assert_one_block(found)


def test_wide_parquet_stays_single(tmp_path, wide):
    wide.astype(np.float32).to_parquet(tmp_path / "a.pq", row_group_size=5)
    found = read_table(tmp_path / "a.pq", in_blocks=True)
    assert (found.index.tolist(), set(found.dtypes)) == (wide.index.tolist(), {np.dtype("f4")})
    np.testing.assert_array_equal(found, wide.astype(np.float32))
    assert_one_block(found)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("count", [1, 120])
def test_other_columns_keep_their_places_and_digits(tmp_path, wide, ending, count):
    labels = pd.DataFrame({f"f{j}": list("uvuvuvuw") for j in range(count)}, wide.index)
    numbers = wide.astype(np.float32) if ending == "parquet" else wide
    frame = pd.concat([numbers.iloc[:, :5], labels, numbers.iloc[:, 5:]], axis=1).assign(y=1 / 3)
    getattr(frame, f"to_{ending}")(tmp_path / f"a.{ending}")
    found = read_table(tmp_path / f"a.{ending}")
    assert found.columns.tolist() == frame.columns.tolist()
    assert found.equals(frame)
