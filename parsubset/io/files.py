"""`read_table`: choose a file's reader, and name the file in whatever goes wrong."""

import csv
import io
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal, Protocol, TypedDict, Unpack, overload

import pandas as pd
import pyarrow as pa
from pyarrow import feather

from parsubset.errors import InputError
from parsubset.io import formats
from parsubset.io.arrow import to_pandas
from parsubset.io.delimited import Opener, open_delimited
from parsubset.io.frames import tidy
from parsubset.io.messages import listed
from parsubset.io.notation import Missing, Notation, marks_by_column

SIGNATURE_BYTES = 2**16  # ARFF may open with pages of comments
# What an archive may hold beside its table: a system's own files, and documents.
NOT_A_TABLE = re.compile(
    r"(^|/)(\.[^./]|__MACOSX/|Thumbs\.db$|desktop\.ini$|(readme|licen[cs]e)(\.txt)?$)"
    r"|(/|\.(md|pdf|html?|docx?|names|sas7bcat))$",
    re.IGNORECASE,
)


class Reader(Protocol):
    def read(self) -> pd.DataFrame: ...
    def frames(self) -> Iterator[pd.DataFrame]: ...


class FileBlocks:
    """A file that is not loaded, and is read a block of rows at a time, as often as needed."""

    def __init__(self, path: Path, reader: Reader) -> None:
        self._path, self._reader = path, reader
        self.head = next(reader.frames())  # shows the columns' types
        self.columns: tuple[str, ...] = tuple(self.head.columns.tolist())

    def frames(self) -> Iterator[pd.DataFrame]:
        """The blocks, in order."""
        with _reading(self._path):
            yield from self._reader.frames()

    def read(self) -> pd.DataFrame:
        """All the rows."""
        with _reading(self._path):
            return self._reader.read()


class Options(TypedDict, total=False):
    header: bool | None
    delimiter: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    skip: int | None
    missing: Missing
    sheet: str | None
    keep_empty: bool
    text: Sequence[str]


@overload
def read_table(
    path: str | os.PathLike[str], *, in_blocks: Literal[False] = False, **options: Unpack[Options]
) -> pd.DataFrame: ...
@overload
def read_table(
    path: str | os.PathLike[str], *, in_blocks: bool, **options: Unpack[Options]
) -> pd.DataFrame | FileBlocks: ...
def read_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    skip: int | None = None,
    missing: Missing = None,
    sheet: str | None = None,
    keep_empty: bool = False,
    text: Sequence[str] = (),
    in_blocks: bool = False,
) -> pd.DataFrame | FileBlocks:
    """Read a table from delimited text, a workbook, Parquet, Feather, R, Stata, SPSS or SAS.

    A title or comments above the header, empty rows and spaces round cells are passed over. A first
    column without a name becomes the index. What could be read in two ways is an error or a warning
    that names the option to give.

    Parameters
    ----------
    path
        Its ending tells the format, and an unknown one is delimited text. A zip archive must
        hold one table.
    header
        Whether the first row holds names. If False, the columns are `x0`, `x1`, ... By default
        there is a header, and one that looks like an observation is an error.
    delimiter, decimal
        By default, those that the file shows.
    thousands
        The mark between thousands, if numbers have one.
    encoding
        Of a text file, or of an R, Stata, SPSS or SAS file that does not state its own rightly.
    skip
        The number of lines above the header, or above the rows if there is none. By default the
        header is looked for.
    missing
        The marks for a gap, in place of `NA`, `NaN`, `NULL` and the like. Those remain gaps in a
        column of numbers, and an empty cell is always one. A dict such as `{"months": [0]}` gives
        marks to single columns, and under the key None to all.
    sheet
        The name of a workbook's sheet. By default the first visible one, unless another is far
        larger. Or the name of a data frame in an R workspace that has several.
    keep_empty
        Keep a row of empty cells as a row of gaps.
    text
        Columns of a text file or a workbook to keep as text, such as identifiers like 007.
    in_blocks
        Do not load delimited text, or a Parquet file of more rows than columns. A method that is
        given the result as X or `data` reads it a block at a time.

    Returns
    -------
    DataFrame or FileBlocks
        The table, or with `in_blocks` a stand-in that has its `columns`.

    Raises
    ------
    InputError
        If the file cannot be read, or could be read in two ways.

    Examples
    --------
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = Path(folder.name, "trial.csv")
    >>> _ = path.write_text("Trial\\n\\ndose; yield\\n0,5;12\\n1,5;17\\n")
    >>> read_table(path).to_dict("list")
    {'dose': [0.5, 1.5], 'yield': [12, 17]}
    >>> _ = path.write_text("0.5   12\\n1.5    ?\\n")
    >>> read_table(path, header=False, missing="?").to_dict("list")
    {'x0': [0.5, 1.5], 'x1': [12.0, nan]}
    >>> folder.cleanup()
    """
    marks = marks_by_column(missing)
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    text = (text,) if isinstance(text, str) else tuple(text)
    notation = Notation(
        delimiter, decimal, thousands, encoding, skip, header, marks, sheet, keep_empty, text
    )
    path = Path(path).expanduser()
    with _reading(path):
        reader = (_open_archive if path.suffix.lower() == ".zip" else _open_file)(path, notation)
        if isinstance(reader, pd.DataFrame):
            return reader
        return FileBlocks(path, reader) if in_blocks else reader.read()


