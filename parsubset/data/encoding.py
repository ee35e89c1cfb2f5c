"""How raw columns become the predictors, in a form that can be saved and used on new rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.table import Table, as_spelled, listed
from parsubset.data.variables import Variable, quoted, texts
from parsubset.errors import InputError

Recipe = tuple[tuple[str, int], ...]  # a product of fields: a variable's label, and a number


@dataclass(frozen=True)
class Encoding:
    """The predictor columns. One that has no recipe is the raw column of the same name."""

    names: tuple[str, ...]
    inputs: tuple[str, ...]  # the raw columns, in the order that an array must have them
    columns_by_term: dict[str, tuple[int, ...]] | None = None  # None if each column is a term
    recipes: dict[str, Recipe] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)
    # A factor loses a level beside the intercept or a margin. For a model that may lack those, its
    # term has a `full` set of columns too. Those that only such a model can use are `spare`.
    full: tuple[tuple[int, ...], ...] = ()
    spare: list[int] = field(default_factory=list)

    @cached_property
    def terms(self) -> dict[str, tuple[int, ...]]:
        """Each variable or term, and its columns."""
        if self.columns_by_term is None:
            return {name: (j,) for j, name in enumerate(self.names)}
        return self.columns_by_term

    @property
    def candidates(self) -> int:
        """The number of columns in the whole formula."""
        return len(self.names) - len(self.spare)

    @property
    def plain(self) -> list[str]:
        """The raw columns that are used as they are."""
        labels = dict.fromkeys(label for name in self.names for label, _ in self.recipe(name))
        return [label for label in labels if label not in self.variables]

    @cached_property
    def numeric(self) -> Ints:
        """The columns that are a term alone, and have no factor in them."""
        if not self.recipes:
            return np.arange(len(self.names))
        factors = {label for label, one in self.variables.items() if one.levels is not None}
        alone = (columns[0] for columns in self.terms.values() if len(columns) == 1)
        return np.array(
            [j for j in alone if factors.isdisjoint(dict(self.recipe(self.names[j])))], int
        )

    def usual_names(self, columns: Ints) -> list[str]:
        return [self.names[j] for j in np.setdiff1d(columns, self.spare)]

    def term_at(self, column: int) -> str:
        return self._owners[column] if self.recipes else self.names[column]

    def term_names(self, term_of: Ints, labels: Iterable[tuple[int, str]]) -> tuple[str, ...]:
        """Of terms numbered by column. A group has the user's name, or else that of its parts."""
        if not self.recipes and term_of[-1] == len(term_of) - 1:
            return self.names
        parts: list[list[str]] = [[] for _ in range(term_of.max() + 1)]
        for name, columns in self.terms.items():
            if columns:
                parts[term_of[columns[0]]].append(name)
        named = {term_of[column]: label for column, label in labels}
        return tuple(named.get(term, " + ".join(names)) for term, names in enumerate(parts))

    def formula_terms(self, columns: Ints) -> list[str]:
        """The terms of these columns, as a formula has them."""
        longest: dict[str, Recipe] = {}
        for column in columns.tolist():
            term = self.term_at(column)
            longest[term] = max(longest.get(term, ()), self.recipe(self.names[column]), key=len)
        return [":".join(self._in_formula(x) for x, _ in recipe) for recipe in longest.values()]

    def are_dummies(self, columns: Ints) -> Bools:
        """Whether each column is made of factors alone."""
        factors = {label for label, one in self.variables.items() if one.levels is not None}
        labels = (dict(self.recipe(self.names[j])) for j in columns)
        return np.array(list(map(factors.issuperset, labels)), bool)

    def without_spares(self) -> "Encoding":
        """The encoding of the whole formula alone."""
        kept = np.delete(np.arange(len(self.names)), self.spare).tolist()
        places = {column: place for place, column in enumerate(kept)}
        names = tuple(self.names[j] for j in kept)
        terms = {
            term: tuple(places[j] for j in columns if j in places)
            for term, columns in self.terms.items()
        }
        recipes = {name: self.recipes[name] for name in names if name in self.recipes}
        return Encoding(names, self.inputs, terms, recipes, self.variables)

    def only(self, columns: Ints) -> "Encoding":
        """These columns alone, made from the same raw rows."""
        names = tuple(self.names[j] for j in columns)
        recipes = {name: self.recipes[name] for name in names if name in self.recipes}
        labels = {label for recipe in recipes.values() for label, _ in recipe}
        variables = {label: one for label, one in self.variables.items() if label in labels}
        return Encoding(names, self.inputs, None, recipes, variables)

    def recoded(self, models: Ints) -> Ints:
        """Where a term has as many columns in a model as its full set, that set stands for them."""
        models = models.copy() if self.full else models
        for full in self.full:
            own = np.isin(models, self.terms[self.term_at(full[0])])
            rows = own.sum(axis=1) == len(full)
            models[own & rows[:, None]] = np.tile(sorted(full), rows.sum())
        return models

    def transform(self, new: Any, columns: Iterable[int] | None = None) -> Floats:
        """The predictors of new rows, or just these columns of them; NaN where a cell is missing.

        A frame is read by name and needs only the variables behind the columns. An array is read
        by position.
        """
        names = self.names if columns is None else [self.names[j] for j in columns]
        table = self.table_of(new)
        if absent := [name for name in self.needs(names) if name not in table.position]:
            others = set(table.names) - set(self.inputs)
            respelled = {as_spelled(name, others): name for name in absent}
            table.rename([respelled.get(name, name) for name in table.names])
        if absent := [name for name in self.needs(names) if name not in table.position]:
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
            for label, number in self.recipe(name):
                wanted[label][number] = None
        plain = [label for label in wanted if label not in self.variables]
        keys = [(label, 0) for label in plain]
        values = list(table.numbers(plain, optional).T)
        for label, numbers in wanted.items():
            if label in self.variables:
                keys += [(label, number) for number in numbers]
                values += list(self.variables[label].fields(table, list(numbers)).T)
        fields = dict(zip(keys, values, strict=True))
        x = np.ones((table.size, len(names)), order="F")
        for column, name in zip(x.T, names, strict=True):
            for key in self.recipe(name):
                column *= fields[key]
        return x

    def to_json(self) -> dict[str, Any]:
        """Plain lists, dicts, text and numbers."""
        terms = self.columns_by_term
        return {
            "names": list(self.names),
            "terms": terms and {term: list(columns) for term, columns in terms.items()},
            "inputs": list(self.inputs),
            "recipes": {name: list(map(list, recipe)) for name, recipe in self.recipes.items()},
            "variables": [variable.to_json() for variable in self.variables.values()],
            "full": self.full,
            "spare": self.spare,
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Encoding":
        """The inverse of `to_json`. Nothing in `saved` is ever run as code."""
        try:
            variables = map(Variable.from_json, saved["variables"])
            terms = saved["terms"]
            if terms is not None:
                terms = {term: tuple(map(int, columns)) for term, columns in terms.items()}
            recipes = {
                name: tuple((label, int(number)) for label, number in recipe)
                for name, recipe in saved["recipes"].items()
            }
            encoding = cls(
                texts(saved["names"]),
                texts(saved["inputs"]),
                terms,
                recipes,
                {variable.label: variable for variable in variables},
                tuple(tuple(map(int, columns)) for columns in saved.get("full", ())),
                list(map(int, saved.get("spare", ()))),
            )
            encoding._check()
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"the saved encoding is damaged: {error}") from error
        return encoding

    @cached_property
    def _owners(self) -> dict[int, str]:
        return {column: term for term, columns in self.terms.items() for column in columns}

    def _check(self) -> None:
        columns = sorted(column for term in self.terms.values() for column in term)
        if columns != list(range(len(set(self.names)))) or len(columns) != len(self.names):
            raise ValueError("its terms and columns disagree")
        if not set(self.spare).union(*self.full) <= set(columns):
            raise ValueError("a spare column does not exist")
        if not set(self.needs(self.names)) <= set(self.inputs):
            raise ValueError("a column has no source")
        for label, number in (key for recipe in self.recipes.values() for key in recipe):
            if not 0 <= number < (self.variables[label].width if label in self.variables else 1):
                raise ValueError(f"{label!r} has no field {number}")

    def recipe(self, name: str) -> Recipe:
        return self.recipes.get(name, ((name, 0),))

    def _in_formula(self, label: str) -> str:
        return self.variables[label].in_formula if label in self.variables else quoted(label)

    def needs(self, names: Iterable[str]) -> list[str]:
        """The raw columns behind these predictors."""
        labels = (label for name in names for label, _ in self.recipe(name))
        inputs = (self.variables[x].inputs if x in self.variables else [x] for x in labels)
        return list(dict.fromkeys(name for some in inputs for name in some))

    def table_of(self, new: Any) -> Table:
        """New rows, under the names of the training columns."""
        if isinstance(new, Table):
            return new
        if isinstance(new, pd.Series) and len(self.inputs) > 1 and new.name not in self.inputs:
            new = new.to_frame().T.infer_objects()  # one row, as `frame.iloc[0]` gives it
        elif isinstance(new, Mapping) and _is_one_row(new):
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


def _is_one_row(new: Mapping[Any, Any]) -> bool:
    is_sparse = hasattr(new, "toarray")  # one of SciPy's matrices is a dict
    return not is_sparse and all(map(pd.api.types.is_scalar, new.values()))
