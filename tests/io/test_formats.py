import gzip
import io
import zipfile

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from parsubset.errors import InputError
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

ROWS = pd.DataFrame({"a": np.arange(24.0), "f": pd.Categorical(list("uv") * 12, ["v", "u"])})
ARFF = b"% Notes\n\n@RELATION trial\n@attribute a numeric\n@attribute y numeric\n@data\n1,2\n3,4\n"


def npy():
    np.save(stream := io.BytesIO(), np.ones((2, 2)))
    return stream.getvalue()


@pytest.mark.parametrize("name", ["a.feather", "a.ftr", "a.arrow"])
def test_feather_keeps_types_and_takes_marks(tmp_path, name):
    ROWS.to_feather(tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), ROWS)
    assert read_table(tmp_path / name, missing={"a": 3}).a.isna().sum() == 1


@pytest.mark.parametrize("name", ["a.parquet", "a.parq", "folder"])
def test_a_parquet_folder_is_read_in_the_order_written(tmp_path, name):
    dd.from_pandas(ROWS, 12).to_parquet(tmp_path / name, write_index=False)
    (tmp_path / name / "_SUCCESS").touch()
    pd.testing.assert_frame_equal(read_table(tmp_path / name), ROWS)


@pytest.mark.parametrize("name", ["a.pq", "folder"])
def test_partitions_come_in_order_and_give_their_columns(tmp_path, name):
    frame = ROWS.assign(month=np.arange(24) // 2, day=np.arange(24) % 2)
    frame.to_parquet(tmp_path / name, partition_cols=["month", "day"])
    assert read_table(tmp_path / name).to_dict("list") == frame.to_dict("list")


def test_parts_may_differ_in_their_columns_and_types(tmp_path):
    pd.DataFrame({"a": [1], "f": [None]}).to_parquet(tmp_path / "2.parquet")
    pd.DataFrame({"a": [2.5], "f": ["u"], "b": [3.0]}).to_parquet(tmp_path / "10.parquet")
    found = read_table(tmp_path).fillna({"f": "", "b": 0}).to_dict("list")
    assert found == {"a": [1, 2.5], "f": ["", "u"], "b": [0, 3]}


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.arff", ARFF, "ARFF"),
        ("a.txt", ARFF, "ARFF"),
        ("a.arff.gz", gzip.compress(b"a,b\n1,2\n", mtime=0), "ARFF"),
        ("heart", b"+1 1:0.7 2:1 4:-3e-2\n-1 1:0.5 2:1 3:2\n", "libsvm"),
        ("a.txt", b"# Notes\n0\n2.5 1:45 2:7\n", "libsvm"),
        ("a.gz", gzip.compress(b"3 qid:1 10:1\n", mtime=0), "libsvm"),
        ("a.txt", b"%%MatrixMarket matrix array real general\n2 1\n1\n2\n", "Matrix Market"),
        ("a.txt", b'[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', "JSON"),
        ("a.csv", b"<!DOCTYPE html>\n<p>Not found", "XML or HTML"),
        ("a.dat", npy(), "NumPy"),
        ("a.h5", b"", "HDF5"),
        ("a.dta.gz", gzip.compress(b"", mtime=0), "unpack it"),
    ],
    ids=range(12),
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"': .*{kind}"):
        read_table(tmp_path / name)


def test_it_is_named_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.data", ARFF)
    with pytest.raises(InputError, match="ARFF files are not read"):
        read_table(tmp_path / "a.zip")


def test_text_that_only_looks_like_another_format_is_read(tmp_path):
    (tmp_path / "a.txt").write_text("1 8:30 17:00\n2 9:15 16:45\n")
    assert read_table(tmp_path / "a.txt", header=False).x1.tolist() == ["8:30", "9:15"]
    (tmp_path / "a.mat").write_text("[Na] [K]\n1 2\n")
    assert read_table(tmp_path / "a.mat", delimiter=" ").columns.tolist() == ["[Na]", "[K]"]
