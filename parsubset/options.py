"""The options of a search, checked."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING

from parsubset.errors import InputError
from parsubset.results.criteria import check_name

if TYPE_CHECKING:
    from distributed import Client

MOST_TOP = 10_000
# A cut makes up to 2**depth subtrees.
GREATEST_DEPTH = 64


@dataclass(frozen=True)
class SearchOptions:
    """What to look for and where to run. `best_subsets` explains each field."""

    top: int = 1
    min_size: int = 0
    max_size: int | None = None
    criterion: str | None = None
    time_limit: float | None = None
    gap: float = 0.0
    client: "Client | None" = None
    n_jobs: int | None = None
    depth: int | None = None
    checkpoint: str | os.PathLike[str] | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        _require("top", self.top, Integral, 1, MOST_TOP)
        _require("min_size", self.min_size, Integral, 0)
        _require("gap", self.gap, Real, 0, 1000)
        if self.max_size is not None:
            _require("max_size", self.max_size, Integral, 0)
            if self.max_size < self.min_size:
                raise InputError(f"max_size ({self.max_size}) is below min_size ({self.min_size})")
        if self.time_limit is not None:
            _require("time_limit", self.time_limit, Real, 0)
        if self.depth is not None:
            _require("depth", self.depth, Integral, 0, GREATEST_DEPTH)
        if self.criterion is not None:
            check_name(self.criterion)


def _require(name: str, value: float, kind: type, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= value <= most:
        what = "a whole number" if kind is Integral else "a number"
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} is {value!r}; it must be {what} {span}")
