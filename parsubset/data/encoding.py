"""How raw columns become the predictors, in a form that can be saved and used on new rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.data.table import Table, as_spelled, listed
from parsubset.data.variables import Variable
from parsubset.errors import InputError

Recipe = tuple[tuple[str, int], ...]  # a product of fields: a variable's label, and a number


@dataclass(frozen=True)
class Encoding:
    """The predictor columns. One that has no recipe is the raw column of the same name."""

    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]  # each variable or term, and its columns
    inputs: tuple[str, ...]  # the raw columns, in the order that an array must have them
    recipes: dict[str, Recipe] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)

    def transform(self, new: Any, columns: Iterable[int] | None = None) -> Floats:
        """The predictors of new rows, or just these columns of them; NaN where a cell is missing.

        A frame is read by name and needs only the variables behind the columns. An array is read
        by position.
        """
        names = self.names if columns is None else [self.names[j] for j in columns]
        table = self._table(new)
        if absent := [name for name in self._needs(names) if name not in table.position]:
            others = set(table.names) - set(self.inputs)
            respelled = {as_spelled(name, others): name for name in absent}
            table.rename([respelled.get(name, name) for name in table.names])
        if absent := [name for name in self._needs(names) if name not in table.position]:
            raise InputError(
                f"the new data lacks {listed(absent)}; its columns are {listed(table.names)}"
            )
        return np.array(self.encode(table, names))

    def encode(self, table: Table, names: Iterable[str], optional: bool = False) -> Floats:
        """These predictor columns of a table. The result may be the user's memory."""
        names = list(names)
        if not self.recipes:
            return table.numbers(names, optional)
        wanted: dict[str, dict[int, None]] = defaultdict(dict)
        for name in names:
            for label, number in self._recipe(name):
                wanted[label][number] = None
        plain = [label for label in wanted if label not in self.variables]
        keys, values = [(label, 0) for label in plain], list(table.numbers(plain, optional).T)
        for label, numbers in wanted.items():
            if label in self.variables:
                keys += [(label, number) for number in numbers]
                values += list(self.variables[label].fields(table, list(numbers)).T)
        fields = dict(zip(keys, values, strict=True))
        x = np.ones((table.size, len(names)), order="F")
        for column, name in zip(x.T, names, strict=True):
            for key in self._recipe(name):
                column *= fields[key]
        return x

    def to_json(self) -> dict[str, Any]:
        """Plain lists, dicts, text and numbers."""
        return {
            "names": list(self.names),
            "terms": {term: list(columns) for term, columns in self.terms.items()},
            "inputs": list(self.inputs),
            "recipes": {name: list(map(list, recipe)) for name, recipe in self.recipes.items()},
            "variables": [
                {
                    "label": variable.label,
                    "inputs": list(variable.inputs),
                    "state": _pack(variable.state),
                    "levels": None if variable.levels is None else list(variable.levels),
                    "contrasts": list(map(list, variable.contrasts)),
                }
                for variable in self.variables.values()
            ],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Encoding":
        """The inverse of `to_json`. Nothing in `saved` is ever run as code."""
        try:
            variables = [_variable(**entry) for entry in saved["variables"]]
            encoding = cls(
                _texts(saved["names"]),
                {term: tuple(map(int, columns)) for term, columns in saved["terms"].items()},
                _texts(saved["inputs"]),
                {
                    name: tuple((label, int(number)) for label, number in recipe)
                    for name, recipe in saved["recipes"].items()
                },
                {variable.label: variable for variable in variables},
            )
            encoding._check()
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"the saved encoding is damaged: {error}") from error
        return encoding

    def _check(self) -> None:
        columns = sorted(column for term in self.terms.values() for column in term)
        if columns != list(range(len(set(self.names)))) or len(columns) != len(self.names):
            raise ValueError("its terms and columns disagree")
        if not set(self._needs(self.names)) <= set(self.inputs):
            raise ValueError("a column has no source")
        for label, number in (key for recipe in self.recipes.values() for key in recipe):
            if not 0 <= number < (self.variables[label].width if label in self.variables else 1):
                raise ValueError(f"{label!r} has no field {number}")

    def _recipe(self, name: str) -> Recipe:
        return self.recipes.get(name, ((name, 0),))

    def _needs(self, names: Iterable[str]) -> list[str]:
        labels = (label for name in names for label, _ in self._recipe(name))
        inputs = (self.variables[x].inputs if x in self.variables else [x] for x in labels)
        return list(dict.fromkeys(name for some in inputs for name in some))

    def _table(self, new: Any) -> Table:
        if isinstance(new, pd.Series) and len(self.inputs) > 1 and new.name not in self.inputs:
            new = new.to_frame().T.infer_objects()  # one row, as `frame.iloc[0]` gives it
        elif isinstance(new, Mapping) and all(map(pd.api.types.is_scalar, new.values())):
            new = pd.DataFrame([new])
        table = Table(new)
        numbered = isinstance(getattr(new, "columns", None), pd.RangeIndex)
        if table.labelled and not (numbered and set(table.names).isdisjoint(self.inputs)):
            return table
        if len(self.inputs) > 1 and table.size == len(self.inputs) and np.ndim(new) == 1:
            table = Table(new[None, :] if isinstance(new, np.ndarray) else [list(new)])
        if len(table.names) != len(self.inputs):
            raise InputError(
                f"the new rows have {len(table.names)} columns, but the model's data had "
                f"{len(self.inputs)} ({listed(self.inputs)}); a data frame is matched by name"
            )
        table.rename(self.inputs)
        return table


def _variable(label: str, inputs: Any, state: Any, levels: Any, contrasts: Any) -> Variable:
    levels = None if levels is None else _texts(levels)
    contrasts = tuple(tuple(map(float, contrast)) for contrast in contrasts)
    variable = Variable(label, _texts(inputs), dict(_unpack(state)), levels, contrasts)
    expression = variable.expression  # which refuses anything but arithmetic
    if expression and expression.learns and not variable.state:
        raise ValueError(f"{label!r} lacks what it learned in training")
    if any(len(contrast) != len(levels or ()) for contrast in contrasts):
        raise ValueError(f"the levels and contrasts of {label!r} disagree")
    return variable


def _texts(names: Any) -> tuple[str, ...]:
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
