"""Read Parquet files, whole or a block of rows at a time."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from parsubset.errors import InputError
from parsubset.io.arrow import to_pandas
from parsubset.io.frames import MAX_INSERTED, WIDE, assemble, with_gaps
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
            return self._tidy(to_pandas(parquet.read_table(self._path)))
        with self._open(pre_buffer=False) as file:
            wide = self._footer.num_columns > WIDE
            return self._tidy(_read_wide(file) if wide else to_pandas(file.read()))

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows, a block at a time."""
        with self._open(buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            rows = max(BLOCK_CELLS // file.metadata.num_columns, 1)
            for batch in file.iter_batches(rows, use_threads=False):
                yield self._tidy(to_pandas(batch))

    def _open(self, **options: Any) -> parquet.ParquetFile:
        return parquet.ParquetFile(
            self._path,
            metadata=self._footer,
            thrift_string_size_limit=LARGEST_FOOTER,
            thrift_container_size_limit=LARGEST_FOOTER,
            **options,
        )

    def _tidy(self, frame: pd.DataFrame) -> pd.DataFrame:
        if not len(frame):
            raise InputError("it has a header but no rows")
        frame.columns = [str(name).strip() for name in frame.columns.tolist()]
        return with_gaps(frame, self._notation)


def _read_wide(file: parquet.ParquetFile) -> pd.DataFrame:
    """The numbers go straight into one block. A few of another type, such as y, stay apart."""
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
