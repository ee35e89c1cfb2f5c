"""A factor or a formula's expression, with all that training learned about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.expressions import MAX_BASIS, Expression
from parsubset.data.table import Table, as_number, factorize, listed


@dataclass(frozen=True)
class Variable:
    """Gives numbered fields: a transform's columns, or a factor's dummies and then contrasts."""

    label: str  # a column's name, or an expression
    inputs: tuple[str, ...]  # the columns that it reads
    state: dict[str, Any] = field(default_factory=dict)  # of transforms such as scale and poly
    levels: tuple[str, ...] | None = None
    contrasts: tuple[tuple[float, ...], ...] = ()  # each has a value for every level

    @property
    def expression(self) -> Expression | None:
        return None if self.inputs == (self.label,) else Expression(self.label, self.inputs)

    @property
    def width(self) -> int:
        """A bound on the number of fields."""
        return 2 * MAX_BASIS if self.levels is None else len(self.levels) + len(self.contrasts)

    def cells(self, table: Table) -> pd.Series:
        """The variable's values as labels, on rows without gaps."""
        expression = self.expression
        return expression.labels(table, self.state) if expression else table.cells(self.label)

    def factorized(self, table: Table) -> tuple[Ints, list[Any]]:
        """Each row's position among the variable's distinct labels, and those."""
        return factorize(self.cells(table)) if self.expression else table.factorized(self.label)

    def fields(self, table: Table, wanted: Sequence[int]) -> Floats:
        """These fields for each row, NaN where an input is missing."""
        complete = np.ones(table.size, bool)
        for missing in table.gaps(self.inputs).values():
            complete &= ~missing
        values = np.full((table.size, len(wanted)), np.nan, order="F")
        if not complete.any():
            return values
        table = table.take(complete)
        if self.levels is not None:
            codes, count = self._codes(table, self.levels), len(self.levels)
            for j, number in enumerate(wanted):
                dummy = number < count
                values[complete, j] = (
                    codes == number if dummy else np.take(self.contrasts[number - count], codes)
                )
        elif expression := self.expression:
            values[complete] = expression.numbers(table, self.state).values[:, wanted]
        else:
            values[complete] = table.numbers(self.inputs)
        return values

    def _codes(self, table: Table, levels: tuple[str, ...]) -> Ints:
        codes, distinct = self.factorized(table)
        exact = {level: number for number, level in enumerate(levels)}
        meanings: dict[float | str, int] = {}
        for level, number in exact.items():  # two levels that mean the same match only exactly
            meanings[_meaning(level)] = -1 if _meaning(level) in meanings else number
        known = [exact.get(text, meanings.get(_meaning(text), -1)) for text in map(str, distinct)]
        codes = np.array([*known, -1])[codes]
        if (codes < 0).any():
            level = self.cells(table).iloc[codes.argmin()]
            fault = f"{self.label!r} has the unseen level {str(level)!r}"
            raise table.fault(fault, codes < 0, f"; the model knows {listed(levels)}")
        return codes


def _meaning(level: str) -> float | str:
    """What stays of a level when a file or frame types it otherwise: 2 as 2.0, TRUE as True."""
    number = as_number({"true": 1, "false": 0}.get(level.strip().lower(), level))
    return level.strip() if number is None else number
