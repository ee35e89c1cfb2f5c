"""All that a model reads beside its predictors: the response, weights, offsets and strata."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.table import Table, listed
from parsubset.data.variables import Variable, meaning
from parsubset.errors import InputError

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


@dataclass(frozen=True)
class Response:
    kind: str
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

    def formula_terms(self) -> list[str]:
        separate = [Variable(name, (name,)) for name in filter(None, [self.separate_offset])]
        offsets = (f"offset({variable.in_formula})" for variable in (*self.offsets, *separate))
        return [*offsets, *(f"strata({variable.in_formula})" for variable in self.strata)]

    def read(self, rows: Complete) -> tuple["Response", dict[str, Any]]:
        """The response with its labels, and the fields of `Rows` that it fills."""
        response, first = self, self.variables[0]
        found = {
            "weights": rows.weights,
            "offset": self._offset(rows.x, rows.offset),
            "strata": self._strata(rows.x),
        }
        if self.kind in ("numeric", "multiple"):
            y = np.column_stack([_numbers(variable, rows.y) for variable in self.variables])
            y = y if self.kind == "multiple" else y[:, 0]
        elif self.kind == "count":
            y = _not_negative(first, rows.y, "a count")
        elif self.kind == "classes":
            y, classes = _labels(first, rows.y)
            response = replace(self, classes=classes)
        elif self.kind == "survival":
            event, classes = self._two_labels(self.variables[1], rows.y, may_be_constant=True)
            y, response = (
                np.column_stack([_not_negative(first, rows.y, "a time"), event]),
                replace(self, event=classes[-1]),
            )
        elif len(self.variables) == 2:
            successes, failures = (
                _not_negative(variable, rows.y, "a count") for variable in self.variables
            )
            found["trials"] = trials = successes + failures
            y = successes / np.where(trials > 0, trials, 1)
        elif self._holds_shares(rows):
            y = _numbers(first, rows.y)
        else:
            y, classes = self._two_labels(first, rows.y)
            response = replace(self, classes=classes, event=classes[-1])
        if self.event is not None and not response.classes and self.kind != "survival":
            raise InputError(
                f"positive names the label that counts as 1, but {self.name!r} is not read as labels"
            )
        return response, found | {"y": y}

    def offset_of(self, table: Table, given: Any) -> Floats | None:
        """The offset of new rows, NaN in a gap. Values that are `given` stand for all of it."""
        if not self.offsets and self.separate_offset is None:
            if given is not None:
                raise InputError("offset was given, but the model was fitted without one")
            return None
        if given is not None:
            if np.size(given) not in (1, table.size):
                raise InputError(
                    f"offset has {np.size(given):,} values, but there are {table.size:,} rows"
                )
            return np.asarray(given, float).ravel() + np.zeros(table.size)
        variables = [
            *self.offsets,
            *(Variable(name, (name,)) for name in filter(None, [self.separate_offset])),
        ]
        if absent := [
            name for variable in variables for name in variable.inputs if name not in table.position
        ]:
            raise InputError(
                f"the model has an offset, so give offset=, or new data that has {listed(absent)}"
            )
        return np.sum([variable.fields(table, [0])[:, 0] for variable in variables], axis=0)

    def to_json(self) -> dict[str, Any]:
        def plain(label: Any) -> Any:
            return label if isinstance(label, bool | int | float | str | None) else str(label)

        lists = {
            name: [v.to_json() for v in getattr(self, name)]
            for name in ("variables", "offsets", "strata")
        }
        return (
            vars(self)
            | lists
            | {"classes": list(map(plain, self.classes)), "event": plain(self.event)}
        )

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Response":
        lists = {
            name: tuple(map(Variable.from_json, saved[name]))
            for name in ("variables", "offsets", "strata")
        }
        return cls(**{**saved, **lists, "classes": tuple(saved["classes"])})

    def _joined(self, names: tuple[str, ...]) -> str:
        if len(names) == 1 or self.kind == "multiple":
            return " + ".join(names)
        return f"{'Surv' if self.kind == 'survival' else 'cbind'}({', '.join(names)})"

    def _offset(self, x: Table, separate: Floats | None) -> Floats | None:
        parts = [_numbers(variable, x) for variable in self.offsets] + [separate] * (
            separate is not None
        )
        return np.sum(parts, axis=0) if parts else None  # type: ignore[arg-type]

    def _strata(self, x: Table) -> Ints | None:
        codes = [
            pd.factorize(variable.cells(x).astype(str), sort=True)[0] for variable in self.strata
        ]
        return (
            np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
            if codes
            else None
        )

    def _holds_shares(self, rows: Complete) -> bool:
        """Shares need their trials as weights, unless the family is quasi."""
        cells = self.variables[0].cells(rows.y)
        if cells.dtype.kind != "f" or (self.kind != "share" and rows.weights is None):
            return False
        return bool(cells.between(0, 1).all() and not cells.isin([0, 1]).all())

    def _two_labels(
        self, variable: Variable, table: Table, may_be_constant: bool = False
    ) -> tuple[Floats, tuple[Any, ...]]:
        """Whether each row has the event, and the labels with the event's last."""
        (codes, labels), name = _labels(variable, table), variable.label
        if len(labels) > 2:
            usual = np.argsort(-np.bincount(codes.astype(int)), kind="stable")[:2]
            odd = ~np.isin(codes, usual)
            advice = (
                f" ({labels[int(codes[odd.argmax()])]!r}, beside {listed(labels[j] for j in sorted(usual))}); it has "
                f"{len(labels):,} classes, and needs 2. Correct it, or write I({variable.in_formula} == "
                f"{labels[-1]!r}) in a formula; shares need their trials as weights"
            )
            raise table.fault(f"{name!r} has a third label", odd, advice)
        place = len(labels) - 1
        if self.event is not None:
            places = [j for j, label in enumerate(labels) if str(label) == str(self.event)]
            places = places or [
                j
                for j, label in enumerate(labels)
                if meaning(str(label)) == meaning(str(self.event))
            ]
            if not places:
                raise InputError(
                    f"positive is {self.event!r}, but {name!r} has only {listed(labels)}"
                )
            place = places[0]
        elif len(labels) == 1 and not (may_be_constant and meaning(str(labels[0])) == 1):
            fault = (
                "there are no events"
                if may_be_constant and meaning(str(labels[0])) == 0
                else "it needs at least 2 classes"
            )
            raise InputError(
                f"{name!r} is constant at {labels[0]!r} in the {table.size:,} rows used: {fault}"
            )
        return (codes == place).astype(float), (
            *labels[:place],
            *labels[place + 1 :],
            labels[place],
        )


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
        raise table.fault(
            f"{variable.label!r} is {values[negative][0]:g}",
            negative,
            f"; {noun} cannot be negative",
        )
    return values


def _labels(variable: Variable, table: Table) -> tuple[Floats, tuple[Any, ...]]:
    """Codes, and the labels in sorted or categorical order."""
    cells = variable.cells(table)
    if cells.dtype.kind == "f" and not variable.expression:
        table.numbers(variable.inputs)  # refuses infinity
    codes, labels = pd.factorize(cells, sort=True)
    whole = (
        labels.dtype.kind == "f"
        and (labels == np.round(labels)).all()
        and abs(labels).max() < 2**53
    )
    return codes.astype(float), tuple((labels.astype(np.int64) if whole else labels).tolist())
