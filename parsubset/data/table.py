"""One view of the cells of an array or a frame: numbers, labels and gaps, by column name."""

import copy
import difflib
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.errors import InputError
from parsubset.io.messages import check_distinct, listed
from parsubset.io.notation import as_number, if_a_gap

NUMERIC_KINDS = "fiub"
LONGEST_MARK = 20  # longer text among numbers is a remark, not a mark for a gap
GROUPED = re.compile(r"[+-]?\d[\d.,'\s]+")


class CellError(InputError):
    """A fault in one cell. Its arguments: what is wrong, the row from 0, and what to do."""

    def __str__(self) -> str:
        fault, row, advice = self.args
        return f"{fault} in row {row + 1}{advice}"

    def after(self, rows: int) -> "CellError":
        """The same fault, in a block that follows so many rows."""
        fault, row, advice = self.args
        return CellError(fault, row + rows, advice)


def leave_out(name: str) -> str:
    """Advice that names the option, for Python and for the command."""
    return f"leave the column out with exclude=[{name!r}] (--exclude {shlex.quote(name)})"


def as_spelled(name: str, known: Collection[str]) -> str:
    """The one known name that differs from this by letter case at most, or else this."""
    alike = [] if name in known else [one for one in known if one.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def unknown(what: str, name: str, known: Collection[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    hint = f"did you mean {folded[close[0]]!r}?" if close else f"the names are {listed(known)}"
    return InputError(f"{what} {name!r} is not in the data; {hint}")


def factorize(cells: pd.Series) -> tuple[Ints, list[Any]]:
    """Each cell's position among the distinct values, and those. A gap or blank text is -1."""
    try:
        codes, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError) as error:
        name = str(cells.name)
        raise InputError(f"column {name!r} holds lists or the like; {leave_out(name)}") from error
    values = distinct.tolist()
    filled = np.array([not isinstance(value, str) or bool(value.strip()) for value in values], bool)
    renumbered = np.append(np.where(filled, filled.cumsum() - 1, -1), -1)
    return renumbered[codes], [value for value, keep in zip(values, filled, strict=True) if keep]


class Table:
    """Named columns, or a selection of their rows. The user's data is only ever read."""

    def __init__(self, data: Any, role: str = "X") -> None:
        self._cells, labels = _unpack(data, role)
        self.labelled = labels is not None
        self.index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        self.size, width = self._cells.shape
        if labels is None:
            stem = role.lower()
            labels = [stem] if width == 1 and role != "X" else [f"{stem}{j}" for j in range(width)]
        self._rows: Ints | None = None
        dtypes = self._cells.dtypes.tolist() if isinstance(self._cells, pd.DataFrame) else []
        self._odd = {j for j, dtype in enumerate(dtypes) if dtype.kind not in NUMERIC_KINDS}
        self.rename(labels)

    @staticmethod
    def stack(tables: Sequence["Table"]) -> pd.DataFrame | Floats:
        """The cells of whole tables that have the same columns, one below the other."""
        parts = [table._cells for table in tables if table.size] or [tables[0]._cells]
        if not any(isinstance(part, pd.DataFrame) for part in parts):
            return np.concatenate(parts)
        frames = list(map(pd.DataFrame, parts))
        whole = pd.concat(frames, ignore_index=True)
        # pandas makes plain values of blocks whose categories differ.
        factors = frames[0].select_dtypes("category").columns
        return whole.astype(dict.fromkeys(factors, "category")) if len(factors) else whole

    def rename(self, labels: Iterable[Any]) -> None:
        self.names = tuple(map(str, labels))
        check_distinct(self.names)
        self._factorized: dict[str, tuple[Ints, list[Any]]] = {}
        self.position = {name: j for j, name in enumerate(self.names)}
        self.non_numeric = {self.names[j] for j in self._odd}
        numeric = (name for name in self.names if name not in self.non_numeric)
        self._slot = {name: j for j, name in enumerate(numeric)} if self._odd else self.position

    def take(self, keep: Bools) -> "Table":
        """The rows marked. Errors still count rows as they were given."""
        if keep.all():
            return self
        part = copy.copy(self)
        part._rows = np.flatnonzero(keep) if self._rows is None else self._rows[keep]
        part.size, part._factorized = len(part._rows), {}
        return part

    def fault(self, fault: str, bad: Bools, advice: str) -> CellError:
        """The error for the first of the rows marked."""
        row = bad.argmax()
        return CellError(fault, int(row if self._rows is None else self._rows[row]), advice)

    def cells(self, name: str) -> pd.Series:
        """One column, as it was given."""
        j = self.position[name]
        whole = self._cells.iloc[:, j] if hasattr(self._cells, "iloc") else self._cells[:, j]
        return pd.Series(whole if self._rows is None else whole.take(self._rows), name=name)

    def factorized(self, name: str) -> tuple[Ints, list[Any]]:
        """`factorize` of one column. Finding gaps, counting levels and encoding all ask for it."""
        if name not in self._factorized:
            self._factorized[name] = factorize(self.cells(name))
        return self._factorized[name]

    def gaps(self, names: Sequence[str]) -> dict[str, Bools]:
        """Where the cells are missing, for those of these columns that have a gap."""
        if not self._odd and not self._has_gaps.any():
            return {}
        found = {}
        for name in names:
            if name in self.non_numeric:
                found[name] = self.factorized(name)[0] < 0
            elif self._has_gaps[self._slot[name]]:
                missing = np.isnan(self._matrix[:, self._slot[name]])
                found[name] = missing if self._rows is None else missing[self._rows]
        return {name: missing for name, missing in found.items() if missing.any()}

    def numbers(self, names: Sequence[str], optional: bool = False) -> Floats:
        """These columns as finite numbers, NaN in a gap. The result may be the user's memory.

        If the columns are `optional`, an error says how to leave one out.
        """
        if self.non_numeric.isdisjoint(names):
            values, slots = self._matrix, [self._slot[name] for name in names]
            if len(slots) != values.shape[1] or slots != list(range(len(slots))):
                values = (
                    values[:, slots] if self._rows is None else values[self._rows[:, None], slots]
                )
            elif self._rows is not None:
                values = values[self._rows]
        elif len(names) == 1:
            values = self._parse(names[0], optional)[:, None]
        else:
            values = np.hstack([self.numbers([name], optional) for name in names])
        extremes = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
        if extremes[0] == -np.inf or extremes[1] == np.inf:
            infinite = np.isinf(values)
            name = names[column := np.argwhere(infinite)[0, 1]]
            fault = f"column {name!r} has an infinite value"
            raise self.fault(fault, infinite[:, column], _correct(name, optional))
        return values

    @cached_property
    def _matrix(self) -> Floats:
        """All the rows of the numeric columns."""
        cells = self._cells
        if self._odd:
            cells = cells.iloc[:, [self.position[name] for name in self._slot]]
        if isinstance(cells, pd.DataFrame):
            cells = cells.to_numpy(np.float64, na_value=np.nan)
        return np.asarray(cells, np.float64)

    @cached_property
    def _has_gaps(self) -> Bools:
        return np.isnan(self._matrix.min(axis=0, initial=0))

    def _parse(self, name: str, optional: bool) -> Floats:
        codes, distinct = self.factorized(name)
        values = [as_number(cell) for cell in distinct]
        if None in values:
            cell = distinct[first := values.index(None)]
            kind = "text" if isinstance(cell, str) else f"a {type(cell).__name__}, not a number,"
            advice = f" ({str(cell)[:60]!r}){_correct(name, optional)}"
            if GROUPED.fullmatch(str(cell)):
                advice += "; a file's marks in numbers are named by --thousands and --decimal"
            elif isinstance(cell, str) and len(cell) <= LONGEST_MARK:
                advice += f"; {if_a_gap(cell)}"
            raise self.fault(f"column {name!r} has {kind}", codes == first, advice)
        return np.array([*values, np.nan])[codes]


def _correct(name: str, optional: bool) -> str:
    return "; make it a number or leave it empty" + (f", or {leave_out(name)}" if optional else "")


def _unpack(data: Any, role: str) -> tuple[Any, list[Any] | None]:
    """A frame or a numeric matrix, and the columns' labels if they have any."""
    if isinstance(data, pd.DataFrame):
        return data, data.columns.tolist()
    if isinstance(data, pd.Series):
        plain = isinstance(data.dtype, np.dtype) and data.dtype.kind in NUMERIC_KINDS
        cells = data.to_numpy()[:, None] if plain else data.to_frame()
        return cells, None if data.name is None else [data.name]
    if isinstance(data, pd.api.extensions.ExtensionArray):
        return pd.DataFrame({0: data}), None
    for method in ("to_pandas", "compute", "toarray"):  # Arrow and Polars; Dask; sparse matrices
        if hasattr(type(data), method):
            return _unpack(getattr(data, method)(), role)
    try:
        if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
            return _unpack(pd.DataFrame(data), role)
        array = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{role} is not a table: its rows or columns differ in length") from error
    if array.dtype.kind in "US":  # NumPy turns the numbers of a mixed list into text
        array = np.asarray(data, object)
    if array.ndim not in (1, 2):
        found = f"has {array.ndim} dimensions" if array.ndim else f"is a {type(data).__name__}"
        raise InputError(f"{role} must be an array or a data frame, but it {found}")
    if np.ma.is_masked(data):
        array = np.where(np.ma.getmaskarray(data), np.nan, array)
    if array.ndim == 1:
        array = array[:, None]
    return array if array.dtype.kind in NUMERIC_KINDS else pd.DataFrame(array).infer_objects(), None
