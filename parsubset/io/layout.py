"""Find the table in a file as people save it: its delimiter, its header and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from parsubset.data.table import as_number, check_distinct, listed
from parsubset.errors import InputError

DELIMITERS = "\t;|,"  # a tie goes to the earlier, since commas also come in numbers and text
UNNAMED = re.compile(r"|Unnamed: \d+")

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    row: int
    names: list[str]  # empty for a column without one


def split_lines(lines: Sequence[str], delimiter: str) -> tuple[Rows, list[int]]:
    """The rows of stripped cells, and the line on which each ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, ends = [], []
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    return rows, ends


def find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that cuts most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        try:
            width, count = _usual_width(split_lines(lines, delimiter)[0])
        except csv.Error:  # a long line that this delimiter leaves whole
            return 0
        return count if width > 1 else 0

    return max(DELIMITERS, key=agreement)


def find_header(rows: Rows, stated: bool, tabs: bool = False) -> Header:
    """The first row that names most columns, or the first of all if the user `stated` so."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("it is empty")
    width = _usual_width(rows)[0]
    body = [rows[number] for number in filled if len(rows[number]) == width]
    used = [j for j in range(width) if any(row[j] for row in body)]
    used = used[1:] or used  # row names need no heading

    def is_header(row: Sequence[str]) -> bool:
        return 2 * sum(j < len(row) and bool(row[j]) for j in used) > len(used)

    number = filled[0] if stated else next((j for j in filled if is_header(rows[j])), filled[0])
    above = rows[number - 1] if number > filled[0] else []
    if sum(map(bool, above)) > 1 and any(as_number(cell) is not None for cell in rows[number]):
        number -= 1  # this row is data, below a header that has a fault
    names = ["" if UNNAMED.fullmatch(name) else name for name in rows[number]]
    if len(names) < width and used[-1] < len(names):
        names += [""] * (width - len(names))  # only the rows end in a delimiter
    elif len(names) == width - 1 and tabs:
        names.insert(0, "")  # as R's write.table leaves row names
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"the header ({listed(names, 4)}) has {len(names)} cells, but most rows have {width}; "
            "if it is a title, give the number of lines above the header as skip (--skip), and "
            "if numbers have decimal commas, save the file with semicolons"
        )
    numbers = [as_number(name) for name in names if name]
    if not stated and None not in numbers and numbers != list(range(len(numbers))):
        raise InputError(
            f"it has no header: row {number + 1} holds numbers ({listed(names, 4)}), not names; "
            f"add a row of names, or if these are the names, give skip={number} (--skip {number})"
        )
    check_distinct([name for name in names if name])
    return Header(number, names[:width])


def find_decimal(rows: Rows, delimiter: str, thousands: str | None) -> str:
    """The decimal mark that the cells show. Where they could mean either, the user must say."""
    if thousands in (".", ","):
        return "," if thousands == "." else "."
    marked = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
    doubtful = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    matches = [match for row in rows for cell in row if (match := marked.fullmatch(cell))]
    sure = Counter(match[1] for match in matches if not doubtful.fullmatch(match[0]))
    if matches and not sure and delimiter == ";":
        cell, mark = matches[0][0], matches[0][1]
        raise InputError(
            f"{cell!r} may have a decimal mark or a mark between thousands; say which with "
            f"decimal={mark!r} (--decimal {mark}) or thousands={mark!r} (--thousands {mark})"
        )
    points = sure["."] if delimiter == ";" else sum(match[1] == "." for match in matches)
    return "," if sure[","] > points else "."


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it. Later rows win a tie."""
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    return widths.most_common(1)[0] if widths else (0, 0)
