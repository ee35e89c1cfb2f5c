"""The kinds of option. Each has a help text, checks its values, and has a form in the command."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, get_args

from parsubset.errors import InputError

HUGE = 1e300  # a larger number would overflow in the first sum, and so counts as infinite


def spelled(value: Any) -> Any:
    """The name of a choice ignores letter case."""
    return value.lower() if isinstance(value, str) else value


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

    kind: ClassVar[type] = Real
    noun: ClassVar[str] = "a number"

    def check(self, name: str, value: Any) -> None:
        if not self._admits(value):
            span = "above 0" if self.positive else f"of at least {self.least}"
            if self.most < math.inf:
                span += f" and at most {self.most:,}"
            raise InputError(f"{name} must be {self.noun} {span}, not {value!r}")

    def _admits(self, value: Any) -> bool:
        if isinstance(value, bool) or not issubclass(type(value), self.kind):
            return False
        if (self.finite and not abs(value) < HUGE) or (self.positive and not value):
            return False
        return self.least <= value <= self.most


class Whole(Number):
    kind = Integral
    noun = "a whole number"


class Numbers(Number):
    """A number, or several."""

    def check(self, name: str, value: Any) -> None:
        is_list = hasattr(value, "__len__") and not isinstance(value, str)
        is_list = is_list and getattr(value, "ndim", None) != 0 and len(value) > 0
        for one in value if is_list else [value]:
            super().check(name, one)


class Switch(Option):
    """True or False."""

    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, int) and getattr(value, "dtype", None) != "bool":
            raise InputError(f"{name} must be True or False, not {value!r}")


@dataclass(frozen=True)
class Choice(Option):
    """One of the words of a `Literal`."""

    literal: Any

    @property
    def names(self) -> tuple[str, ...]:
        return get_args(self.literal)

    def check(self, name: str, value: Any) -> None:
        if not isinstance(value, str) or value not in self.names:
            raise InputError(f"unknown {name} {value!r}; it must be one of {', '.join(self.names)}")


class ChoiceOrNumber(Choice):
    def check(self, name: str, value: Any) -> None:
        if isinstance(value, Real):
            Number(self.help).check(name, value)
        else:
            super().check(name, value)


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


class Signs(Option):
    """A sign for every column, or for some by name."""


class Prior(Option):
    """A word, or a probability for every term or for some by name."""


class Ranges(Option):
    """The same for a pair of numbers."""
