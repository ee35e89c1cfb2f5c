"""All that a model reads beside its predictors: the response, weights, offsets and strata."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.table import Table, listed, meaning, places_among
from parsubset.data.variables import Variable, gaps_in, texts
from parsubset.errors import InputError
from parsubset.io.frames import is_whole

VARIABLE_LISTS = ("variables", "offsets", "strata", "groups", "clusters")


@dataclass(frozen=True)
class Response:
    """How the response is read from the rows, and the labels that it proved to have."""

    variables: tuple[Variable, ...]
    pairing: str | None = None  # the call that joins them in a formula
    weights: str | None = None
    sampling: bool | None = None  # whether those are sampling weights; None leaves it to the rule
    offsets: tuple[Variable, ...] = ()  # made from X's columns
    separate_offset: str | None = None  # the name of one that was given as values
    strata: tuple[Variable, ...] = ()
    groups: tuple[Variable, ...] = ()  # the factors that are absorbed, or the one that is
    random: bool = False
    clusters: tuple[Variable, ...] = ()  # the one column of `cluster_by`
    stratum_labels: tuple[tuple[str, ...], ...] = ()  # by stratum, and then by variable
    classes: tuple[Any, ...] = ()  # the labels that codes 0, 1, ... stand for
    event: Any = None  # the label that counts as 1
    censored: Any = None  # the other label of a survival status, if any row had it

    @property
    def non_event(self) -> Any:
        """Once rows have been read. Other rows must then have the same two labels."""
        return self.classes[0] if self.classes else self.censored

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.label for variable in self.variables)

    @property
    def name(self) -> str:
        return self._joined(self.names)

    @property
    def is_robust(self) -> bool:
        """Whether errors are a sandwich, which takes the rows."""
        return bool(self.sampling or self.clusters)

    @property
    def beside(self) -> tuple[Variable, ...]:
        """Those that are read from X's columns."""
        return (*self.offsets, *self.strata, *self.groups, *self.clusters)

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
        group = "(1 | {})" if self.random else "C({})"
        offsets += [group.format(variable.in_formula) for variable in self.groups]
        return offsets + [f"strata({variable.in_formula})" for variable in self.strata]

    def constant(self, rows: int, at_zero: bool = False, shifted: bool = False) -> InputError:
        less = ", less its offset," * bool(shifted and self.all_offsets)
        return InputError(
            f"the response {self.name!r}{less} is constant{' at zero' * at_zero} in the "
            f"{rows:,} row{'s' * (rows > 1)} used: nothing to fit"
        )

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
        labels["censored"] = _plain(self.censored)
        return vars(self) | lists | labels

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Response":
        lists = {
            name: tuple(map(Variable.from_json, saved.get(name, ()))) for name in VARIABLE_LISTS
        }
        strata = tuple(map(texts, saved.get("stratum_labels", ())))
        labels = {"classes": tuple(saved["classes"]), "stratum_labels": strata}
        return cls(**{**saved, **lists, **labels})

    def _joined(self, names: tuple[str, ...]) -> str:
        return f"{self.pairing}({', '.join(names)})" if self.pairing else names[0]

    def read_offset(self, x: Table, separate: Floats | None) -> Floats | None:
        parts = [numbers(variable, x) for variable in self.offsets]
        if separate is not None:
            parts.append(separate)
        return np.sum(parts, axis=0) if parts else None

    def strata_of(self, table: Table) -> Ints:
        """The fitted stratum of each new row, or −1 in a gap."""
        codes, is_known = np.full(table.size, -1), np.ones(table.size, bool)
        if not self.strata:
            return codes + 1
        if absent := [name for name in inputs_of(self.strata) if name not in table.position]:
            raise InputError(f"the new data lacks {listed(absent)}, which gives each row's stratum")
        for _, missing in gaps_in(self.strata, table, table):
            is_known &= ~missing
        own, labels = combinations(self.strata, table := table.take(is_known))
        codes[is_known] = found = self.places_of_strata(labels)[own]
        if (unseen := found < 0).any():
            fault = f"the stratum {listed(labels[own[unseen][0]])} was not fitted, but is"
            raise table.fault(fault, unseen, "; it has no baseline hazard")
        return codes

    def places_of_strata(self, labels: Sequence[tuple[str, ...]]) -> Ints:
        """Among the fitted strata, or −1."""

        def meant(own: tuple[str, ...]) -> tuple[float | str, ...]:
            return tuple(map(meaning, own))

        known: dict[Any, int] = {meant(own): j for j, own in enumerate(self.stratum_labels)}
        known |= {own: j for j, own in enumerate(self.stratum_labels)}
        return np.array([known.get(own, known.get(meant(own), -1)) for own in labels], int)

    def with_levels(self, x: Table) -> "Response":
        """Once the groups have learnt theirs."""
        levels = (
            one.levels or tuple(sorted(set(map(str, one.factorized(x)[1])))) for one in self.groups
        )
        return replace(
            self,
            groups=tuple(
                replace(one, levels=own) for one, own in zip(self.groups, levels, strict=True)
            ),
        )

    def groups_of(self, table: Table) -> Ints | None:
        """[row, factor]. A random intercept's group may be new or unknown, and is then −1."""
        codes = np.full((table.size, len(self.groups)), -1)
        for column, variable in zip(codes.T, self.groups, strict=True):
            if absent := [name for name in variable.inputs if name not in table.position]:
                if self.random:
                    continue
                raise InputError(f"the new data lacks {listed(absent)}, which the model absorbs")
            own, distinct = variable.factorized(table)
            column[:] = places_among(variable.levels or (), own, distinct)
            if not self.random and (unseen := (column < 0) & (own >= 0)).any():
                fault = f"{variable.label!r} has the unseen level {distinct[own[unseen][0]]!r}"
                raise table.fault(fault, unseen, "; an absorbed factor has no effect for that")
        return codes if self.groups else None


