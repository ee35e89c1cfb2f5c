"""How a file is written, and what the text of a cell stands for."""

import numbers
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from parsubset.arrays import Bools
from parsubset.errors import InputError
from parsubset.io.messages import listed

# What programs write for a gap. Among numbers these can mean nothing else.
USUAL_GAPS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# What people type for a gap. A dash may as well be a zero or a level, so the user must say.
POSSIBLE_GAPS = frozenset(["?", ".", "..", "...", "-", "--", "–", "—", "*", "n.a.", "\\N"])
SINGLE_DIGITS = range(8, 18)  # printed to so many digits, a single shows its rounding

Marks = str | float | Collection[str | float]
Missing = Marks | Mapping[Any, Marks] | None


@dataclass(frozen=True)
class Notation:
    """The options of `read_table`. None leaves a choice to what the file shows."""

    delimiter: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    skip: int | None
    header: bool | None
    missing: Mapping[str | None, tuple[str, ...]]  # by column, and under None for them all
    sheet: str | None
    keep_empty: bool
    text: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or (self.decimal or "") == self.thousands:
            raise InputError("decimal must be '.' or ',', and differ from thousands")
        if any(mark is not None and len(mark) != 1 for mark in (self.delimiter, self.thousands)):
            raise InputError("delimiter and thousands must each be one character")
        if self.header is not None and not isinstance(self.header, bool | np.bool_):
            raise InputError(
                f"header must be True or False, not {self.header!r}; skip is the number of lines "
                "above it"
            )
        if not isinstance(self.skip, int | np.integer | None) or (self.skip or 0) < 0:
            raise InputError(f"skip must be a number of lines, not {self.skip!r}")

    def marks(self, name: str) -> tuple[str, ...] | None:
        """What the user says marks a gap in this column, or None if nothing is said."""
        stated = [self.missing[key] for key in (None, name) if key in self.missing]
        return sum(stated, ()) if stated else None

    def marked(self, names: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Bools]]:
        """Each list of marks, with the columns that it is for."""
        if absent := sorted(map(str, self.missing.keys() - {None, *names})):
            raise InputError(
                f"missing (--missing) names {listed(absent)}, but the columns are {listed(names)}"
            )
        for marks in filter(None, set(self.missing.values())):
            keys = {key for key, own in self.missing.items() if own == marks}
            yield marks, np.array([None in keys or name in keys for name in names])

    def codes(self, marks: Iterable[str]) -> list[float]:
        """The numbers that these marks stand for, so that -999 is also -999.0."""
        values = (as_number(mark.replace(self.decimal or ".", ".")) for mark in marks)
        codes = [value for value in values if value is not None]
        # Once kept in single precision, -99.9 is -99.90000153 in every later file. A whole code is
        # left alone, since 999999999 would become 1e9, which may be data.
        inexact = (code for code in codes if not code.is_integer() or abs(code) > 2**53)
        with np.errstate(over="ignore"):
            singles = [single for single in map(np.float32, inexact) if 0 < abs(single) < np.inf]
        return codes + [float(f"{x:.{digits}g}") for x in singles for digits in SINGLE_DIGITS]


def marks_by_column(missing: Missing) -> dict[str | None, tuple[str, ...]]:
    """The option `missing` in one form, however it was given."""
    stated: Mapping[Any, Any] = missing if isinstance(missing, Mapping) else {None: missing}
    return {
        None if name is None else str(name): tuple(map(str, [x] if np.isscalar(x) else x))
        for name, x in stated.items()
        if x is not None
    }


def as_number(cell: Any) -> float | None:
    """The number that a cell holds or spells, if any."""
    if isinstance(cell, str) and "_" in cell:  # Python alone reads 1_2 as twelve
        return None
    try:
        return float(cell) if isinstance(cell, str | numbers.Real | Decimal | np.bool_) else None
    except (ValueError, OverflowError):
        return None


def missing_option(column: str, *marks: str) -> str:
    """The option that gives one column these marks, for Python and for the command."""
    flags = " ".join(f"--missing {shlex.quote(f'{column}={mark}')}" for mark in marks or [""])
    return f"missing={{{column!r}: {list(marks)!r}}} ({flags})"


def if_a_gap(column: str, mark: str) -> str:
    """Advice about one column. Elsewhere the same mark may be a value."""
    return f"if that marks a gap, read the file with {missing_option(column, mark)}"
