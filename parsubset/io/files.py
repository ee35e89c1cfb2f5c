"""Read CSV, TSV, Parquet and xlsx files, whole or a block of rows at a time."""

import csv
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from parsubset.data.blocks import Block, Stream
from parsubset.data.table import listed
from parsubset.errors import InputError
from parsubset.io import layout
from parsubset.io.cells import MISSING, Notation, to_frame

SAMPLE_CHARACTERS = 2**16  # the start of a file that shows its layout,
SAMPLE_LINES = 30  # or this many lines, if they are longer
BLOCK_BYTES = 2**22
PARQUET_BLOCK_CELLS = 2**21
UNREAD_FORMATS = (".xls", ".ods", ".numbers", ".zip", ".json", ".rds", ".rdata", ".sav", ".dta")

Frames = Callable[[], Iterator[pd.DataFrame]]


def read_table(
    path: str | os.PathLike[str],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skip: int | None = None,
    missing: Sequence[str] = MISSING,
    sheet: str | None = None,
    keep_empty: bool = False,
    in_blocks: bool = False,
) -> Any:
    """Read a table from a CSV, TSV, Parquet or xlsx file, as people save them.

    A title above the header, empty rows and spaces round cells are passed over. A first column
    without a name becomes the index. What could be read in two ways is an error.

    Parameters
    ----------
    delimiter, decimal
        By default, those that the file shows.
    thousands
        The mark between thousands, if numbers have one.
    encoding
        Of a text file.
    skip
        The number of lines above the header. By default the header is looked for.
    missing
        The texts that mark a gap, as an empty cell always does.
    sheet
        The name of a workbook's sheet. By default the first, unless another is far larger.
    keep_empty
        Keep a row of empty cells as a row of gaps.
    in_blocks
        Do not load the file. `best_subsets` and `stepwise` then read it a block at a time,
        in place of X or `data`.

    Returns
    -------
    DataFrame
        Or, with `in_blocks`, a stand-in for one.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "trial.csv").write_text("Trial\\n\\ndose; yield\\n0,5;12\\n1,5;17\\n")
    ...     read_table(Path(folder, "trial.csv")).to_dict("list")
    {'dose': [0.5, 1.5], 'yield': [12, 17]}
    """
    path, delimiter = (
        Path(path).expanduser(),
        {"tab": "\t", r"\t": "\t"}.get(delimiter or "", delimiter),
    )
    if decimal not in (None, ".", ",") or (decimal and decimal == thousands):
        raise InputError("decimal must be '.' or ',', and differ from thousands")
    if any(mark is not None and len(mark) != 1 for mark in (delimiter, thousands)):
        raise InputError("delimiter and thousands must each be one character")
    markers = [missing] if isinstance(missing, str) else list(missing)
    notation, suffix = Notation(decimal or "", thousands, markers, keep_empty), path.suffix.lower()
    with _reading(path):
        if suffix in UNREAD_FORMATS:
            raise InputError(f"{suffix} files are not read; save it as CSV, xlsx or Parquet")
        if suffix in (".xlsx", ".xlsm"):
            return _read_sheet(path, sheet, skip, notation)
        if suffix in (".parquet", ".pq"):
            frames: Frames = partial(_read_parquet, path, in_blocks)
        else:
            frames = _TextFile(path, encoding, delimiter, skip, notation, in_blocks).frames
        head = next(frames(), None)
        if head is None or not (in_blocks or len(head)):
            raise InputError("it has a header but no rows")
    return Stream(Block(head), partial(_guarded, path, frames)) if in_blocks else head


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a reader makes of it."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            cause = (
                "it is not text in the encoding expected; save it as UTF-8, or name its encoding, "
                "such as encoding='cp1252' (--encoding cp1252) or 'utf-16'"
            )
        raise InputError(f"cannot read '{path}': {cause}") from error


def _guarded(path: Path, frames: Frames) -> Iterator[pd.DataFrame]:
    with _reading(path):
        yield from frames()


