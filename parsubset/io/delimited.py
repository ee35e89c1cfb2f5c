"""Cut delimited text into cells, a block of lines at a time."""

import csv
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parsubset.errors import InputError
from parsubset.io.cells import TEXT, Cells
from parsubset.io.layout import COMMENT, find_delimiter, find_layout
from parsubset.io.notation import Notation

# The start of a file shows its layout: so many characters, or more if that is too few lines.
SAMPLE_CHARACTERS = 2**16
SAMPLE_LINES = 30
WIDE_SAMPLE_LINES = 5  # of lines that are each longer than SAMPLE_CHARACTERS
BLOCK_CHARACTERS = 2**22

Opener = Callable[[], Any]  # gives the file's bytes as a stream, from the start


class Dialect(NamedTuple):
    delimiter: str | None  # None is any run of blanks
    escape: str | None


def open_delimited(opener: Opener, notation: Notation) -> Cells:
    """Learn the layout from the first lines. The rest is read when it is asked for."""
    with _lines(opener, notation, notation.skip or 0) as (lines, file):
        notes = []  # there may be any number, and they show nothing of the table's notation
        while lines and notation.skip is None and (COMMENT.match(lines[0]) or lines[0].isspace()):
            notes.append(lines.pop())
            lines.extend(islice(file, 1))
        if not lines:
            notes, lines = [], notes
        lines += file.readlines(SAMPLE_CHARACTERS)
        for line in islice(file, max(SAMPLE_LINES - len(lines), 0)):
            lines.append(line)
            if sum(len(line) > SAMPLE_CHARACTERS for line in lines) >= WIDE_SAMPLE_LINES:
                break
    delimiter = find_delimiter(lines, notation.delimiter)
    escaped = delimiter in (None, " ") and any('\\"' in line for line in lines)  # as R does it
    dialect = Dialect(delimiter, "\\" if escaped else None)
    reader = _reader(iter(lines), dialect)
    # Each record has the line that it ends on. A note is cut alone, since its quotes need not pair.
    records = [(next(_reader(iter([note]), dialect)), n) for n, note in enumerate(notes, 1)]
    records += [(row, len(notes) + reader.line_num) for row in reader]
    rows = [[cell.strip() for cell in row] for row, _ in records]
    quoted = all(line[0] == '"' for line in lines if line.strip())
    layout = find_layout(rows, notation, delimiter or " ", quoted)
    skip = (notation.skip or 0) + (records[layout.start - 1][1] if layout.start else 0)
    blocks = partial(_blocks, opener, notation, dialect, skip, len(layout.names))
    return Cells(layout, blocks, notation)


@contextmanager
def _lines(opener: Opener, notation: Notation, skip: int) -> Iterator[tuple[list[str], TextIO]]:
    """The first line after so many, without a byte-order mark, and the file from there on."""
    with io.TextIOWrapper(opener(), notation.encoding) as file:
        yield [line.removeprefix("\ufeff") or "\n" for line in islice(file, skip, skip + 1)], file


def _reader(lines: Iterator[str], dialect: Dialect) -> Any:
    delimiter, escape = dialect
    if delimiter is None:
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(
        lines, delimiter=delimiter or " ", skipinitialspace=delimiter != " ", escapechar=escape
    )


def _blocks(
    opener: Opener, notation: Notation, dialect: Dialect, skip: int, width: int
) -> Iterator[pa.Array]:
    with _lines(opener, notation, skip) as (lines, file):
        done = 0
        while lines := lines + file.readlines(BLOCK_CHARACTERS):
            rows = _split_plain(lines, dialect.delimiter)
            if rows is None:
                rows = _split_quoted(lines, file, dialect, width)
            fits = pc.list_value_length(rows).to_numpy() == width
            for j in np.flatnonzero(~fits).tolist():
                if "".join(cells := rows[j].as_py()).strip():
                    raise _ragged(done + j + 1, cells, dialect, width)
            yield (rows if fits.all() else rows.filter(fits)).flatten()
            done, lines = done + len(rows), []


def _split_plain(lines: list[str], delimiter: str | None) -> pa.Array | None:
    """The cells of each line that is not empty, unless a quote does more than enclose a cell."""
    # pyarrow.csv pays for each column in each block: at 200 x 100,000 it takes 3 times the time and
    # 5 times the memory, or in small blocks 30 times the time. Nor can it split at runs of blanks.
    text = pa.array(lines, TEXT)
    quotes = np.count_nonzero(np.frombuffer(text.buffers()[2], np.uint8) == ord('"'))
    text = pc.utf8_rtrim(text, "\n") if delimiter else pc.ascii_trim_whitespace(text)
    text = text.filter(pc.not_equal(text, ""))
    rows = pc.split_pattern(text, delimiter) if delimiter else pc.ascii_split_whitespace(text)
    if not quotes:
        return rows
    cells = rows.flatten()
    bare = pc.ascii_trim(cells, '"')
    lost = pc.subtract(pc.binary_length(cells), pc.binary_length(bare))
    ends = pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))
    enclosed = pc.and_(ends, pc.equal(lost, 2)).true_count
    return pa.ListArray.from_arrays(rows.offsets, bare) if 2 * enclosed == quotes else None


def _split_quoted(lines: list[str], file: TextIO, dialect: Dialect, width: int) -> pa.Array:
    """The same for any quoting. A cell that spans lines may take more of them from the file."""
    reader, rows, start = _reader(chain(lines, file), dialect), [], 0
    for row in reader:
        if reader.line_num > start + 1:
            _check_quotes(row, dialect.delimiter or " ", width)
        if row:
            rows.append(row)
        if (start := reader.line_num) >= len(lines):
            break
    return pa.array(rows, pa.list_(TEXT))


def _check_quotes(row: list[str], delimiter: str, width: int) -> None:
    """An open quote would swallow the rows after it without a trace."""
    for cell in row:
        if "\n" in cell and (
            cell.split("\n")[1].count(delimiter) == width - 1
            or (cell.endswith('"') and cell.count(delimiter) == width - 1)
        ):
            raise InputError(f"the quote before {cell[:40]!r} is not closed in its row")


def _ragged(number: int, cells: list[str], dialect: Dialect, width: int) -> InputError:
    text = (dialect.delimiter or " ").join(cells)[:60]
    advice = "correct or delete that row"
    if number == 1:
        advice += ", or else give skip (--skip) for a title, or delimiter (--delimiter)"
    if dialect.delimiter in (None, " "):
        advice += "; between spaces, a gap needs a mark such as NA, and a label with spaces quotes"
    return InputError(
        f"row {number} ({text!r}) has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has "
        f"{width} columns; {advice}"
    )
