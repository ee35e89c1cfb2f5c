"""Turn a file's text cells into a frame of numbers, truth values and labels."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parsubset.errors import InputError

MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|sum|mean|average", re.IGNORECASE)
SPACES = " \u00a0\u202f"
LARGEST_WHOLE = 2**53  # up to here a float holds every whole number


class Notation(NamedTuple):
    """How a file writes its cells."""

    decimal: str
    thousands: str | None
    missing: Sequence[str]
    keep_empty: bool


def to_frame(
    cells: Sequence[pa.Array], names: Sequence[str], notation: Notation, text: Collection[str] = ()
) -> pd.DataFrame:
    """A frame without the empty rows and columns. Those named in `text` stay text."""
    cells = [pc.utf8_trim_whitespace(column) for column in cells]
    filled = [pc.binary_length(column).to_numpy() > 0 for column in cells]
    rows = np.any(filled, axis=0)
    if not rows.all() and not notation.keep_empty:
        cells = [column.filter(rows) for column in cells]
    columns, row_names = {}, None
    missing = pa.array(["", *notation.missing])
    for j, (name, column) in enumerate(zip(names, cells, strict=True)):
        if name:
            column = pc.if_else(pc.is_in(column, missing), None, column)
            columns[name] = _typed(name, column, notation, name in text)
        elif filled[j].any():
            row_names = _typed(name, column, notation, False)
            if columns or pa.types.is_floating(row_names.type):
                raise InputError(f"column {j + 1} has values but no name; name it in the header")
    frame = pa.table(columns).to_pandas()
    if row_names is not None:
        frame.index = pd.Index(row_names.to_pandas())
    _refuse_totals(frame)
    return frame


def _typed(name: str, column: pa.Array, notation: Notation, is_text: bool) -> pa.Array:
    if column.null_count == len(column):  # of no type yet: a later block may show one
        return pa.nulls(len(column))
    column = _with_points(name, column, notation)
    if not is_text:
        with suppress(pa.ArrowInvalid):
            numbers = column.cast(pa.float64())
            values = numbers.to_numpy(zero_copy_only=False)
            whole = (values == np.rint(values)).all() and (abs(values) < LARGEST_WHOLE).all()
            return numbers.cast(pa.int64()) if whole else numbers
        lower = pc.utf8_lower(column)
        if set(lower.unique().drop_null()[:3].to_pylist()) <= {"true", "false"}:
            return pc.equal(lower, "true")
    if pc.all(pc.string_is_ascii(column)).as_py() is False:  # macOS saves accents apart
        coded = column.dictionary_encode()
        composed = [unicodedata.normalize("NFC", label) for label in coded.dictionary.to_pylist()]
        return pa.array(composed).take(coded.indices)
    return column


def _with_points(name: str, column: pa.Array, notation: Notation) -> pa.Array:
    """Respell the cells that are numbers, and only those, so that stray text stands out."""
    if notation.thousands:
        mark = f"[{SPACES if notation.thousands in SPACES else re.escape(notation.thousands)}]"
        grouped = rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+([{notation.decimal}]\d*)?$"
        plain = pc.replace_substring_regex(column, mark, "")
        column = pc.if_else(pc.match_substring_regex(column, grouped), plain, column)
    if notation.decimal == ".":
        return column
    pointed = column.filter(pc.match_substring_regex(column, r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$"))
    if len(pointed):
        raise InputError(
            f"column {name!r} has {pointed[0].as_py()!r}, but the file has decimal commas; if the "
            "point is between thousands, give thousands='.' (--thousands .), or else correct it"
        )
    return pc.replace_substring_regex(column, r"^([+-]?\d*),(\d+([eE][+-]?\d+)?)$", r"\1.\2")


def _refuse_totals(frame: pd.DataFrame) -> None:
    if len(frame) < 4:
        return
    labelled = any(
        SUMMARY.fullmatch(str(labels[-1])) and (labels == labels[-1]).sum() == 1
        for labels in (frame.index, frame.iloc[:, 0].array)
    )
    numbers = frame.select_dtypes("number").to_numpy(float)
    numbers = numbers[:, np.isfinite(numbers[-1]) & (numbers[-1] != 0)]
    with np.errstate(all="ignore"):
        summed = np.isclose(np.nansum(numbers[:-1], axis=0), numbers[-1], rtol=1e-6, atol=0)
    if labelled or (len(summed) > 2 and summed.all()):
        raise InputError("its last row holds totals, not an observation; delete that row")
