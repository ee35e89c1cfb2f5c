"""All that a model reads beside its predictors: the response, weights, offsets and strata."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.table import Table, listed, meaning
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.io.frames import is_whole

# Each kind of response, and the fewest and most columns that it has.
WIDTHS = {
    "numeric": (1, 1),
    "multiple": (1, np.inf),
    "classes": (1, 1),
    "binary": (1, 2),
    "share": (1, 2),
    "count": (1, 1),
    "survival": (2, 2),
}
VARIABLE_LISTS = ("variables", "offsets", "strata")


@dataclass(frozen=True)
class Response:
    """How the response is read from the rows, and the labels that it proved to have."""

    kind: str  # a key of WIDTHS
    variables: tuple[Variable, ...]
    weights: str | None = None
    offsets: tuple[Variable, ...] = ()  # made from X's columns
    separate_offset: str | None = None  # the name of one that was given as values
    strata: tuple[Variable, ...] = ()
    classes: tuple[Any, ...] = ()  # the labels that codes 0, 1, ... stand for
    event: Any = None  # the label that counts as 1

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.label for variable in self.variables)

    @property
    def name(self) -> str:
        return self._joined(self.names)

    def formula_side(self) -> str:
        return self._joined(tuple(variable.in_formula for variable in self.variables))

    @property
    def all_offsets(self) -> tuple[Variable, ...]:
        """With one that was given as values, which other rows may have as a column."""
        if self.separate_offset is None:
            return self.offsets
        return (*self.offsets, Variable.of_column(self.separate_offset))

    def formula_terms(self) -> list[str]:
        offsets = [f"offset({variable.in_formula})" for variable in self.all_offsets]
        return offsets + [f"strata({variable.in_formula})" for variable in self.strata]

    def read(self, rows: Complete) -> tuple["Response", dict[str, Any]]:
        """The response with its labels, and the fields of `Rows` that it fills."""
        response, first = self, self.variables[0]
        found = {
            "weights": rows.weights,
            "offset": self._offset(rows.x, rows.offset),
            "strata": self._strata(rows.x),
        }
        if self.kind == "numeric" or self._holds_shares(rows):
            y = _numbers(first, rows.y)
        elif self.kind == "multiple":
            y = np.column_stack([_numbers(variable, rows.y) for variable in self.variables])
        elif self.kind == "count":
            y = _not_negative(first, rows.y, "a count")
        elif self.kind == "classes":
            y, classes = _labels(first, rows.y)
            response = replace(self, classes=classes)
        elif self.kind == "survival":
            event, classes = self._events(self.variables[1], rows.y)
            y = np.column_stack([_not_negative(first, rows.y, "a time"), event])
            response = replace(self, event=classes[-1])
        elif len(self.variables) == 2:
            successes, failures = (_not_negative(v, rows.y, "a count") for v in self.variables)
            found["trials"] = trials = successes + failures
            y = successes / np.where(trials > 0, trials, 1)
        else:
            y, classes = self._events(first, rows.y)
            response = replace(self, classes=classes, event=classes[-1])
        has_event = self.kind == "survival" or (self.kind != "classes" and response.classes)
        if self.event is not None and not has_event:
            raise InputError(
                f"positive names which of two labels counts as 1, but {self.name!r} is not read "
                "as two labels"
            )
        return response, found | {"y": y}

    def offset_of(self, table: Table, given: Any) -> Floats | None:
        """The offset of new rows, NaN in a gap. Values that are `given` stand for all of it."""
        if not self.all_offsets:
            if given is not None:
                raise InputError("offset was given, but the model was fitted without one")
            return None
        if given is not None:
            if np.size(given) not in (1, table.size):
                raise InputError(
                    f"offset has {np.size(given):,} values, but there are {table.size:,} rows"
                )
            return np.asarray(given, float).ravel() + np.zeros(table.size)
        if absent := [name for name in inputs_of(self.all_offsets) if name not in table.position]:
            raise InputError(
                f"the model has an offset, so give offset=, or new data that has {listed(absent)}"
            )
        return np.sum([variable.fields(table, [0])[:, 0] for variable in self.all_offsets], axis=0)

    def to_json(self) -> dict[str, Any]:
        lists = {name: [one.to_json() for one in getattr(self, name)] for name in VARIABLE_LISTS}
        labels = {"classes": list(map(_plain, self.classes)), "event": _plain(self.event)}
        return vars(self) | lists | labels

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Response":
        lists = {name: tuple(map(Variable.from_json, saved[name])) for name in VARIABLE_LISTS}
        return cls(**{**saved, **lists, "classes": tuple(saved["classes"])})

    def _joined(self, names: tuple[str, ...]) -> str:
        if len(names) == 1 or self.kind == "multiple":
            return " + ".join(names)
        return f"{'Surv' if self.kind == 'survival' else 'cbind'}({', '.join(names)})"

    def _offset(self, x: Table, separate: Floats | None) -> Floats | None:
        parts = [_numbers(variable, x) for variable in self.offsets]
        if separate is not None:
            parts.append(separate)
        return np.sum(parts, axis=0) if parts else None

    def _strata(self, x: Table) -> Ints | None:
        if not self.strata:
            return None
        codes = [pd.factorize(one.cells(x).astype(str), sort=True)[0] for one in self.strata]
        return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()

    def _holds_shares(self, rows: Complete) -> bool:
        """Shares need their trials as weights, unless the family is quasi."""
        may = self.kind == "share" or (self.kind == "binary" and rows.weights is not None)
        if not may or len(self.variables) > 1:
            return False
        cells = self.variables[0].cells(rows.y)
        if cells.dtype.kind != "f":
            return False
        return bool(cells.between(0, 1).all() and not cells.isin([0, 1]).all())

    def _events(self, variable: Variable, table: Table) -> tuple[Floats, tuple[Any, ...]]:
        """Whether each row has the event, and the labels with the event's last."""
        codes, labels = _labels(variable, table)
        if len(labels) > 2:
            raise self._third_label(variable, table, codes, labels)
        place = len(labels) - 1
        if self.event is not None:
            place = _place_of(self.event, labels, variable.label)
        if len(labels) == 1:
            # Nobody need be censored, but a lone label must be known to be the event.
            value = 1 if self.event is not None else meaning(str(labels[0]))
            if self.kind != "survival" or value != 1:
                fault = "it needs 2 classes"
                if self.kind == "survival":
                    fault = "there are no events" if value == 0 else "name the event as positive"
                raise InputError(
                    f"{variable.label!r} is constant at {labels[0]!r} in the {table.size:,} rows "
                    f"used: {fault}"
                )
        ordered = (*labels[:place], *labels[place + 1 :], labels[place])
        return (codes == place).astype(float), ordered

    def _third_label(
        self, variable: Variable, table: Table, codes: Floats, labels: tuple[Any, ...]
    ) -> InputError:
        usual = np.sort(np.argsort(-np.bincount(codes.astype(int)), kind="stable")[:2])
        odd = ~np.isin(codes, usual)
        advice = (
            f" ({labels[int(codes[odd.argmax()])]!r}, beside {listed(labels[j] for j in usual)}); "
            f"it has {len(labels):,} classes, and needs 2. Correct it, or write "
            f"I({variable.in_formula} == {labels[usual[-1]]!r}) in a formula"
        )
        if self.kind == "survival":
            advice += "; the time comes first, and then the event"
        elif all(isinstance(label, float) and 0 <= label <= 1 for label in labels):
            advice += "; shares need their trials as weights"
        return table.fault(f"{variable.label!r} has a third label", odd, advice)


