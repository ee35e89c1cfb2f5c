"""The kinds of option. Each has a help text, checks its values, and has a form in the command."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, get_args

from parsubset.errors import InputError


@dataclass(frozen=True)
class Option:
    """One that only Python can give."""

    help: str

    def check(self, name: str, value: Any) -> None:
        """Refuse a bad value. Names of columns are checked later, against the data."""


@dataclass(frozen=True)
class Number(Option):
    least: float = 0
    most: float = math.inf
    positive: bool = False
    finite: bool = True

    kind, noun = Real, "a number"

    def check(self, name: str, value: Any) -> None:
        valid = isinstance(value, self.kind) and not isinstance(value, bool)
        number = float(min(value, math.inf)) if valid and abs(value) < 1e300 else math.inf
        valid = (
            valid and self.least <= value <= self.most and not (self.finite and math.isinf(number))
        )
        if not valid or (self.positive and not value):
            span = "above 0" if self.positive else f"of at least {self.least}"
            if self.most < math.inf:
                span += f" and at most {self.most:,}"
            raise InputError(f"{name} must be {self.noun} {span}, not {value!r}")


class Whole(Number):
    kind, noun = Integral, "a whole number"  # type: ignore[assignment]


class Numbers(Number):
    """A number, or several."""

    def check(self, name: str, value: Any) -> None:
        several = (
            hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1)
        )
        for one in value if several and len(value) else [value]:
            super().check(name, one)


class Switch(Option):
    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, int) and getattr(value, "dtype", None) != "bool":
            raise InputError(f"{name} must be True or False, not {value!r}")


@dataclass(frozen=True)
class Choice(Option):
    literal: Any

    @property
    def names(self) -> tuple[str, ...]:
        return get_args(self.literal)

    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, str) or value not in self.names:
            raise InputError(f"unknown {name} {value!r}; it must be one of {', '.join(self.names)}")


class ChoiceOrNumber(Choice):
    def check(self, name: str, value: Any) -> None:
        (Number("") if isinstance(value, Real) else Choice("", self.literal)).check(name, value)


class File(Option):
    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, str | os.PathLike):
            raise InputError(f"{name} is {value!r}; give the path of a file")


class Text(Option):
    """In the command, one piece of text, such as a column's name."""


class Words(Option):
    """A list of words. The command splits it at commas."""


class Names(Option):
    """A list of columns or terms."""


class NameLists(Option):
    """Lists of columns or terms. The command takes one each time that the option is given."""


class NameMap(Option):
    """For some terms, a list of others."""
