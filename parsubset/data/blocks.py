"""The rows of a problem as one or more blocks, and the rule for which rows count."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.data.gaps import Gaps
from parsubset.data.table import CellError, Table, leave_out
from parsubset.data.variables import Variable, gaps_in
from parsubset.errors import InputError
from parsubset.io.files import FileBlocks

T = TypeVar("T")
MOST_BLAMED = 5


class Roles(NamedTuple):
    """The raw columns that a problem reads."""

    predictors: Sequence[str]
    responses: Sequence[str]
    weights: str | None
    variables: Sequence[Variable] = ()  # all that read them, if some may do without a cell


class Complete(NamedTuple):
    """The rows of a block that have no gap and a positive weight."""

    x: Table
    y: Table
    weights: Floats | None
    offset: Floats | None  # if it was given as values
    keep: Bools
    dropped: int  # rows with a gap
    gaps: Gaps
    given_y: Table  # with the other rows too

    def blame(self) -> str:
        return blame(self.gaps, self.x.position)


def blame(gaps: Gaps, predictors: Collection[str]) -> str:
    """Which columns cost the most rows."""
    counts = gaps.worst_first()
    worst = list(counts)[:MOST_BLAMED]
    text = "the most gaps are in " + ", ".join(f"{name!r} ({counts[name]:,})" for name in worst)
    return text + (f"; to keep those rows, {leave_out(worst[0])}" if worst[0] in predictors else "")


class Block:
    """Rows of X with their response and weights, each of which may be among X's columns."""

    def __init__(self, x: Any, y: Any = None, weights: Any = None, offset: Any = None) -> None:
        self.x = _as_table(x, "X")
        self.y = self.x if y is None else _as_table(y, "y")
        self.weights = self.x if weights is None else _as_table(weights, "weights")
        self.offset = None if offset is None else _as_table(offset, "offset")
        others = {"y": self.y, "weights": self.weights, "offset": self.offset or self.x}
        owner, index = "X", self.x.index
        for role, table in others.items():
            check_length(role, table.size, self.x.size)
            if index is None:
                owner, index = role, table.index
            elif table.index is not None and not index.equals(table.index):
                raise InputError(
                    f"{owner} and {role} have different indexes, so it is unclear which rows go "
                    f"together; pass {role}.loc[{owner}.index] to pair them by label, or "
                    f"{role}.to_numpy() to pair them by position"
                )

    def complete(self, roles: Roles) -> Complete:
        gaps = [*self.x.gaps(roles.predictors).items(), *self.y.gaps(roles.responses).items()]
        if roles.variables:
            gaps = gaps_in(roles.variables, self.x, self.y)
        keep, weights = np.ones(self.x.size, bool), None
        if roles.weights is not None:
            weights = self.weights.numbers([roles.weights])[:, 0]
            if (negative := weights < 0).any():
                advice = f" ({weights[negative][0]:g}); weights must be zero or more"
                raise self.weights.fault("there is a negative weight", negative, advice)
            keep = weights != 0
            gaps += self.weights.gaps([roles.weights]).items()
        if self.offset:
            gaps += self.offset.gaps(self.offset.names).items()
        wanted = keep.copy()
        for _, missing in gaps:
            keep &= ~missing
        lost = wanted & ~keep
        dropped, counts = int(np.count_nonzero(lost)), Gaps.of(dict(gaps), lost)
        weights = None if weights is None else weights[keep]
        offset = None
        if self.offset:
            offset = self.offset.take(keep).numbers(self.offset.names)[:, 0]
        x, y = self.x.take(keep), self.y.take(keep)
        return Complete(x, y, weights, offset, keep, dropped, counts, self.y)


def _as_table(data: Any, role: str) -> Table:
    return data if isinstance(data, Table) else Table(data, role)


def check_length(role: str, length: int, rows: int) -> None:
    if length != rows:
        raise InputError(f"X has {rows:,} rows but {role} has {length:,}; their lengths must agree")


class BlockResult(NamedTuple):
    """The value of a function on consecutive rows.

    An error is kept as the value, so that merging can add the earlier rows to its row number.
    """

    rows: int
    value: Any

    @classmethod
    def of(cls, function: Callable[[Block], Any], *parts: Any) -> "BlockResult":
        try:
            block = Block(*parts)
            return cls(block.x.size, function(block))
        except InputError as error:
            return cls(0, error.with_traceback(None))

    def join(self, later: "BlockResult", merge: Callable[[Any, Any], Any]) -> "BlockResult":
        if isinstance(self.value, InputError):
            return self
        if isinstance(later.value, CellError):
            return BlockResult(0, later.value.after(self.rows))
        if isinstance(later.value, InputError):
            return later
        return BlockResult(self.rows + later.rows, merge(self.value, later.value))

    def result(self) -> Any:
        if isinstance(self.value, InputError):
            raise self.value
        return self.value


@dataclass(frozen=True)
class Source:
    """Rows in memory: one block."""

    head: Block  # shows the columns and their types

    def fold(self, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """Apply `function` to each block, and merge what it gives, in the rows' order."""
        return function(self.head)

    def in_memory(self) -> "Source":
        """All the rows as one block, each with its own response and weight."""
        return self


@dataclass(frozen=True)
class FileSource(Source):
    """Rows of a file, which this process reads a block at a time."""

    file: FileBlocks

    def fold(self, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        total = None
        for frame in self.file.frames():
            part = BlockResult.of(function, frame)
            total = part if total is None else total.join(part, merge)
            total.result()  # stops at the first error
        return function(self.head) if total is None else total.result()

    def in_memory(self) -> Source:
        return Source(Block(self.file.read()))
