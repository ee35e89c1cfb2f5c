"""The checked design that every method starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data import reduce
from parsubset.data.encoding import Encoding
from parsubset.data.fingerprint import difference, fingerprint
from parsubset.data.gaps import Gaps
from parsubset.data.grouping import Grouping, project
from parsubset.data.landmarks import Landmarks
from parsubset.data.rank import RAW_ROUNDING
from parsubset.data.response import Response
from parsubset.data.rules import Rules
from parsubset.data.sample import Sample, moments_of
from parsubset.errors import InputError
from parsubset.families.base import Family

# The response's length is squared in every RSS, which must be a float with digits to spare.
RESPONSE_RANGE = (1e-140, 1e150)
# A smaller X is copied as it is read. Of a larger one, a result copies the columns that its models
# have, up to the second number of cells.
MOST_COPIED_CELLS, MOST_KEPT_CELLS = 2**24, 2**27
MOST_DESCRIBED = 100  # candidates; of more, a report describes only the chosen ones


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """With factors expanded and exclusions gone. Without its rows, it may still have their R."""

    family: Family
    intercept: bool  # whether columns are centred, which they are for Cox too
    encoding: Encoding
    rules: Rules
    response: Response
    rows: Sample | None = None
    dropped: int = 0  # rows with a gap
    gaps: Gaps = field(default_factory=Gaps)  # in those
    given: int = 0  # all the rows
    index: pd.Index | None = None  # of those
    # For each option that named a column, such as `fold_groups`, its cells in the rows given.
    reserved: Mapping[str, pd.Series] = field(default_factory=dict)
    # Of the raw columns behind any transform, factor or product
    landmarks: Mapping[str, Landmarks] = field(default_factory=dict)
    # False for a fold or a sample, whose faults are not the user's to hear of.
    is_whole: bool = True

    # What stands for rows that are not here, or not whole
    known_n: int = 0
    known_reduction: reduce.Reduction | None = None
    known_grouping: Grouping | None = None
    known_sums: Any = None  # the fingerprint, or a check of an earlier format
    known_moments: Floats | None = None

    @property
    def sample(self) -> Sample:
        return self.require_rows("this")

    @property
    def in_memory(self) -> bool:
        """Whether every cell is at hand."""
        return self.rows is not None and self.rows.held is None

    @property
    def fits_from_reduction(self) -> bool:
        """Whether R gives every fit, with its errors."""
        needs_rows = self.response.is_robust or self.response.groups
        return bool(self.family.reduces and self.known_reduction and not needs_rows)

    @property
    def rules_need_rows(self) -> bool:
        """R is centred only with an intercept, and correlations always are."""
        return not self.intercept and bool(self.rules.max_vif or self.rules.max_correlation)

    @property
    def n(self) -> int:
        return self.known_n if self.rows is None else self.rows.n

    @property
    def has_intercept(self) -> bool:
        """Whether a model has one among its coefficients."""
        return self.intercept and self.family.has_intercept

    @cached_property
    def x(self) -> Floats:
        """The predictors, dense and in double precision."""
        return self.sample.columns(slice(None))

    @property
    def labels(self) -> pd.Index:
        """The rows' names."""
        return pd.Index(self.sample.kept) if self.index is None else self.index[self.sample.kept]

    @cached_property
    def reduction(self) -> reduce.Reduction:
        is_absorbed = self.response.groups and not self.response.random
        reduction = self.known_reduction or (
            self.grouping.absorbed()
            if is_absorbed
            else reduce.standardise(self.triangulate(), self.intercept)
        )
        if self.family.logarithmic:
            if is_absorbed and not reduction.r[:, -1].any():
                raise InputError(
                    f"the absorbed factors fit {self.response.name!r} exactly: nothing to fit"
                )
            if not reduction.r[:, -1].any():
                raise self.response.constant(self.n, at_zero=not self.intercept, shifted=True)
            if not RESPONSE_RANGE[0] < reduction.scales[-1] < RESPONSE_RANGE[1]:
                name = repr(self.response.name)
                raise InputError(f"the response {name} is too large or small to square; rescale it")
        return reduction

    @cached_property
    def grouping(self) -> Grouping:
        if self.known_grouping:
            return self.known_grouping
        sample = self.sample
        assert sample.groups is not None
        table = np.column_stack([self.x, sample.shifted_y])
        return Grouping.of(table, sample.groups, sample.mass, self.intercept)

    @cached_property
    def sums(self) -> Any:
        """The fingerprint, if there is one."""
        return fingerprint(self.sample) if self.in_memory else self.known_sums

    @property
    def moments(self) -> Floats | None:
        """The candidates' unweighted means and standard deviations, unless they are many."""
        if not self.in_memory or len(self.encoding.names) > MOST_DESCRIBED:
            return self.known_moments
        return moments_of(self.sample.columns(slice(None)))

    def require_rows(self, need: str) -> Sample:
        if self.rows is None:
            raise InputError(
                f"{need} needs the rows, which saved results, estimators and searches of Dask data "
                "or of a file in blocks do not keep; give them with load(file, data=), "
                "with_data(data) or --data FILE, or pass a frame such as X.compute()"
            )
        return self.rows

    def differs_from(self, sums: Any) -> str:
        """What differs from the data that has this fingerprint, if anything."""
        if callable(sums):
            return sums(self)
        beside = self.rows.beside if self.rows else ("the response", "the weights", "the offset")
        return difference(sums, self.sums, self.encoding.names, list(beside))

    def snapshot(self, columns: Ints, most_cells: float = MOST_KEPT_CELLS) -> "Design":
        """For a result whose models have these columns: with no memory of the caller's."""
        if self.rows is None or not self.rows.borrowed:
            return replace(self, reserved={}) if self.reserved else self
        rows, sums = self.rows, fingerprint(self.rows, sizes=False)
        if rows.n * len(columns) > most_cells:
            return replace(self, rows=None, known_n=rows.n, known_sums=sums, reserved={})
        held = None if len(columns) == rows.matrix.shape[1] else columns
        rows = replace(rows, matrix=rows.matrix[:, columns], borrowed=False, held=held)
        return replace(self, rows=rows, known_sums=sums, reserved={})

    def with_reduction(self) -> "Design":
        """So that fits and results use its R."""
        if self.known_reduction:
            return self
        grouping = self.grouping if self.response.groups else None
        return replace(self, known_reduction=self.reduction, known_grouping=grouping)

    def without_rows(self) -> "Design":
        """Fit to be stored or passed around."""
        return replace(
            self, rows=None, index=None, known_grouping=None, known_n=self.n, known_sums=self.sums
        )

    def take(self, rows: Ints) -> "Design":
        """The same problem on these rows, which may repeat."""
        return replace(
            self,
            rows=self.sample.take(rows),
            is_whole=False,
            known_reduction=None,
            known_grouping=None,
        )

    def in_whole_groups(self) -> "Design":
        """For samples that must be independent: a random intercept's groups are then clusters."""
        rows = self.sample
        if not self.response.random or rows.groups is None or rows.clusters is not None:
            return self
        return replace(self, rows=replace(rows, clusters=rows.groups[:, 0]))

    def reduced(self, reduction: reduce.Reduction) -> "Design":
        """The same problem on the rows of this reduction."""
        known = {"known_n": reduction.n, "known_reduction": reduction}
        return replace(self, rows=None, is_whole=False, **known)  # type: ignore[arg-type]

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
        kept = self.sample.kept
        codes = pd.factorize(pd.Series(labels).iloc[kept], sort=True)[0]
        if codes.min() < 0:
            raise InputError(f"{option} has no label for row {kept[codes.argmin()] + 1}")
        return codes

    def correlations(self, columns: Ints) -> Floats | None:
        """Of these predictors, by the rows' weights; None if that needs rows that are not here."""
        known = self.known_reduction
        if known and (self.has_intercept or known.lengths is not None):
            r = known.r[:, columns]
            return r.T @ r
        if self.rows is None:
            return None
        x, mass = self.rows.columns(columns), self.rows.mass
        r = reduce.reduce(x, mass, mass, True).r[:, :-1]
        return r.T @ r + np.diag(~r.any(axis=0))  # a constant column correlates with no other

    def triangulate(self) -> reduce.Triangle:
        """R of the rows, or of the differences among them that the family can see."""
        sample = self.sample
        weights = sample.mass if sample.is_weighted else None
        y = (sample.shifted_y if self.family.logarithmic else sample.y).reshape(sample.n, -1)[:, 0]
        if (comparable := self.family.comparable(sample)) is None:
            return reduce.triangulate(sample.matrix, y, weights, self.intercept)
        rows, sets = comparable
        x = sample.columns(slice(None), rows)
        if sets.any():
            raw, x = np.linalg.norm(x, axis=0), project(sets[:, None], np.ones(len(x)), x).residuals
            x[:, np.linalg.norm(x, axis=0) <= RAW_ROUNDING * raw] = 0
        return reduce.triangulate(x, y[rows], None if weights is None else weights[rows], True)

    def _narrowed(self, columns: Ints, encoding: Encoding, rules: Rules) -> "Design":
        rows = self.rows and replace(
            self.rows, matrix=self.rows.columns(columns), borrowed=False, held=None
        )
        reduction = self.known_reduction and self.known_reduction.only(columns)
        grouping = self.known_grouping and self.known_grouping.only(columns)
        return replace(
            self,
            rows=rows,
            known_reduction=reduction,
            known_grouping=grouping,
            encoding=encoding,
            rules=rules,
        )
