"""One view of the cells of an array or a frame: numbers, labels and gaps, by column name."""

import copy
import difflib
import re
import shlex
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.errors import InputError
from parsubset.io.arrow import to_pandas
from parsubset.io.messages import check_distinct, listed
from parsubset.io.notation import as_number, if_a_gap

NUMERIC_KINDS = "fiub"
MAX_LEVELS = 1_000  # of a factor
# A large matrix of these types is used as it is, since doubles would take several times the room.
COMPACT_TYPES = tuple(map(np.dtype, (np.float32, np.int8, np.bool_)))
LARGE_CELLS = 2**22
ODD_SHARE = 1e-3  # of its columns, such as the response, may be of another type
RUN = 256  # rows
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


def meaning(level: str) -> float | str:
    """What stays of a level when a file or frame types it otherwise: 2 as 2.0, TRUE as True."""
    number = as_number({"true": 1, "false": 0}.get(level.strip().lower(), level))
    return level.strip() if number is None else number


def places_among(levels: Sequence[str], codes: Ints, distinct: list[Any]) -> Ints:
    """Where factorized cells stand among these levels: -1 in a gap, or if they are not there."""
    exact = {level: place for place, level in enumerate(levels)}
    meanings: dict[float | str, int] = {}
    for level, place in exact.items():  # two levels that mean the same match only exactly
        meanings[meaning(level)] = -1 if meaning(level) in meanings else place
    known = [exact.get(text, meanings.get(meaning(text), -1)) for text in map(str, distinct)]
    return np.array([*known, -1])[codes]


def is_lazy(data: Any) -> bool:
    """Whether this is a Dask collection. Asking Dask would import it."""
    return hasattr(type(data), "__dask_graph__")


def dense(matrix: Any) -> Floats:
    """Any numeric matrix as a dense one of doubles. The result may be the same memory."""
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, np.float64)


