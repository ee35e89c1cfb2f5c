"""Turn text cells into a frame of numbers, truth values and labels.

The cells of a block are one flat array, row after row, so that the number of calls to Arrow does
not grow with the number of numeric columns.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsubset.arrays import Bools, Floats
from parsubset.errors import InputError
from parsubset.io.frames import assemble, with_integers
from parsubset.io.layout import Layout
from parsubset.io.messages import listed, warn
from parsubset.io.notation import USUAL_GAPS, Notation, as_number, missing_option

TEXT = pa.large_string()
NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)$"
SPACES = " \u00a0\u202f"
SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|sum|mean|average", re.IGNORECASE)
# In fewer rows or columns than these, a last row may be the sum of the others by chance.
TOTALS_ROWS, TOTALS_COLUMNS = 4, 3
TOTALS_TOLERANCE = 1e-6  # a spreadsheet saves a sum to at least so many digits


class Parsed(NamedTuple):
    """Some rows, with their columns of numbers apart from their columns of text."""

    is_text: Bools
    numbers: Floats
    text: pa.Array  # row after row


class Cells:
    """A table of text, whose `blocks` can be read as often as needed."""

    def __init__(
        self, layout: Layout, blocks: Callable[[], Iterable[pa.Array]], notation: Notation
    ) -> None:
        self.columns = tuple(filter(None, layout.names))
        self._names = np.array(layout.names, object)
        self._blocks, self._notation = blocks, replace(notation, decimal=layout.decimal)
        self._marked = list(notation.marked(layout.names))
        self._warned: set[str] = set()
        self._always_text = np.isin(self._names, ["", *notation.text])

    def read(self) -> pd.DataFrame:
        """All the rows."""
        whole, settled = self._gather(self._always_text)
        if not settled:  # text came late in a column, so its earlier cells are text too
            whole, _ = self._gather(whole.is_text)
        frame = self._frame(whole, set())
        _check_last_label(frame)
        return frame

    def frames(self) -> Iterator[pd.DataFrame]:
        """The rows, a block at a time."""
        labelled: set[str] = set()
        for part in self._parts(self._first_text):
            yield (frame := self._frame(part, labelled))
        _check_last_label(frame)

    @cached_property
    def _first_text(self) -> Bools:
        """The columns that start with text, however many gaps come before it."""
        known = self._always_text.copy()
        for part in self._parts(known.copy()):
            known |= part.is_text
            known[~part.is_text] |= ~np.isnan(part.numbers).all(axis=0)
            if known.all():
                break
        return part.is_text

    def _gather(self, is_text: Bools) -> tuple[Parsed, bool]:
        """All the blocks as one, and whether they agree on which columns are text."""
        numbers = bytearray()  # grows in place, where joining arrays would need twice the memory
        text, widths, rows = [], set(), 0
        for part in self._parts(is_text):
            numbers += part.numbers.ravel().data
            text.append(part.text)
            rows += len(part.numbers)
            widths.add(part.numbers.shape[1])
        if len(widths) > 1:
            return part, False
        matrix = np.frombuffer(numbers).reshape(rows, widths.pop())
        return Parsed(part.is_text, matrix, pa.concat_arrays(text)), True

    def _parts(self, is_text: Bools) -> Iterator[Parsed]:
        """The blocks that have rows. A column that has shown text stays text."""
        sums, last = np.zeros((2, len(is_text)))
        rows = 0
        for cells in self._blocks():
            is_text, numbers, text = self._parse(cells, is_text, is_first=not rows)
            if len(numbers):
                with np.errstate(all="ignore"):
                    sums[~is_text] += numbers.sum(axis=0, where=~np.isnan(numbers))
                last[~is_text], last[is_text] = numbers[-1], 0
                rows += len(numbers)
                yield Parsed(is_text, numbers, text)
        if not rows:
            raise InputError("it has a header but no rows")
        shown = np.isfinite(last) & (last != 0)
        summed = np.isclose(sums[shown] / 2, last[shown], TOTALS_TOLERANCE / 2, 0)
        if rows >= TOTALS_ROWS and len(summed) >= TOTALS_COLUMNS and summed.all():
            raise _totals()

    def _parse(self, cells: pa.Array, is_text: Bools, is_first: bool) -> Parsed:
        width = len(is_text)
        cells = self._with_points(pc.utf8_trim_whitespace(cells))
        filled = pc.binary_length(cells).to_numpy().reshape(-1, width).any(axis=1)
        if not filled.all() and not self._notation.keep_empty:
            cells = cells.filter(filled.repeat(width))
        rows = len(cells) // width
        gaps = pc.is_in(cells, pa.array(["", *USUAL_GAPS], TEXT))
        for marks, columns in self._marked:
            is_mark = pc.is_in(cells, pa.array(marks, TEXT))
            gaps = pc.or_(gaps, pc.and_(is_mark, np.tile(columns, rows)))
        values = pc.if_else(gaps, None, cells) if gaps.true_count else cells
        if is_first:  # looking at every cell is slow, and the first row mostly tells
            is_text = is_text | _has_text(values[:width], width)
        try:
            numbers = _select(values, ~is_text).cast(pa.float64())
        except pa.ArrowInvalid:
            is_text = is_text | _has_text(values, width)
            numbers = _select(values, ~is_text).cast(pa.float64())
        matrix = numbers.to_numpy(zero_copy_only=False).reshape(rows, width - is_text.sum())
        for marks, columns in self._marked:
            is_code = np.isin(matrix, self._notation.codes(marks))
            matrix = np.where(is_code & columns[~is_text], np.nan, matrix)
        return Parsed(is_text, matrix, _select(cells, is_text))

    def _with_points(self, cells: pa.Array) -> pa.Array:
        """Respell the cells that are numbers, and only those, so that stray text stands out."""
        if thousands := self._notation.thousands:
            mark = f"[{SPACES if thousands in SPACES else re.escape(thousands)}]"
            grouped = rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{self._notation.decimal}]\d*)?$"
            plain = pc.replace_substring_regex(cells, mark, "")
            cells = pc.if_else(pc.match_substring_regex(cells, grouped), plain, cells)
        if self._notation.decimal == ".":
            return cells
        pointed = pc.match_substring_regex(cells, r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$")
        if (j := pc.index(pointed, True).as_py()) >= 0:
            raise InputError(
                f"column {self._names[j % len(self._names)]!r} has {cells[j].as_py()!r}, but the "
                "file has decimal commas; if the point is between thousands, give thousands='.' "
                "(--thousands .), or else correct it"
            )
        with_comma = pc.match_substring_regex(cells, r"^[+-]?\d*,\d+([eE][+-]?\d+)?$")
        return pc.if_else(with_comma, pc.replace_substring(cells, ",", "."), cells)

    def _frame(self, part: Parsed, labelled: set[str]) -> pd.DataFrame:
        """`labelled` gains the columns of labels, which a later block must not take for truths."""
        named, count = self._names != "", int(part.is_text.sum())
        places = named.cumsum() - 1
        others, row_names = {}, None
        for k, j in enumerate(np.flatnonzero(part.is_text).tolist()):
            column = part.text.take(np.arange(k, len(part.text), count))
            if named[j]:
                others[int(places[j])] = self._labels(self._names[j], column, labelled)
            elif pc.any(pc.not_equal(column, "")).as_py():
                row_names = _row_names(column, j, named[:j].any())
        frame = with_integers(assemble(self.columns, part.numbers, others))
        if row_names is not None:
            frame.index = row_names
        return frame

    def _labels(self, name: str, column: pa.Array, labelled: set[str]) -> Any:
        coded, stated = column.dictionary_encode(), self._notation.marks(name)
        values, gaps = coded.dictionary, {"", *(USUAL_GAPS if stated is None else stated)}
        if codes := self._notation.codes(stated or ()):
            gaps.update(cell for cell in values.to_pylist() if as_number(cell) in codes)
        is_gap = pc.is_in(values, pa.array(gaps, TEXT))
        spelled = [mark for mark in values.filter(is_gap).to_pylist() if mark]
        values = pc.if_else(is_gap, None, values)
        lower = pc.utf8_lower(values)
        is_truth = pc.is_in(lower.drop_null(), pa.array(["true", "false"], TEXT))
        if name not in labelled and pc.all(is_truth).as_py():
            return pc.equal(lower, "true").take(coded.indices).to_pandas()
        if is_truth.false_count:
            labelled.add(name)
        if spelled and stated is None and name not in self._warned:
            self._warned.add(name)
            warn(
                f"{listed(spelled)} among the labels of column {name!r} is read as a gap; if it is "
                f"a level, give {missing_option(name)}, and to confirm the gap, give "
                f"{missing_option(name, *spelled)}"
            )
        return _composed(values).take(coded.indices).to_pandas()


def _composed(labels: pa.Array) -> pa.Array:
    """macOS saves accents apart from their letters."""
    if not pc.string_is_ascii(labels).false_count:
        return labels
    return pa.array((x and unicodedata.normalize("NFC", x) for x in labels.to_pylist()), TEXT)


def _select(cells: pa.Array, columns: Bools) -> pa.Array:
    return cells if columns.all() else cells.filter(np.tile(columns, len(cells) // len(columns)))


def _has_text(cells: pa.Array, width: int) -> Bools:
    numeric = pc.match_substring_regex(cells, NUMBER).fill_null(True)
    return ~numeric.to_numpy(zero_copy_only=False).reshape(-1, width).all(axis=0)


def _row_names(column: pa.Array, j: int, follows_a_name: bool) -> pd.Index:
    numbers = np.zeros(0)
    with suppress(pa.ArrowInvalid):
        numbers = column.cast(pa.float64()).to_numpy()
    if follows_a_name or (numbers != np.rint(numbers)).any():
        raise InputError(
            f"column {j + 1} has values but no name; name it in the header, or if there is no "
            "header, give header=False (--no-header)"
        )
    return pd.Index(numbers.astype(np.int64) if len(numbers) else _composed(column).to_pandas())


def _check_last_label(frame: pd.DataFrame) -> None:
    for labels in frame.index, frame.iloc[:, 0].array:
        summary = len(frame) >= TOTALS_ROWS and SUMMARY.fullmatch(str(labels[-1]))
        if summary and (labels == labels[-1]).sum() == 1:
            raise _totals()


def _totals() -> InputError:
    return InputError("its last row holds totals, not an observation; delete that row")
