import pickle
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.io import delimited, files, parquet


def assert_same(tall, whole):
    assert not tall.in_memory
    assert (tall.encoding.names, tall.dropped) == (whole.encoding.names, whole.dropped)
    one, other = tall.reduction, whole.reduction
    np.testing.assert_allclose(one.r.T @ one.r, other.r.T @ other.r, atol=1e-12)
    for name in "means", "scales", "n", "total_weight", "log_weights":
        np.testing.assert_allclose(getattr(one, name), getattr(other, name), atol=1e-12)


@pytest.fixture(params=["dask", "csv", "parquet"])
def in_blocks(request, tmp_path, monkeypatch):
    """Turns a frame into a tall source of several blocks."""
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 400)
    monkeypatch.setattr(delimited, "SAMPLE_LINES", 4)
    monkeypatch.setattr(delimited, "SAMPLE_CHARACTERS", 1)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 50)

    def convert(frame):
        if request.param == "dask":
            return dd.from_pandas(frame, npartitions=11)
        path = tmp_path / f"tall.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=False)
        return files.read_table(path, in_blocks=True)

    return convert


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ .",
        "log(y) ~ poly(a, 2) * g + C(f) + bs(b, df=4) - 1",
        "y ~ ns(a, 3) + relevel(factor(f), 'w') + cut(b, 3) + ifelse(b > mean(b), g == 'p', 2)",
    ],
)
def test_blocks_give_the_design_of_the_whole(frame, in_blocks, formula):
    frame = frame.sort_values("f", ignore_index=True)  # so that no block has every level
    frame.loc[:14, "g"] = None
    frame.loc[30, ["a", "f"]] = np.nan, "only in a dropped row"
    frame.loc[40, "c"] = 0
    tall, whole = (prepare(formula, data=rows, weights="c") for rows in (in_blocks(frame), frame))
    assert_same(pickle.loads(pickle.dumps(tall)), whole)


@pytest.mark.parametrize(
    ("column", "value"), [("a", np.inf), ("c", -1.0), ("b", "oops"), ("y", "oops")]
)
def test_blocks_give_the_errors_of_the_whole(frame, in_blocks, column, value):
    frame.loc[3, "a"] = np.nan
    if isinstance(value, str):
        frame[column] = frame[column].astype(str)
    frame.loc[[47, 58], column] = value
    messages = []
    for rows in in_blocks(frame), frame:
        with pytest.raises(InputError, match="in row 48") as caught:
            prepare(rows, "y", weights="c")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_level_is_one_level_even_if_early_blocks_read_it_as_a_number(frame, in_blocks):
    frame["f"] = [None, "1"] + ["1", "2"] * 27 + ["1", "2", "many", "many"]
    tall, whole = (prepare("y ~ C(f)", data=rows) for rows in (in_blocks(frame), frame))
    assert_same(tall, whole)


def test_y_and_weights_may_be_cut_differently_or_be_in_memory(frame):
    x, y, weights = frame[["a", "b"]], frame.y, frame.c
    array, lazy = da.from_array(x.to_numpy(), chunks=(7, 1)), dd.from_pandas(frame, npartitions=3)
    whole = prepare(x.to_numpy(), y, weights=weights)
    assert_same(prepare(array, da.from_array(y.to_numpy(), chunks=25), weights=weights), whole)
    assert_same(prepare(array, lazy.y.rename("price"), weights=list(weights)), whole)
    assert_same(prepare(lazy[["a", "b"]].values, y, weights=lazy.c.values), whole)
    assert_same(prepare(lazy[["a", "b"]], lazy.y, weights=weights), prepare(x, y, weights=weights))
    with pytest.raises(InputError, match="60 rows but y has 59"):
        prepare(array, y[1:])
    with pytest.raises(InputError, match="different indexes"):
        prepare(lazy[["a", "b"]], y[::-1])


def test_blocks_of_y_as_many_as_xs_but_of_other_lengths_are_cut_again(frame):
    x = da.from_array(frame[["a", "b"]].to_numpy(), chunks=((10, 20, 30), 2))
    y = dd.from_pandas(frame.y, npartitions=3)
    assert_same(prepare(x, y), prepare(x.compute(), frame.y))


def test_blocks_are_reduced_on_the_active_cluster(frame):
    lazy, formula = dd.from_pandas(frame, npartitions=9), "y ~ scale(a) * f"
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, processes=False, **local) as cluster, Client(cluster) as client:
        with get_task_stream(client) as stream:
            assert_same(prepare(formula, data=lazy), prepare(formula, data=frame))
        assert any(str(task["key"]).startswith("reduce-merge") for task in stream.data)


def test_more_columns_than_a_triangle_may_have_are_gathered():
    assert prepare(da.ones((8, 5_001), chunks=(4, -1)), da.arange(8)).sample.matrix.shape == (
        8,
        5_001,
    )


def test_what_needs_the_rows_says_so(frame):
    design = prepare(dd.from_pandas(frame, npartitions=2), "y")
    for use in lambda: design.x, lambda: design.take(np.arange(3)):
        with pytest.raises(InputError, match="needs the rows"):
            use()


def test_memory_does_not_grow_with_the_rows():
    table = da.random.default_rng(0).normal(size=(400_000, 11), chunks=(10_000, 11))
    tracemalloc.start()
    with dask.config.set(scheduler="synchronous"):
        design = prepare(table[:, :10], table[:, 10])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert design.reduction.n == 400_000
    assert peak < table.nbytes / 4


def test_all_rows_can_be_brought_into_memory(frame, in_blocks):
    frame.loc[3, "a"] = np.nan
    found = prepare(in_blocks(frame), "y", weights="c", needs_rows=True)
    whole = prepare(frame, "y", weights="c")
    assert found.encoding.names == whole.encoding.names
    for name in "matrix", "y", "weights", "kept":
        np.testing.assert_array_equal(getattr(found.sample, name), getattr(whole.sample, name))


@pytest.mark.parametrize("missing", [[], ["?"]])
def test_a_level_called_na_is_kept_though_it_fills_the_first_blocks(
    frame, tmp_path, monkeypatch, missing
):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 400)
    frame = frame.sort_values("f", ignore_index=True).replace({"u": "NA"})
    frame.loc[:14, "a"] = np.nan
    frame.to_csv(tmp_path / "a.csv", index=False, na_rep="NA")
    blocks = files.read_table(tmp_path / "a.csv", missing=missing, in_blocks=True)
    assert blocks.columns == tuple(frame.columns)
    assert_same(prepare(blocks, "y"), prepare(frame, "y"))


def test_totals_of_many_blocks_are_refused(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 400)
    frame = frame[["a", "b", "y"]].copy()
    frame.loc[60] = frame.sum()
    frame.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=r"a\.csv.*totals"):
        prepare(files.read_table(tmp_path / "a.csv", in_blocks=True), "y")