class Table:
    """Named columns, or a selection of their rows. The user's data is only ever read."""

    def __init__(self, data: Any, role: str = "X") -> None:
        self._cells, labels = _unpack(data, role)
        self.labelled = labels is not None
        self.index = data.index if isinstance(data, pd.DataFrame | pd.Series) else None
        self.size, width = self._cells.shape
        self._rows: Ints | None = None
        self._odd, self._dtype = _odd_columns(self._cells)
        stem = role.lower()
        if labels is not None:
            self.rename(labels)
        elif width == 1 and role != "X":
            self._name((stem,))
        else:
            self._name(tuple([f"{stem}{j}" for j in range(width)]))

    @classmethod
    def stack(cls, tables: Sequence["Table"], like: "Table") -> "Table":
        """Whole tables one below the other, under the names of `like`."""
        parts = [table._cells for table in tables if table.size] or [tables[0]._cells]
        if any(isinstance(part, pd.DataFrame) for part in parts):
            frames = list(map(pd.DataFrame, parts))
            cells = pd.concat(frames, ignore_index=True)
            # pandas makes plain values of blocks whose categories differ.
            for name in frames[0].select_dtypes("category").columns:
                cells[name] = cells[name].astype("category")
        elif hasattr(parts[0], "toarray"):
            from scipy import sparse

            cells = sparse.vstack(parts)
        else:
            cells = np.concatenate(parts)
        whole = cls(cells)
        whole._name(like.names)
        whole.labelled = like.labelled
        return whole

    def rename(self, labels: Iterable[Any]) -> None:
        self._name(tuple(map(str, labels)))
        check_distinct(self.names)

    def _name(self, names: tuple[str, ...]) -> None:
        self.names = names
        self.non_numeric = {names[j] for j in self._odd}
        self._series: dict[str, pd.Series] = {}
        self._factorized: dict[str, tuple[Ints, list[Any]]] = {}
        for cached in ("position", "_slot", "extremes"):
            vars(self).pop(cached, None)

    @cached_property
    def position(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @cached_property
    def _slot(self) -> dict[str, int]:
        """The positions in `_matrix`."""
        numeric = (name for name in self.names if name not in self.non_numeric)
        return {name: j for j, name in enumerate(numeric)} if self._odd else self.position

    @property
    def logical(self) -> set[str]:
        """The columns of truth values."""
        if not isinstance(self._cells, pd.DataFrame):
            return set(self.names) if self._cells.dtype.kind == "b" else set()
        return {
            name
            for name, dtype in zip(self.names, self._cells.dtypes.tolist(), strict=True)
            if dtype.kind == "b"
            or (dtype == np.object_ and pd.api.types.infer_dtype(self.cells(name)) == "boolean")
        }

    @cached_property
    def extremes(self) -> tuple[Sequence[str], Floats]:
        """The numeric columns, and the least and greatest of all their rows, as two rows."""
        names, matrix = list(self._slot) if self._odd else self.names, self._matrix
        if not matrix.shape[0]:
            return names, np.full((2, len(names)), np.nan)
        if hasattr(matrix, "toarray"):
            with warnings.catch_warnings(action="ignore"):  # of a column that has only gaps
                ends = [dense(end(axis=0)).ravel() for end in (matrix.nanmin, matrix.nanmax)]
        else:
            ends = [_down_columns(np.fmin, matrix), _down_columns(np.fmax, matrix)]
        return names, np.array(ends, float)

    def find(self, role: str, name: str) -> str:
        """The column that the user means by this name."""
        if (name := as_spelled(name, self.position)) not in self.position:
            raise unknown(role, name, self.position)
        return name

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
        if isinstance(self._cells, pd.DataFrame):
            if name not in self._series:  # pandas takes long to give a column
                column = self._cells[self._cells.columns[j]]
                if getattr(getattr(column.dtype, "pyarrow_dtype", None), "ordered", False):
                    column = column.array.__arrow_array__().to_pandas().set_axis(column.index)
                self._series[name] = column if column.name == name else column.rename(name)
            whole = self._series[name]
        else:
            column = self._cells[:, j]
            whole = pd.Series(
                dense(column).ravel() if hasattr(column, "toarray") else column, name=name
            )
        return whole if self._rows is None else whole.take(self._rows)

    def factorized(self, name: str) -> tuple[Ints, list[Any]]:
        """`factorize` of one column. Finding gaps, counting levels and encoding all ask for it."""
        if name not in self._factorized:
            self._factorized[name] = factorize(self.cells(name))
        return self._factorized[name]

    def gaps(self, names: Sequence[str]) -> dict[str, Bools]:
        """Where the cells are missing, for those of these columns that have a gap."""
        if not self._odd and self._is_finite.all():
            return {}
        found = {}
        for name in names:
            if name in self.non_numeric:
                found[name] = self.factorized(name)[0] < 0
            elif not self._is_finite[slot := self._slot[name]]:
                missing = np.isnan(dense(self._matrix[:, slot : slot + 1])[:, 0])
                found[name] = missing if self._rows is None else missing[self._rows]
        return {name: missing for name, missing in found.items() if missing.any()}

    def numbers(self, names: Sequence[str], optional: bool = False) -> Floats:
        """These columns as finite numbers, NaN in a gap. The result may be the user's memory.

        If the columns are `optional`, an error says how to leave one out.
        """
        return dense(self.matrix(names, optional))

    def matrix(self, names: Sequence[str], optional: bool = False) -> Any:
        """As `numbers`, but sparse or compact if the data is."""
        if self._odd and not self.non_numeric.isdisjoint(names):
            values = np.column_stack([self._as_numbers(name, optional) for name in names])
            suspects = np.arange(len(names))
        else:
            slots = self._slots(names)
            values = self._matrix[:, slots]
            values = values if self._rows is None else values[self._rows]
            suspects = np.flatnonzero(~self._is_finite[slots])
        for place in suspects.tolist():
            if (infinite := np.isinf(dense(values[:, place : place + 1])[:, 0])).any():
                fault = f"column {names[place]!r} has an infinite value"
                raise self.fault(fault, infinite, _correct(names[place], optional))
        return values

    def _slots(self, names: Sequence[str]) -> slice | list[int]:
        """A slice where there is one, since it copies nothing."""
        if names is self.names:
            return slice(None)
        slots = list(map(self._slot.__getitem__, names))
        run = range(slots[0], slots[0] + len(slots)) if slots else range(0)
        return slice(run.start, run.stop) if slots == list(run) else slots

    @cached_property
    def _matrix(self) -> Any:
        """All the rows of the numeric columns."""
        cells = self._cells
        if isinstance(cells, pd.DataFrame):
            if self._odd:
                cells = cells.iloc[:, [self.position[name] for name in self._slot]]
            if self._dtype is None:
                return cells.to_numpy(np.float64, na_value=np.nan)
            cells = cells.to_numpy()
        return cells.astype(self._dtype or np.float64, copy=False)

    @cached_property
    def _is_finite(self) -> Bools:
        """False for a column that may have a gap or an infinity."""
        matrix = self._matrix
        if matrix.dtype.kind != "f":
            return np.ones(matrix.shape[1], bool)
        with np.errstate(all="ignore"):
            return np.isfinite(np.ones(matrix.shape[0], matrix.dtype) @ matrix)

    def _as_numbers(self, name: str, optional: bool) -> Floats:
        if name not in self.non_numeric:
            return self.numbers([name], optional)[:, 0]
        codes, distinct = self.factorized(name)
        values = [as_number(cell) for cell in distinct]
        if None in values:
            cell = distinct[first := values.index(None)]
            kind = "text" if isinstance(cell, str) else f"a {type(cell).__name__}, not a number,"
            advice = f" ({str(cell)[:60]!r}){_correct(name, optional)}"
            if GROUPED.fullmatch(str(cell)):
                advice += "; a file's marks in numbers are named by --thousands and --decimal"
            elif isinstance(cell, str) and len(cell) <= LONGEST_MARK:
                advice += f"; {if_a_gap(name, cell)}"
            raise self.fault(f"column {name!r} has {kind}", codes == first, advice)
        return np.array([*values, np.nan])[codes]


def _down_columns(function: np.ufunc, matrix: Any) -> Any:
    """NumPy is slow across short rows, so a long matrix is first reduced by runs of rows."""
    runs, width = len(matrix) // RUN, matrix.shape[1]
    if runs > 1 and matrix.strides[0] > matrix.strides[1]:
        folded = function.reduce(matrix[: runs * RUN].reshape(runs, RUN, width))
        matrix = np.vstack([folded, matrix[runs * RUN :]])
    return function.reduce(matrix)


def _odd_columns(cells: Any) -> tuple[set[int], np.dtype | None]:
    """The columns that stay out of the numeric matrix, and its type if no cell needs converting."""
    large = cells.shape[0] * cells.shape[1] > LARGE_CELLS
    if not isinstance(cells, pd.DataFrame):
        return set(), cells.dtype if large and cells.dtype in COMPACT_TYPES else np.dtype(float)
    dtypes = cells.dtypes.tolist()
    usual = dtypes[len(dtypes) // 2] if dtypes else None
    others = len(dtypes) - dtypes.count(usual)
    if isinstance(usual, np.dtype):
        if usual == np.float64 and not others:
            return set(), usual
        if large and usual in COMPACT_TYPES and others <= ODD_SHARE * len(dtypes):
            return {j for j, dtype in enumerate(dtypes) if others and dtype != usual}, usual
    return {j for j, dtype in enumerate(dtypes) if dtype.kind not in NUMERIC_KINDS}, None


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
    if hasattr(type(data), "tocsc") and data.ndim == 2:
        from scipy import sparse

        matrix = sparse.csc_array(data)
        if not matrix.has_canonical_format:
            (matrix := matrix.copy()).sum_duplicates()
        return matrix, None
    if is_lazy(data):
        from parsubset.data.scheduling import compute

        return _unpack(compute(None, data)[0], role)
    if hasattr(type(data), "to_pandas"):
        return _unpack(to_pandas(data), role)
    if hasattr(type(data), "toarray"):  # a sparse vector
        return _unpack(data.toarray(), role)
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