def _open_file(path: Path, notation: Notation) -> pd.DataFrame | Reader:
    """The table, or its reader if blocks would save memory. Libraries are imported on demand."""
    suffix = path.suffix.lower()
    path.stat()  # each library has its own words for a missing file
    if suffix in formats.PARQUET or any(map(formats.is_parquet_part, path.glob("*"))):
        from parsubset.io.parquet import ParquetRows

        rows = ParquetRows(path, notation)
        return rows if rows.is_tall else rows.read()
    if suffix in formats.FEATHER:
        return tidy(to_pandas(feather.read_table(path)), notation)
    if suffix in formats.WORKBOOKS:
        from parsubset.io.workbooks import open_sheet

        return open_sheet(path, notation).read()
    if suffix in formats.PYREADSTAT:
        from parsubset.io.labelled import read_labelled

        return read_labelled(path, formats.PYREADSTAT[suffix], notation)
    if suffix in formats.R_DATA:
        from parsubset.io.r_data import read_r

        return read_r(path, notation)
    if path.is_file():
        return _open_text(path.name, partial(pa.input_stream, path), notation)
    return _open_text(path.name, partial(io.BytesIO, path.read_bytes()), notation)  # a pipe


def _open_text(name: str, opener: Opener, notation: Notation) -> Reader:
    if notation.delimiter is None:
        with opener() as stream:
            formats.check_text(name, stream.read(SIGNATURE_BYTES))
    return open_delimited(opener, notation)


def _open_archive(path: Path, notation: Notation) -> pd.DataFrame | Reader:
    with zipfile.ZipFile(path) as archive:
        tables = [name for name in archive.namelist() if not NOT_A_TABLE.search(name)]
        if len(tables) != 1:
            found = f"it holds {listed(tables)}" if tables else "it holds no table"
            raise InputError(f"{found}; unpack it, and name the one file to read")
        if not tables[0].lower().endswith(formats.NOT_TEXT):
            return _open_text(tables[0], partial(_open_member, path, tables[0]), notation)
        catalogues = [name for name in archive.namelist() if name.endswith(".sas7bcat")]
        with tempfile.TemporaryDirectory() as folder:
            archive.extractall(folder, catalogues)
            table = _open_file(Path(archive.extract(tables[0], folder)), notation)
            return table if isinstance(table, pd.DataFrame) else table.read()


def _open_member(path: Path, name: str) -> object:
    with zipfile.ZipFile(path) as archive:  # the member keeps the file open
        return archive.open(name)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Name the file in whatever a reader makes of it."""
    try:
        yield
    except (MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        if isinstance(error, UnicodeError):
            cause = (
                "it is not text in the encoding expected; save it as UTF-8, or name its encoding, "
                "such as encoding='cp1252' (--encoding cp1252) or 'utf-16'"
            )
        elif isinstance(error, csv.Error):
            cause = f"a quote is never closed, or it is not a table ({error})"
        raise InputError(f"cannot read '{path}': {cause}") from error
