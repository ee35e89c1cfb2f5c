"""The checked design that every method starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data import reduce
from parsubset.data.encoding import Encoding
from parsubset.data.rank import RAW_ROUNDING
from parsubset.data.response import Response
from parsubset.data.rules import Rules
from parsubset.data.table import dense
from parsubset.errors import InputError

# The response's length is squared in every RSS, which must be a float with digits to spare.
RESPONSE_RANGE = (1e-140, 1e150)
FINGERPRINT_COLUMNS = 64
BLOCK_CELLS = 2**22


class Rows(NamedTuple):
    """Complete, finite rows of positive weight."""

    matrix: Any  # the predictors: dense or sparse, and perhaps in the user's own precision
    y: Floats  # a share of the trials for binomial data; [time, event] for survival
    kept: Ints  # the rows' positions among those given
    weights: Floats | None = None
    trials: Floats | None = None
    offset: Floats | None = None
    strata: Ints | None = None

    def take(self, rows: Ints) -> "Rows":
        return Rows._make(None if part is None else part[rows] for part in self)


def _of_rows(name: str) -> Any:
    """A property that reads a field of the design's rows."""
    return property(lambda design: getattr(design.require_rows(), name))


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """With factors expanded and exclusions gone. Tall data is only its `triangle`."""

    rows: Rows | None
    triangle: reduce.Triangle | None
    intercept: bool  # whether columns are centred, which they are for Cox too
    encoding: Encoding
    rules: Rules
    response: Response
    dropped: int = 0  # rows with a gap
    given: int = 0  # all the rows
    index: pd.Index | None = None  # of those
    # For each option that named a column, such as `fold_groups`, its cells in the rows given.
    reserved: Mapping[str, pd.Series] = field(default_factory=dict)
    # False for a fold or a sample, whose faults are not the user's to hear of.
    is_whole: bool = True
    # What one fit of these rows leaves for the next.
    cache: dict[str, Any] = field(default_factory=dict)

    matrix, y, kept, weights, trials, offset, strata = map(_of_rows, Rows._fields)

    @property
    def in_memory(self) -> bool:
        return self.rows is not None

    @property
    def n(self) -> int:
        return self.triangle.n if self.triangle else len(self.y)

    @cached_property
    def x(self) -> Floats:
        """The predictors, dense and in double precision."""
        return dense(self.matrix)

    @cached_property
    def mass(self) -> Floats:
        """Each row's weight in the loss."""
        weights = np.ones(self.n) if self.weights is None else self.weights
        return weights if self.trials is None else weights * self.trials

    @property
    def shifted_y(self) -> Floats:
        """The response of least squares, less any offset."""
        return self.y if self.offset is None else (self.y.T - self.offset).T

    @property
    def events(self) -> Floats | None:
        """The classes or events that folds should share out evenly."""
        if self.response.kind == "survival":
            return self.y[:, 1]
        return self.y if self.response.classes else None

    @property
    def labels(self) -> pd.Index:
        """The rows' names."""
        return pd.Index(self.kept) if self.index is None else self.index[self.kept]

    @cached_property
    def reduction(self) -> reduce.Reduction:
        reduction = reduce.standardise(self.triangle or self.triangulate(), self.intercept)
        if self.response.kind == "numeric":
            if not reduction.r[:, -1].any():
                raise self.constant_response()
            if not RESPONSE_RANGE[0] < reduction.scales[-1] < RESPONSE_RANGE[1]:
                name = repr(self.response.name)
                raise InputError(f"the response {name} is too large or small to square; rescale it")
        return reduction

    def constant_response(self) -> InputError:
        at_zero = self.response.kind in ("numeric", "multiple") and not self.intercept
        return InputError(
            f"the response {self.response.name!r} is constant{' at zero' * at_zero} in the "
            f"{self.n:,} row{'s' * (self.n > 1)} used: nothing to fit"
        )

    def columns(self, columns: Ints | slice, rows: Ints | slice = slice(None)) -> Floats:
        """Some of the predictors, dense and in double precision."""
        if isinstance(rows, slice) or isinstance(columns, slice):
            return dense(self.matrix[:, columns][rows])
        if len(rows) * self.matrix.shape[1] < self.n * len(columns):  # the smaller copy first
            return dense(self.matrix[rows][:, columns])
        return dense(self.matrix[:, columns][rows])

    def require_rows(self) -> Rows:
        if self.rows is None:
            raise InputError(
                "this needs the rows in memory, but Dask input and large files are reduced in "
                "blocks; pass a NumPy array or a pandas frame, such as X.compute()"
            )
        return self.rows

    def with_rows(self) -> "Design":
        """Itself, unless its rows were not kept."""
        self.require_rows()
        return self

    def with_rules(self, rules: Rules) -> "Design":
        return replace(self, rules=rules, cache={})

    def take(self, rows: Ints) -> "Design":
        """The same problem on these rows, which may repeat."""
        return replace(self, rows=self.require_rows().take(rows), is_whole=False, cache={})

    def reduced(self, triangle: reduce.Triangle) -> "Design":
        """The same problem on the rows of this triangle."""
        return replace(self, rows=None, triangle=triangle, is_whole=False, cache={})

    def only(self, columns: Ints) -> "Design":
        """These columns, each free to enter alone."""
        names = tuple(self.encoding.names[j] for j in columns)
        return replace(self._narrowed(columns, Encoding(names, names), Rules()), is_whole=False)

    def without_spares(self) -> "Design":
        """The columns of the whole formula alone, which are all that a penalty may use."""
        if not self.encoding.spare:
            return self
        columns = np.delete(np.arange(len(self.encoding.names)), self.encoding.spare)
        rules = self.rules.among(columns.tolist())
        return self._narrowed(columns, self.encoding.without_spares(), rules)

    def codes_of(self, option: str, labels: Any) -> Ints:
        """From a label for each row given, its rank among the labels for each row that was kept."""
        if np.ndim(labels) != 1 or len(labels) != self.given:
            raise InputError(
                f"{option} has {np.size(labels):,} labels, but the data has {self.given:,} rows"
            )
        is_indexed = isinstance(labels, pd.Series) and self.index is not None
        if is_indexed and not labels.index.equals(self.index):
            raise InputError(
                f"{option} and the data have different indexes; align them, or pass an array"
            )
        codes = pd.factorize(pd.Series(labels).iloc[self.kept], sort=True)[0]
        if codes.min() < 0:
            raise InputError(f"{option} has no label for row {self.kept[codes.argmin()] + 1}")
        return codes

    def at_risk(self, rows: Ints) -> Ints:
        """Those of these rows that are still there at their stratum's first event among them."""
        time, event = self.y[rows].T
        strata = np.zeros(len(rows), int) if self.strata is None else self.strata[rows]
        first_event = np.full(strata.max() + 1, np.inf)
        np.minimum.at(first_event, strata[event > 0], time[event > 0])
        return rows[time >= first_event[strata]]

    def fingerprint(self, every_column: bool = False) -> Floats:
        """Positive sums over the rows, which change with the data and not with the rows' order."""
        parts = (self.y, self.mass, self.offset, self.strata)
        others = np.column_stack([part for part in parts if part is not None])
        # Each row is weighted by its own values, so that the sums show how the columns pair up.
        known = np.column_stack([self.columns(slice(FINGERPRINT_COLUMNS)), others])
        known = known - known.min(axis=0)
        known /= np.where(known.any(axis=0), known.max(axis=0), 1)
        weights = 1 + known @ (1 + np.sin(np.arange(known.shape[1]) ** 2))

        count = self.matrix.shape[1] if every_column else FINGERPRINT_COLUMNS
        step = max(BLOCK_CELLS // self.n, 1)
        sums = []
        for first in range(0, count, step):
            block = self.matrix[:, first : min(first + step, count)].astype(float)
            positive = block - block.min(axis=0) if isinstance(block, np.ndarray) else abs(block)
            sums.append(weights @ positive)
        return np.concatenate([*sums, weights @ abs(others)])

    def triangulate(self) -> reduce.Triangle:
        """R of the rows."""
        weights = None if self.weights is None and self.trials is None else self.mass
        if self.response.kind == "survival":
            return self._within_risk_sets(weights)
        y = self.shifted_y if self.response.kind == "numeric" else self.y
        return reduce.triangulate(self.matrix, y, weights, self.intercept)

    def _within_risk_sets(self, weights: Floats | None) -> reduce.Triangle:
        """Cox's model sees only rows that are at risk at some event, and no shift of a stratum."""
        rows = self.at_risk(np.arange(self.n))
        x = self.columns(slice(None), rows)
        if self.strata is not None:
            raw = np.linalg.norm(x, axis=0)
            for _ in range(2):  # the second pass removes the first one's rounding
                x = x - pd.DataFrame(x).groupby(self.strata[rows]).transform("mean").to_numpy()
            x[:, np.linalg.norm(x, axis=0) <= RAW_ROUNDING * raw] = 0
        weights = None if weights is None else weights[rows]
        return reduce.triangulate(x, self.y[rows, 0], weights, True)

    def _narrowed(self, columns: Ints, encoding: Encoding, rules: Rules) -> "Design":
        rows = self.rows and self.rows._replace(matrix=self.columns(columns))
        triangle = self.triangle and self.triangle.only(columns)
        return replace(self, rows=rows, triangle=triangle, encoding=encoding, rules=rules, cache={})
