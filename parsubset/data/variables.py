"""A factor or a formula's expression, with all that training learned about it."""

import keyword
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.bases import MAX_BASIS
from parsubset.data.expressions import Expression
from parsubset.data.table import Table, factorize, listed, places_among


@dataclass(frozen=True)
class Variable:
    """Gives numbered fields: a transform's columns, or a factor's dummies and then contrasts."""

    label: str  # a column's name, or an expression
    inputs: tuple[str, ...]  # the columns that it reads
    state: dict[str, Any] = field(default_factory=dict)  # of transforms such as scale and poly
    levels: tuple[str, ...] | None = None
    contrasts: tuple[tuple[float, ...], ...] = ()  # each has a value for every level

    @classmethod
    def of_column(cls, name: str) -> "Variable":
        return cls(name, (name,))

    @property
    def expression(self) -> Expression | None:
        return None if self.inputs == (self.label,) else Expression(self.label, self.inputs)

    @property
    def in_formula(self) -> str:
        return self.label if self.inputs != (self.label,) else quoted(self.label)

    @property
    def width(self) -> int:
        """A bound on the number of fields."""
        return 2 * MAX_BASIS if self.levels is None else len(self.levels) + len(self.contrasts)

    def gaps(self, table: Table) -> dict[str, Bools]:
        """The rows in which it has no value, by the column to blame."""
        expression = self.expression
        return expression.gaps(table, self.state) if expression else table.gaps(self.inputs)

    def cells(self, table: Table) -> pd.Series:
        """The variable's values as labels, on rows without gaps."""
        expression = self.expression
        return expression.labels(table, self.state) if expression else table.cells(self.label)

    def factorized(self, table: Table) -> tuple[Ints, list[Any]]:
        """Each row's position among the variable's distinct labels, and those."""
        return factorize(self.cells(table)) if self.expression else table.factorized(self.label)

    def fields(self, table: Table, wanted: Sequence[int]) -> Floats:
        """These fields for each row, NaN in a gap."""
        complete = np.ones(table.size, bool)
        for missing in self.gaps(table).values():
            complete &= ~missing
        values = np.full((table.size, len(wanted)), np.nan, order="F")
        if not complete.any():
            return values
        table = table.take(complete)
        if self.levels is not None:
            codes, count = self._codes(table, self.levels), len(self.levels)
            for j, number in enumerate(wanted):
                if number < count:
                    values[complete, j] = codes == number
                else:
                    values[complete, j] = np.take(self.contrasts[number - count], codes)
        elif expression := self.expression:
            values[complete] = expression.numbers(table, self.state).values[:, wanted]
        else:
            values[complete] = table.numbers(self.inputs)
        return values

    def to_json(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "inputs": list(self.inputs),
            "learned": _pack(self.state),
            "levels": None if self.levels is None else list(self.levels),
            "contrasts": list(map(list, self.contrasts)),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Variable":
        (label,) = texts([saved["label"]])
        levels = None if saved["levels"] is None else texts(saved["levels"])
        state = dict(_unpack(saved["learned"]))
        contrasts = tuple(tuple(map(float, contrast)) for contrast in saved["contrasts"])
        variable = cls(label, texts(saved["inputs"]), state, levels, contrasts)
        expression = variable.expression  # which refuses anything but arithmetic
        if expression and not set(expression.learners) <= state.keys():
            raise ValueError(f"{label!r} lacks what it learned in training")
        if any(len(contrast) != len(levels or ()) for contrast in contrasts):
            raise ValueError(f"the levels and contrasts of {label!r} disagree")
        return variable

    def _codes(self, table: Table, levels: tuple[str, ...]) -> Ints:
        codes = places_among(levels, *self.factorized(table))
        if (codes < 0).any():
            level = self.cells(table).iloc[codes.argmin()]
            fault = f"{self.label!r} has the unseen level {str(level)!r}"
            raise table.fault(fault, codes < 0, f"; the model knows {listed(levels)}")
        return codes


def gaps_in(variables: Sequence[Variable], x: Table, y: Table) -> list[tuple[str, Bools]]:
    """The rows in which one of these has no value, by the column to blame."""
    found: dict[str, Bools] = {}
    for variable in variables:
        for name, gaps in variable.gaps(x if variable.inputs[0] in x.position else y).items():
            found[name] = found.get(name, False) | gaps
    return list(found.items())


def quoted(name: str) -> str:
    """A column's name as a formula has it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"`{name}`"


def texts(names: Any) -> tuple[str, ...]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise TypeError("a list of names is not one")
    return tuple(names)


def _pack(state: Any) -> Any:
    """A transform's state as JSON, which has neither arrays nor numbers for keys."""
    if isinstance(state, dict):
        return {"items": [[key, _pack(value)] for key, value in state.items()]}
    if isinstance(state, np.ndarray):
        return {"array": state.tolist()}
    if isinstance(state, list | tuple):
        return [_pack(value) for value in state]
    return state.item() if isinstance(state, np.generic) else state


def _unpack(state: Any) -> Any:
    if not isinstance(state, dict):
        return state
    if "array" in state:
        return np.array(state["array"], float)
    return {key: _unpack(value) for key, value in state["items"]}
