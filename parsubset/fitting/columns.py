"""The one standardising: each column's centre and length, and its copy in a fit's rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.compiled.columns import with_padding
from parsubset.compiled.memory import Record, aligned
from parsubset.data import rank
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting import matrix as compiled
from parsubset.fitting.rows import FitRows

CODE_PADDING = 32
CELLS_AT_ONCE = 2**24  # Ctrl-C is seen between steps
KINDS = {"f8": compiled.DOUBLES, "f4": compiled.SINGLES, "i1": compiled.BYTES, "b1": compiled.BYTES}


@dataclass(frozen=True, eq=False)
class Columns:
    """The fields of a `Matrix` that no search changes."""

    matrix: Any
    centred: bool
    arrays: dict[str, np.ndarray]

    @classmethod
    def measured(
        cls, design: Design, columns: Ints | None = None, coded: bool = False
    ) -> "Columns":
        """All of a design's, or these. If `coded`, a dense matrix gets a copy in bytes."""
        sample = design.sample
        matrix = sample.matrix if columns is None else sample.columns(columns)
        n, k = matrix.shape
        arrays = {name: np.empty(k) for name in ("centre", "norm", "step", "error")}
        arrays["weights"] = with_padding(sample.mass / sample.mass.mean())
        if isinstance(matrix, np.ndarray):
            matrix = np.require(matrix, requirements="A")
            arrays["codes"] = np.zeros((k, -(-n // CODE_PADDING) * CODE_PADDING * coded), np.int8)
        else:
            matrix = matrix.tocsc().astype(float, copy=False)
            arrays["starts"] = matrix.indptr.astype(np.int64, copy=False)
            arrays["places"] = matrix.indices.astype(np.int32, copy=False)
        found = cls(matrix, design.intercept, arrays)
        record, step = found.record(), max(CELLS_AT_ONCE * k // max(matrix.size, 1), 1)
        for first in range(0, k, step):
            compiled.run(record.address, first, min(first + step, k), 0)
        if not (is_finite := np.isfinite(found._raw_norms)).all():
            column = is_finite.argmin() if columns is None else columns[is_finite.argmin()]
            name = design.encoding.names[column]
            raise InputError(f"the values of {name!r} are too large to add up; rescale them")
        return found

    @property
    def centre(self) -> Floats:
        return self.arrays["centre"]

    @property
    def norm(self) -> Floats:
        """Each centred column's length, under weights of mean 1."""
        return self.arrays["norm"]

    @property
    def varies(self) -> Bools:
        return self.norm > rank.RAW_ROUNDING * self._raw_norms

    @property
    def tolerance(self) -> Floats:
        return rank.tolerances(self._raw_norms, np.where(self.varies, self.norm, 1))

    @property
    def _raw_norms(self) -> Floats:
        with np.errstate(over="ignore"):
            return np.hypot(self.norm, self.centre * self.matrix.shape[0] ** 0.5)

    def loaded(self, rows: FitRows, part: slice = slice(None)) -> Floats:
        """A padded row for each column and output; zeros for a constant column."""
        first, last, _ = part.indices(len(self.norm) * rows.outputs)
        table, record = aligned((last - first, rows.length)), self.record(rows)
        compiled.run(record.address, first, last, table.ctypes.data)
        table[~self.varies.repeat(rows.outputs)[part]] = 0
        return table

    def varies_within(self, rows: FitRows) -> Bools:
        """Whether each column varies within some risk set, which is all that such a fit sees."""
        line, step = rows.layout.timeline, max(CELLS_AT_ONCE // 16 // rows.length, 1)
        if (
            line is None
            or rows.outputs > 1
            or (len(line.stratum_starts), rows.count) == (2, rows.n)
        ):
            return self.varies
        parts = (slice(first, first + step) for first in range(0, len(self.norm), step))
        lengths = np.concatenate(
            [np.linalg.norm(self.loaded(rows, part), axis=1) for part in parts]
        )
        return lengths > rank.LEAST_TOLERANCE

    def record(self, rows: FitRows | None = None) -> Record:
        """A `Matrix` for one thread."""
        matrix, n, record = self.matrix, self.matrix.shape[0], Record(compiled.Matrix)
        record.set(**self.arrays, rows=n, centred=self.centred)
        record.set(values=np.zeros(n + CODE_PADDING), singles=np.zeros(n + CODE_PADDING, "f4"))
        if isinstance(matrix, np.ndarray):
            row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
            record.set(kind=KINDS[matrix.dtype.str[1:]], cells=matrix.ctypes.data)
            record.set(row_step=row_step, column_step=column_step)
            record.set(code_stride=self.arrays["codes"].shape[1])
        else:
            record.set(kind=compiled.SPARSE, cells=matrix.data)
        if rows:
            layout = rows.layout
            record.set(source=layout.source, loadings=layout.loadings, outputs=rows.outputs)
            record.set(fit_rows=rows.count, length=rows.length)
            if layout.timeline and rows.outputs == 1:
                starts = layout.timeline.stratum_starts
                record.set(stratum_starts=starts, strata=len(starts) - 1)
        return record
