"""Read Parquet files, whole or a block of rows at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import dataset, parquet

from parsubset.io.arrow import to_pandas
from parsubset.io.frames import MAX_INSERTED, WIDE, assemble, tidy
from parsubset.io.messages import check_distinct
from parsubset.io.notation import Notation

BLOCK_CELLS = 2**21
BUFFER_BYTES = 2**16  # for each column, so that a block does not bring its whole row group
COLUMNS_AT_ONCE = 2_000  # Arrow holds some kilobytes for each column that it is reading
LARGEST_FOOTER = 2**31 - 1  # Arrow's default limits refuse a million columns
NUMERIC = {pa.from_numpy_dtype(np.dtype(code)).id: np.dtype(code) for code in "bBhHiIqQfd"}


class ParquetRows:
    """A file, or a folder of them as Dask and Spark write it."""

    def __init__(self, path: Path, notation: Notation) -> None:
        self._path, self._notation = path, notation
        self._footer = None
        if not path.is_dir():
            with self._open() as file:
                self._footer = file.metadata

    @property
    def is_tall(self) -> bool:
        """Whether blocks save memory. Each costs as much time as there are columns."""
        return self._footer is not None and self._footer.num_rows > self._footer.num_columns

    def read(self) -> pd.DataFrame:
        """All the rows."""
        if self._footer is None:
            return tidy(to_pandas(_read_folder(self._path)), self._notation)
        with self._open(pre_buffer=False) as file:
            wide = self._footer.num_columns > WIDE
            return tidy(_read_wide(file) if wide else to_pandas(file.read()), self._notation)

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows, a block at a time."""
        with self._open(buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            rows = max(BLOCK_CELLS // file.metadata.num_columns, 1)
            for batch in file.iter_batches(rows, use_threads=False):
                yield tidy(to_pandas(batch), self._notation)

    def _open(self, **options: Any) -> parquet.ParquetFile:
        return parquet.ParquetFile(
            self._path,
            metadata=self._footer,
            thrift_string_size_limit=LARGEST_FOOTER,
            thrift_container_size_limit=LARGEST_FOOTER,
            **options,
        )


def _read_folder(path: Path) -> pa.Table:
    """Arrow alone would put part.10 before part.2, and keep only the first part's columns."""
    partitions = dataset.HivePartitioning.discover(infer_dictionary=True)
    found = dataset.dataset(path, partitioning=partitions)
    parts = sorted(found.get_fragments(), key=lambda part: _by_number(part.path))
    schemas = [found.schema, *(part.physical_schema for part in parts)]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    return dataset.FileSystemDataset(parts, schema, found.format, found.filesystem).to_table()


def _by_number(name: str) -> list[str | int]:
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", name)]


def _read_wide(file: parquet.ParquetFile) -> pd.DataFrame:
    """The numbers go straight into one block. A few of another type, such as y, stay apart."""
    # At 100,000 columns, Arrow's to_pandas takes over half as much time and memory again.
    schema = file.schema_arrow
    check_distinct(schema.names)
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if isinstance(name, str)]  # a range is not a column
    kinds = dict(zip(schema.names, (kind.id for kind in schema.types), strict=True))
    for name in index:
        del kinds[name]
    counts = Counter(kind for kind in kinds.values() if kind in NUMERIC)
    if not counts:
        return to_pandas(file.read())
    usual, count = counts.most_common(1)[0]
    joined = {usual} if counts.total() - count < MAX_INSERTED else set(counts)
    inside = [name for name, kind in kinds.items() if kind in joined]
    outside = {j: name for j, (name, kind) in enumerate(kinds.items()) if kind not in joined}
    dtype = np.result_type(np.float32, *(NUMERIC[kind] for kind in joined))
    matrix = np.empty((file.metadata.num_rows, len(inside)), dtype, order="F")
    for left in range(0, len(inside), COLUMNS_AT_ONCE):
        columns, top = slice(left, left + COLUMNS_AT_ONCE), 0
        for batch in file.read(inside[columns], use_threads=False).to_batches():
            tensor = batch.to_tensor(null_to_nan=True, row_major=False)
            matrix[top : top + len(batch), columns] = tensor.to_numpy()
            top += len(batch)
    rest = file.read([*outside.values(), *index]).to_pandas(ignore_metadata=True)
    frame = assemble(list(kinds), matrix, {j: rest[name] for j, name in outside.items()})
    if index:
        frame.index = rest.set_index(index).index
    return frame
