"""How a file is written, and what the text of a cell stands for."""

import numbers
import shlex
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from parsubset.errors import InputError

# What programs write for a gap. Among numbers these can mean nothing else.
USUAL_GAPS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# What people type for a gap. A dash may as well be a zero or a level, so the user must say.
POSSIBLE_GAPS = frozenset(["?", ".", "..", "...", "-", "--", "–", "—", "*", "n.a.", "\\N"])


@dataclass(frozen=True)
class Notation:
    """The options of `read_table`. None leaves a choice to what the file shows."""

    delimiter: str | None
    decimal: str | None
    thousands: str | None
    encoding: str
    skip: int | None
    header: bool | None
    missing: tuple[str, ...] | None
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

    @property
    def missing_numbers(self) -> list[float]:
        """The marks for gaps that are numbers, so that -999 also stands for -999.0."""
        values = (as_number(mark.replace(self.decimal or ".", ".")) for mark in self.missing or ())
        return [value for value in values if value is not None]


def as_number(cell: Any) -> float | None:
    """The number that a cell holds or spells, if any."""
    if isinstance(cell, str) and "_" in cell:  # Python alone reads 1_2 as twelve
        return None
    try:
        return float(cell) if isinstance(cell, str | numbers.Real | Decimal | np.bool_) else None
    except (ValueError, OverflowError):
        return None


def if_a_gap(mark: str) -> str:
    """Advice that names the option, for Python and for the command."""
    option = f"missing=[{mark!r}] (--missing {shlex.quote(mark)})"
    return f"if that marks a gap, read the file with {option}"
