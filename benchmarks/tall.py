"""Peak memory and time of a search on tall data, at two row counts, each in a fresh process.

python benchmarks/tall.py                                   # 1 and 10 million rows by 50 columns
python benchmarks/tall.py --rows 2000000 --source csv parquet
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import parsubset

SOURCES = ("array", "frame", "parquet", "csv")
CHUNK_ROWS = 50_000
SIGNALS = 5


def table(rows: int, columns: int) -> Any:
    """A Dask array [X y] with large means, in which y depends on the first few columns."""
    import dask.array as da

    noise = da.random.default_rng(0).standard_normal((rows, columns + 1), chunks=(CHUNK_ROWS, -1))
    return noise.map_blocks(with_response)


def with_response(noise: np.ndarray) -> np.ndarray:
    block = noise + 1e6
    block[:, -1] += noise[:, :SIGNALS].sum(axis=1)
    return block


def names(columns: int) -> list[str]:
    return [*(f"x{j}" for j in range(columns)), "y"]


def write(path: Path, rows: int, columns: int) -> None:
    import pyarrow as pa
    from pyarrow import csv, parquet

    schema = pa.schema(dict.fromkeys(names(columns), pa.float64()))
    with (csv.CSVWriter if path.suffix == ".csv" else parquet.ParquetWriter)(path, schema) as file:
        for block in table(rows, columns).blocks:
            file.write_table(pa.table(list(block.compute().round(4).T), schema=schema))


def measure(source: str, path: Path, rows: int, columns: int) -> tuple[float, float]:
    """Seconds of the whole call, and the peak resident megabytes of this process."""
    parsubset.best_subsets(np.eye(4, 2), np.arange(4.0))  # load the kernel
    if source == "array":
        whole = table(rows, columns)
        x, y = whole[:, :-1], whole[:, -1]
    elif source == "frame":
        import dask.dataframe as dd

        x, y = dd.from_dask_array(table(rows, columns), names(columns)), "y"
    start = time.perf_counter()
    if source in ("csv", "parquet"):
        x, y = parsubset.read_table(path, in_blocks=True), "y"
    result = parsubset.best_subsets(x, y, max_size=SIGNALS)
    seconds = time.perf_counter() - start
    if result.n != rows or list(result.model(SIGNALS).predictors) != names(SIGNALS)[:-1]:
        raise SystemExit(f"{source}: the search did not find the true model")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=10_000_000, help="the larger row count")
    parser.add_argument("--columns", type=int, default=50)
    parser.add_argument("--source", nargs="+", choices=SOURCES, default=["array", "frame"])
    args = parser.parse_args()
    print(f"{'source':8} {'rows':>11} {'seconds':>8} {'peak MB':>8}")
    for source in args.source:
        for rows in args.rows // 10, args.rows:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"tall.{source}")
                if source in ("csv", "parquet"):
                    in_fresh_process(write, path, rows, args.columns)
                seconds, peak = in_fresh_process(measure, source, path, rows, args.columns)
            print(f"{source:8} {rows:11,} {seconds:8.1f} {peak:8.0f}", flush=True)


if __name__ == "__main__":
    main()