def inputs_of(variables: Iterable[Variable]) -> list[str]:
    """The raw columns that they read."""
    return [name for variable in variables for name in variable.inputs]


def _plain(label: Any) -> Any:
    return label if isinstance(label, bool | int | float | str | None) else str(label)


def _place_of(event: Any, labels: tuple[Any, ...], name: str) -> int:
    """The command gives a label as text, so 1 must find 1.0, and true must find True."""
    texts = list(map(str, labels))
    if str(event) in texts:
        return texts.index(str(event))
    if meaning(str(event)) in (meanings := list(map(meaning, texts))):
        return meanings.index(meaning(str(event)))
    raise InputError(f"positive is {event!r}, but {name!r} has only {listed(labels)}")


def _numbers(variable: Variable, table: Table) -> Floats:
    if not (expression := variable.expression):
        return table.numbers(variable.inputs)[:, 0].copy()
    values = expression.numbers(table, variable.state).values
    if values.shape[1] > 1:
        raise InputError(f"{variable.label!r} must be one column")
    return values[:, 0]


def _not_negative(variable: Variable, table: Table, noun: str) -> Floats:
    values = _numbers(variable, table)
    if (negative := values < 0).any():
        fault = f"{variable.label!r} is {values[negative][0]:g}"
        raise table.fault(fault, negative, f"; {noun} cannot be negative")
    return values


def _labels(variable: Variable, table: Table) -> tuple[Floats, tuple[Any, ...]]:
    """Codes, and the labels in sorted or categorical order."""
    cells = variable.cells(table)
    if cells.dtype.kind == "f" and not variable.expression:
        table.numbers(variable.inputs)  # refuses infinity
    codes, labels = pd.factorize(cells, sort=True)
    if labels.dtype.kind == "f" and is_whole(labels.to_numpy()):
        labels = labels.astype(np.int64)
    return codes.astype(float), tuple(labels.tolist())
