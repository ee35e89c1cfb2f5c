"""The user's matrix with each column's scale, and a copy in bytes for screening."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.compiled.columns import padded
from parsubset.compiled.memory import Record
from parsubset.data import rank
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.solvers.wide import reading

CODE_PADDING = 32
CELLS_AT_ONCE = 2**24  # Ctrl-C is seen between steps
KINDS = {8: reading.DOUBLES, 4: reading.SINGLES, 1: reading.BYTES}  # by a cell's bytes


@dataclass(frozen=True, eq=False)
class Columns:
    """The fields of `reading.Matrix` that no search changes."""

    matrix: Any
    centred: bool
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, design: Design) -> "Columns":
        if "columns" not in design.cache:
            design.cache["columns"] = cls._measured(design)
        return design.cache["columns"]

    @classmethod
    def _measured(cls, design: Design) -> "Columns":
        matrix, (n, k) = design.matrix, design.matrix.shape
        arrays = {name: np.empty(k) for name in ("centre", "norm", "step", "error")}
        arrays["weights"] = np.pad(design.mass / design.mass.mean(), (0, padded(n) - n))
        if isinstance(matrix, np.ndarray):
            matrix = np.require(matrix, requirements="A")
            arrays["codes"] = np.zeros((k, -(-n // CODE_PADDING) * CODE_PADDING), np.int8)
        else:
            matrix = matrix.tocsc().astype(float, copy=False)
            arrays["starts"] = matrix.indptr.astype(np.int64, copy=False)
            arrays["places"] = matrix.indices.astype(np.int32, copy=False)
        columns = cls(matrix, design.intercept, arrays)
        record = columns.record()
        step = max(CELLS_AT_ONCE * k // max(matrix.size, 1), 1)
        for first in range(0, k, step):
            reading.measure(record.address, first, min(first + step, k))
        if not np.isfinite(columns._raw_norms).all():
            name = design.encoding.names[np.isfinite(columns._raw_norms).argmin()]
            raise InputError(f"the values of {name!r} are too large to add up; rescale them")
        return columns

    @property
    def varies(self) -> Bools:
        return self.arrays["norm"] > rank.RAW_ROUNDING * self._raw_norms

    @property
    def tolerance(self) -> Floats:
        return rank.tolerances(self._raw_norms, np.where(self.varies, self.arrays["norm"], 1))

    @property
    def _raw_norms(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.hypot(
                self.arrays["norm"], self.arrays["centre"] * self.matrix.shape[0] ** 0.5
            )

    def record(self) -> Record:
        """A `reading.Matrix` for one thread."""
        matrix = self.matrix
        record = Record(reading.Matrix)
        n = self.matrix.shape[0]
        record.set(**self.arrays, rows=n, centred=self.centred)
        record.set(values=np.zeros(padded(n + 1)), singles=np.zeros(n + CODE_PADDING, np.float32))
        if isinstance(matrix, np.ndarray):
            row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
            record.set(kind=KINDS[matrix.itemsize], cells=matrix.ctypes.data)
            record.set(row_step=row_step, column_step=column_step)
            record.set(code_stride=self.arrays["codes"].shape[1])
        else:
            record.set(kind=reading.SPARSE, cells=matrix.data)
        return record