def _read_parquet(path: Path, in_blocks: bool) -> Iterator[pd.DataFrame]:
    from pyarrow import parquet

    if not in_blocks:
        yield parquet.read_table(path).to_pandas().rename(columns=_stripped)
        return
    with parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        rows = max(PARQUET_BLOCK_CELLS // file.metadata.num_columns, 1)
        for batch in file.iter_batches(rows, use_threads=False):
            yield batch.to_pandas().rename(columns=_stripped)


def _stripped(name: Any) -> str:
    return str(name).strip()


def _size(sheet: Any) -> int:
    """A sheet's cells, which not every program records."""
    return sheet.max_row * sheet.max_column if sheet.max_row else sum(map(len, sheet.values))


def _read_sheet(path: Path, sheet: str | None, skip: int | None, notation: Notation) -> Any:
    with pd.ExcelFile(path, "openpyxl") as file:
        sizes = [_size(page) for page in file.book.worksheets]
        if sheet is None and 2 * sizes[0] < max(sizes):
            raise InputError(
                f"its first sheet is not its main one; name one of {listed(file.sheet_names)} as "
                "sheet (--sheet)"
            )
        grid = pd.read_excel(
            file, sheet or 0, header=None, skiprows=skip, dtype=object, na_filter=False
        )
    mark = notation.decimal or layout.find_decimal([], "", notation.thousands)

    def spell(cell: Any) -> str:
        return str(cell).replace(".", mark) if isinstance(cell, float) else str(cell).strip()

    rows = [list(map(spell, row)) for row in grid.to_numpy(object, na_value="").tolist()]
    header = layout.find_header(rows, skip is not None)
    if not any(map(any, body := rows[header.row + 1 :])):
        raise InputError("it has a header but no rows")
    cells = [pa.array(column, pa.string()) for column in zip(*body, strict=True)]
    return to_frame(cells, header.names, notation._replace(decimal=mark))


class _TextFile:
    """A delimited file, whose first lines tell how to read the rest."""

    def __init__(
        self,
        path: Path,
        encoding: str,
        delimiter: str | None,
        skip: int | None,
        notation: Notation,
        in_blocks: bool,
    ) -> None:
        # A pipe can be read only once.
        self._source = path if path.is_file() else pa.py_buffer(path.read_bytes())
        self._encoding, self._in_blocks = encoding, in_blocks
        with io.TextIOWrapper(pa.input_stream(self._source), encoding, newline="") as file:
            lines = [*islice(file, skip or 0, (skip or 0) + SAMPLE_LINES)]
            lines += file.readlines(SAMPLE_CHARACTERS)
        lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
        self._delimiter = delimiter or layout.find_delimiter(lines)
        try:
            rows, ends = layout.split_lines(lines, self._delimiter)
        except csv.Error as error:
            raise InputError(f"a quote is never closed, or it is not a table ({error})") from error
        row, self._names = layout.find_header(rows, skip is not None, self._delimiter == "\t")
        if not any(map(any, body := rows[row + 1 :])):
            raise InputError("it has a header but no rows")
        self._skip = (skip or 0) + ends[row]
        self._spaced_quotes = any(f'{self._delimiter} "' in line for line in lines)
        self._block = max(BLOCK_BYTES, 2 * sum(map(len, lines)))
        mark = notation.decimal or layout.find_decimal(body, self._delimiter, notation.thousands)
        self._notation = notation._replace(decimal=mark)

    def frames(self) -> Iterator[pd.DataFrame]:
        batches = self._batches()
        if not self._in_blocks:
            batches = iter([pa.concat_batches(list(batches))])
        text: set[str] = set()  # a column of labels must not turn to numbers in a later block
        for batch in batches:
            cells = batch.columns
            if self._spaced_quotes:  # the parser sees a quote only straight after a delimiter
                cells = [pc.replace_substring_regex(x, r'^ +"(.*)" *$', r"\1") for x in cells]
            frame = to_frame(cells, self._names, self._notation, text)
            labels = frame.select_dtypes(exclude="number").items()
            text.update(name for name, x in labels if pd.api.types.infer_dtype(x) == "string")
            yield frame

    def _batches(self) -> Iterator[pa.RecordBatch]:
        keys, ragged = [str(j) for j in range(len(self._names))], []

        def sort_out(row: Any) -> str:
            if not row.text.replace(self._delimiter, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        try:
            for batch in pyarrow.csv.open_csv(
                pa.input_stream(self._source),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=self._block,
                    skip_rows=self._skip,
                    column_names=keys,
                    encoding=self._encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=sort_out
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            ):
                self._check_quotes(batch.columns[-1])
                yield batch
        except pa.ArrowInvalid as error:
            if not ragged:
                raise
            row = ragged[0]
            raise InputError(
                f"row {row.number - self._skip} ({row.text[:60]!r}) has {row.actual_columns} "
                f"cell{'s' * (row.actual_columns > 1)}, but the header has {row.expected_columns}; "
                "correct or delete that row"
            ) from error

    def _check_quotes(self, last: pa.Array) -> None:
        """An open quote in the last column would swallow the rows after it without a trace."""
        for cell in last.filter(pc.match_substring(last, "\n")).to_pylist():
            if cell.split("\n")[1].count(self._delimiter) == len(self._names) - 1:
                raise InputError(f"the quote before {cell[:40]!r} is not closed in its row")
