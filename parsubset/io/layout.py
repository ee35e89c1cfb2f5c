"""Find the table in a file's first lines: its delimiter, its header and its decimal mark.

A general sniffer passes over the lines that do not fit its guess. Here a line is passed over
only as a title, and what could be read in two ways is an error.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from parsubset.errors import InputError
from parsubset.io.messages import check_distinct, listed, warn
from parsubset.io.notation import POSSIBLE_GAPS, USUAL_GAPS, Notation, as_number

DELIMITERS = "\t;|,"  # a tie goes to the earlier, since commas also come in numbers and text
QUOTED = re.compile(r'(?<![^\s;|,])"(?:[^"\\]|\\.|"")*+"')
# These two see a line in which each quoted cell has become 0.
SPACED_VALUES = re.compile(r"^0 -?\d|\d(  +-?\d|[.,]\d+ -?\d+[.,]\d)")
LONE_VALUE = re.compile(r"(?<!\S)[-+]?[.\d][-+.,\deE]*(?!\S)")
COMMENT = re.compile(r"\s*(#(?!N/A)|%|//|!)")
UNNAMED = re.compile(r"Unnamed: \d+")  # as pandas saves an index that it has read as a column
MARKED_NUMBER = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
NO_VALUE = POSSIBLE_GAPS | {"", *USUAL_GAPS}
YEARS = range(1800, 2101)
SAMPLE_CELLS = 2**15  # enough to show a notation, and quick to look at in a wide file

Rows = Sequence[Sequence[str]]
Look = Literal["names", "series", "data", "unknown"]


class Layout(NamedTuple):
    start: int  # the first row below the header
    names: list[str]  # empty for a column without one
    decimal: str


def find_delimiter(lines: Sequence[str], stated: str | None) -> str | None:
    """The delimiter that cuts most lines into as many cells. None is any run of blanks."""
    if stated not in (None, " "):
        return stated
    lines = [line for line in QUOTED.sub("0", "".join(lines)).split("\n") if line.strip()]

    def agreement(delimiter: str | None) -> int:
        width, count = _commonest(len(line.split(delimiter)) for line in lines)
        return count if width > 1 else 0

    def most_have(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(bool(pattern.search(line, 0, SAMPLE_CELLS)) for line in lines) >= len(lines)

    if stated:
        return max(" ", None, key=agreement)
    # Spaces also come in titles and labels, so they count only where they part values.
    best = max(DELIMITERS, key=agreement)
    if not agreement(best):
        one_column = [len(line.split()) for line in lines[:2]] == [1, 2] and lines[0] != "0"
        spaced = most_have(LONE_VALUE) and not one_column
        return max(best, None, " ", key=agreement) if spaced else best
    aligned = best in "\t," and most_have(SPACED_VALUES)
    return max(None, " ", best, key=agreement) if aligned else best


def find_layout(
    rows: Rows, notation: Notation, delimiter: str = "", quoted: bool = False
) -> Layout:
    """The layout of a sheet's or a file's first rows. R's text is `quoted` in every line."""
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError("it is empty")
    comments = _comments(rows, filled) if notation.skip is None else set()
    filled = [number for number in filled if number not in comments]
    width = _commonest(len(rows[number]) for number in filled)[0]
    full = [rows[number] for number in filled if len(rows[number]) == width]
    used = [j for j, column in enumerate(zip(*full, strict=True)) if any(column)]
    number = filled[0]
    if notation.skip is None and notation.header is not False:
        number = _below_title(rows, filled, used)
    # Between spaces, "# my notes" has three cells, but is no header.
    wide = [n for n in sorted(comments) if delimiter != " " or rows[n][0].strip("#%/!")]
    if wide := [n for n in wide if used[-1] < len(rows[n]) <= width and _fills(rows[n], used)]:
        number = _header_among_comments(rows, wide, number, notation)
    if notation.header is False:
        names = [f"x{j - used[0]}" if used[0] <= j <= used[-1] else "" for j in range(width)]
        start = max(comments, default=-1) + 1
        return Layout(start, names, _find_decimal(full, notation, delimiter))
    names = ["" if UNNAMED.fullmatch(name) else name for name in rows[number]]
    body = [row for row in rows[number + 1 :] if any(row) and len(row) == width]
    if len(names) < width and used[-1] < len(names):
        names += [""] * (width - len(names))  # only the rows end in a delimiter
    elif len(names) == width - 1 and (quoted or _has_row_names(body, delimiter)):
        names.insert(0, "")  # as R's write.table leaves them
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"the header ({listed(names, 4)}) has {len(names)} cells, but most rows have {width}; "
            "if it is a title, give the number of lines above the header as skip (--skip), if "
            "the cells are parted otherwise, give delimiter (--delimiter), and if numbers have "
            "decimal commas, save the file with semicolons"
        )
    if notation.header is None:
        _check_header(names[:width], body, number, notation)
    check_distinct([name for name in names if name])
    return Layout(number + 1, names[:width], _find_decimal(body, notation, delimiter))


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it. Later rows win a tie."""
    return (Counter(reversed(list(widths))).most_common(1) or [(0, 0)])[0]


def _number(cell: str) -> float | None:
    return as_number(cell.replace(",", "."))


def _comments(rows: Rows, filled: list[int]) -> set[int]:
    """The comments above the table, which may follow a title. Below, a # is a cell's own."""
    plain = [n for n in filled if not COMMENT.match(rows[n][0])]
    top = next((n for n in plain if any(rows[n][1:])), min(plain, default=0))
    return set(filled).intersection(range(top)).difference(plain)