def inputs_of(variables: Iterable[Variable]) -> list[str]:
    """The raw columns that they read."""
    return [name for variable in variables for name in variable.inputs]


def combinations(
    variables: Sequence[Variable], table: Table
) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Each row's place among the sorted combinations of these variables' labels, and those."""
    codes, levels = zip(
        *(pd.factorize(one.cells(table).astype(str), sort=True) for one in variables), strict=True
    )
    distinct, places = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    labels = (own[column].tolist() for own, column in zip(levels, distinct.T, strict=True))
    return places.ravel(), tuple(zip(*labels, strict=True))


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


def numbers(variable: Variable, table: Table) -> Floats:
    if not (expression := variable.expression):
        return table.numbers(variable.inputs)[:, 0].copy()
    values = expression.numbers(table, variable.state).values
    if values.shape[1] > 1:
        raise InputError(f"{variable.label!r} must be one column")
    return values[:, 0]


def not_negative(variable: Variable, table: Table, noun: str) -> Floats:
    values = numbers(variable, table)
    if (negative := values < 0).any():
        fault = f"{variable.label!r} is {values[negative][0]:g}"
        raise table.fault(fault, negative, f"; {noun} cannot be negative")
    return values


def labels_of(variable: Variable, table: Table) -> tuple[Floats, tuple[Any, ...]]:
    """Codes, and the labels in sorted or categorical order."""
    cells = variable.cells(table)
    if cells.dtype.kind == "f" and not variable.expression:
        table.numbers(variable.inputs)  # refuses infinity
    codes, labels = pd.factorize(cells, sort=True)
    if labels.dtype.kind == "f" and is_whole(labels.to_numpy()):
        labels = labels.astype(np.int64)
    return codes.astype(float), tuple(labels.tolist())


def known_labels(variable: Variable, table: Table, known: tuple[Any, ...]) -> Floats:
    """Each row's place among the labels that a model was fitted to."""
    codes, labels = labels_of(variable, table)
    places = places_among(list(map(str, known)), codes.astype(int), list(labels))
    if (unseen := places < 0).any():
        fault = f"{variable.label!r} has the unseen class {labels[int(codes[unseen][0])]!r}"
        raise table.fault(fault, unseen, f"; the model knows {listed(known)}")
    return places.astype(float)


def events(
    variable: Variable, table: Table, positive: Any, hint: str = ""
) -> tuple[Floats, tuple[Any, ...]]:
    """Whether each row has the event, and one or two labels with the event's last."""
    codes, labels = labels_of(variable, table)
    if len(labels) > 2:
        usual = np.sort(np.argsort(-np.bincount(codes.astype(int)), kind="stable")[:2])
        odd = ~np.isin(codes, usual)
        if not hint and all(isinstance(label, float) and 0 <= label <= 1 for label in labels):
            hint = "; shares need their trials as weights"
        hint = hint or "; family='multinomial' and 'ordinal' take several classes"
        advice = (
            f" ({labels[int(codes[odd.argmax()])]!r}, beside {listed(labels[j] for j in usual)}); "
            f"it has {len(labels):,} classes, and needs 2. Correct it, or write "
            f"I({variable.in_formula} == {labels[usual[-1]]!r}) in a formula{hint}"
        )
        raise table.fault(f"{variable.label!r} has a third label", odd, advice)
    place = len(labels) - 1 if positive is None else _place_of(positive, labels, variable.label)
    return (codes == place).astype(float), (*labels[:place], *labels[place + 1 :], labels[place])