def _header_among_comments(rows: Rows, wide: list[int], below: int, notation: Notation) -> int:
    """A comment that is as wide as the table may be its header, as `#id,age` is."""
    body = [row for row in rows[below + 1 :] if len(row) == len(rows[below])]
    if notation.header is not False:
        look = _look(rows[below], body, notation)
        if look == "names" and not any(_number(cell) is not None for cell in rows[below]):
            return below
        if look == "data" and len(wide) == 1:
            return wide[0]
    raise InputError(
        f"line {wide[-1] + 1} ({listed(rows[wide[-1]], 4)}) may be a comment or part of the table; "
        "give the number of lines above the table as skip (--skip)"
    )


def _fills(row: Sequence[str], used: list[int]) -> bool:
    """Whether a row has a cell for most columns."""
    used = used[1:] or used  # row names need no heading
    return 2 * sum(bool(row[j]) for j in used if j < len(row)) > len(used)


def _below_title(rows: Rows, filled: list[int], used: list[int]) -> int:
    number = next((n for n in filled if _fills(rows[n], used)), filled[0])
    above = rows[number - 1] if number - 1 in filled else []
    is_data = sum(map(bool, above)) > 1 and any(_number(cell) is not None for cell in rows[number])
    return number - is_data  # the header then has a fault, which is named later


def _has_row_names(body: Rows, delimiter: str) -> bool:
    """Whether a first cell in every row explains a header that is one short."""
    if delimiter == "," and not any("." in cell for row in body for cell in row):
        return False  # so might a decimal comma
    return delimiter == "\t" or len({row[0] for row in body}) == len(body)


def _look(names: Sequence[str], body: Rows, notation: Notation) -> Look:
    """What a first row seems to be. Only a word above a column of numbers is surely a name."""
    gaps = NO_VALUE.union(*notation.missing.values())
    numbers = []  # the names that are numbers
    outside = 0  # those of them that are far from their column's values
    words = recurring = 0  # the other names, and those that come again in their column
    columns = zip(names, *body, strict=True)
    for name, *cells in islice(columns, SAMPLE_CELLS // (len(body) + 1) + 1):
        if name in gaps:
            continue
        cells = [cell for cell in cells if cell not in gaps]
        values = [value for value in map(_number, cells) if value is not None]
        if (value := _number(name)) is not None:
            numbers.append(value)
            low, high = min(values, default=value), max(values, default=value)
            outside += not 2 * low - high <= value <= 2 * high - low
        elif 2 * len(values) > len(cells) and name not in cells:
            return "names"
        else:
            words, recurring = words + 1, recurring + (name in cells)
    if not numbers and 2 * recurring <= words:
        return "unknown"
    # Years, doses and wavelengths are names too, and so are the 0, 1, ... that pandas writes.
    steps = np.diff(numbers)
    series = len(steps) > 0 and ((steps > 0).all() or (steps < 0).all())
    even = len(steps) > 1 and np.allclose(steps, steps[0])
    unlike = even or 2 * outside > len(numbers) or all(value in YEARS for value in numbers)
    named = (words and series and unlike) or numbers == list(range(len(numbers)))
    return "series" if named and not recurring else "data"


def _check_header(names: list[str], body: Rows, number: int, notation: Notation) -> None:
    if (look := _look(names, body, notation)) in ("names", "unknown"):
        return
    row = f"row {(notation.skip or 0) + number + 1} ({listed(names, 4)})"
    advice = (
        "if it is an observation, give header=False (--no-header), and if it holds the names, "
        "header=True (--header)"
    )
    if notation.skip is None and look == "data":
        raise InputError(f"it seems to have no header: {row} is like the rows below it; {advice}")
    warn(f"{row} is read as the header, though it may be data; {advice}")


def _find_decimal(rows: Rows, notation: Notation, delimiter: str) -> str:
    """The decimal mark that the cells show. Where they could mean either, the user must say."""
    if notation.decimal or notation.thousands in (".", ","):
        return notation.decimal or ("," if notation.thousands == "." else ".")
    cells = islice(chain.from_iterable(rows), SAMPLE_CELLS if delimiter else 0)
    matches = list(filter(None, map(MARKED_NUMBER.fullmatch, cells)))
    sure = Counter(match[1] for match in matches if not MAYBE_THOUSANDS.fullmatch(match[0]))
    if matches and not sure and delimiter == ";":
        cell, mark = matches[0][0], matches[0][1]
        raise InputError(
            f"{cell!r} may have a decimal mark or a mark between thousands; say which with "
            f"decimal={mark!r} (--decimal {mark}) or thousands={mark!r} (--thousands {mark})"
        )
    points = sure["."] if delimiter == ";" else sum(match[1] == "." for match in matches)
    return "," if sure[","] > points else "."
