"""A search's models as a table, and their order by any criterion."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.errors import InputError
from parsubset.report.text import ranges
from parsubset.results.model import Model
from parsubset.results.request import Request
from parsubset.results.sequence import ModelSequence
from parsubset.results.source import Source
from parsubset.results.training import Linear
from parsubset.search.criteria import Criteria, Criterion, column_of, default_criterion, label_of
from parsubset.search.incumbents import ABSENT, sizes_of
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Estimate

# Two computations of one model's score agree far better than this.
SAME_SCORE = 1e-9
# Text labels are made once for each layout, since they go through Arrow's allocator, which now
# and then takes longer than a whole small search.
_LABELS: dict[tuple[str, ...], pd.Index] = {}


@dataclass(frozen=True, eq=False, repr=False)
class SubsetTable(ModelSequence):
    """The numbers of a `Result`, which its descriptions and plots are made from."""

    source: Source
    found: RankedModels
    stats: Stats
    optimum_proven: Bools | None = None  # of stepwise rows: is `lower_bound` the optimum itself?

    @property
    def request(self) -> Request:
        return self.source.request

    @property
    def criteria(self) -> Criteria:
        return self.source.criteria

    @property
    def criterion(self) -> Criterion | None:
        """The criterion that was searched by, if any."""
        return self.request.criterion

    @property
    def direction(self) -> str | None:
        """A stepwise search's direction; None for the exact search."""
        return self.request.direction

    @property
    def ridge(self) -> float:
        """The penalty λ."""
        return self.request.ridge

    @cached_property
    def sizes(self) -> Ints:
        """Each row's number of predictors."""
        return sizes_of(self.found.models)

    @property
    def complexity(self) -> np.ndarray:
        """The size; and of two models of one size, the more shrunken is the simpler."""
        return self.sizes + 0.5 / (1 + self.ridge)

    @property
    def shortfall(self) -> str:
        return "" if self.stats.finished else "stopped early with sizes unproven"

    @cached_property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        if self.source.reduction is None:
            return {}
        spare = set(self.training.encoding.spare)
        return {
            self.names[column]: tuple(self.names[j] for j in sources)
            for column, sources in self.source.reduction.span.dependencies.items()
            if column not in spare
        }

    @property
    def may_lack_terms(self) -> bool:
        """Whether parsubset 0.1 made the table, and so left out terms with a dependent column."""
        from_format_1 = self.source.rules is None
        return from_format_1 and self.source.constraints.links_columns and bool(self.dependencies)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, by size and then rank, or by the criterion that was searched by."""
        arrays = self.arrays()
        table = pd.DataFrame(dict(enumerate(arrays.values())), copy=False)
        if (layout := tuple(arrays)) not in _LABELS:
            _LABELS[layout] = pd.Index(layout)
        table.columns = _LABELS[layout].view()
        return table

    def arrays(self) -> dict[str, np.ndarray]:
        """The table's columns as new arrays, untouched by any edit of `table`."""
        found = self.found
        df, loss = self.df_and_loss
        columns = {
            "size": self.sizes.copy(),
            "rank": found.rank.copy(),
            "predictors": self._predictors.copy(),
            **self.criteria.figures(self.sizes, df, loss),
            "proven": found.proven.copy(),
            "lower_bound": self.criteria.reported(found.lower_bound),
        }
        if self.optimum_proven is not None:
            columns["above_optimum"] = self.gaps
            columns["optimum_proven"] = self.optimum_proven.copy()
        columns["terms"] = self.terms.copy()
        if self.ridge:
            columns["objective"] = self.criteria.reported(found.objective)
            columns["df"] = df.copy()
        if self.criterion is not None and column_of(self.criterion) not in columns:
            columns[column_of(self.criterion)] = self.values(self.criterion)
        return columns

    @property
    def gaps(self) -> Floats:
        """How far each row's objective is above its lower bound, as a fraction of the bound."""
        objective = self.criteria.reported(self.found.objective)
        bound = self.criteria.reported(self.found.lower_bound)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(objective > bound, (objective - bound) / abs(bound), 0.0)

    @cached_property
    def terms(self) -> np.ndarray:
        """Each row's terms, as a tuple of names."""
        names = self.source.term_names
        if names is self.names and not self.source.constraints.linked.any():
            return self._predictors
        rows = range(len(self.sizes))
        held = (tuple(names[term] for term in self.term_numbers(row)) for row in rows)
        return np.fromiter(held, object, len(rows))

    def term_numbers(self, row: int) -> list[int]:
        return sorted(self.source.constraints.terms_of(self.columns_at(row)))

    def columns_at(self, row: int) -> Ints:
        return self.found.models[row, : self.sizes[row]].astype(np.int64)

    def columns_in(self, rows: Ints) -> Ints:
        """Those that any of these rows has, in order."""
        models = self.found.models[rows]
        return np.unique(models[models != ABSENT]).astype(np.int64)

    def estimates(self, rows: Any = None) -> list[Estimate]:
        rows = range(len(self.sizes)) if rows is None else rows
        return self.source.estimates([self.columns_at(row) for row in rows])

    def model(self, size: int, rank: int = 1) -> Model:
        """The model with this many predictors and this rank among them.

        Returns
        -------
        Model

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9], top=2).model(1, rank=2).terms
        ('x1',)
        """
        if not all(isinstance(value, int | float | np.number) for value in (size, rank)):
            raise InputError(f"size and rank must each be a number, not {size!r} and {rank!r}")
        of_size = self.sizes == size
        if not of_size.any():
            sizes = ranges(self.sizes)
            raise InputError(f"no model has size {size!r}; the table's sizes are: {sizes}")
        rows = np.flatnonzero(of_size & (self.found.rank == rank))
        if not len(rows):
            last = self.found.rank[of_size].max()
            raise InputError(f"no model of size {size} has rank {rank!r}; the last is rank {last}")
        return self.model_at(rows[0])

    def model_at(self, row: int) -> Model:
        """The model in this row of the table, counted from 0."""
        row = self._check_row(row)
        columns = self.columns_at(row)
        left_out = self.source.constraints.columns_of(self.term_numbers(row))
        left_out[columns] = False
        return Model(
            training=self.training,
            criteria=self.criteria,
            estimate=self.estimates([row])[0],
            columns=columns,
            terms=self.terms[row],
            left_out=np.flatnonzero(left_out),
            reduction=self.source.reduction,
            ridge=self.ridge,
            proven=bool(self.found.proven[row]),
        )

    def linear(self, rows: Any = None) -> Linear:
        rows = np.arange(len(self.sizes)) if rows is None else rows
        used = self.columns_in(rows)
        centre = np.zeros(len(used))
        levels = np.zeros((len(rows), 1))
        slopes = np.zeros((len(rows), len(used), 1))
        for place, (row, estimate) in enumerate(zip(rows, self.estimates(rows), strict=True)):
            own = np.searchsorted(used, self.columns_at(row))
            centre[own] = estimate.centre
            levels[place] = estimate.level
            slopes[place, own, 0] = estimate.slopes
        return Linear(used, centre, levels, slopes)

    def counterparts(self, whole: "SubsetTable") -> Ints:
        sizes = self._sizes_in(whole)
        rows = np.full(len(whole.sizes), -1)
        for place, size in enumerate(whole.sizes):
            fitting = np.flatnonzero(sizes == size)
            if not len(fitting) and (sizes != self.sizes).any():
                fitting = np.flatnonzero((sizes >= 0) & (sizes < size))
            if len(fitting):
                rows[place] = fitting[self.found.objective[fitting].argmin()]
        return rows

    def usual_criterion(self) -> Criterion:
        """The one that was searched by; or else BIC, or EBIC among many candidates."""
        if self.criterion is not None:
            return self.criterion
        return default_criterion(self.training.encoding.candidates, self.n)

    def answerable(self, criterion: Criterion | None) -> Criterion:
        """The criterion to compare rows by, refusing one whose best the table may lack."""
        if criterion is None:
            return self.usual_criterion()
        self.criteria.check(criterion)
        if self.criterion not in (None, criterion):
            raise InputError(
                f"this search kept only the best models by {self.criterion}, so the best by "
                f"{criterion} may be missing; search by {criterion}, or with no criterion"
            )
        return criterion

    def values(self, criterion: Criterion) -> Floats:
        """Each row's criterion, as it is reported."""
        return self.criteria.values(criterion, self.sizes, *self.df_and_loss)

    def scores(self, criterion: Criterion) -> Floats:
        """Numbers that order the rows by the criterion: smallest first, infinite if undefined."""
        if not len(self.sizes):
            raise InputError("the table has no models")
        scores = self.criteria.scores(criterion, self.sizes, *self.df_and_loss)
        if np.isinf(scores).all():
            raise InputError(
                f"{label_of(criterion)} is undefined for every model in the table, since "
                f"{self.n} rows leave too few residual degrees of freedom; search smaller sizes"
            )
        return scores

    def leaders(self, criterion: Criterion) -> Ints:
        """The rows for which the criterion is defined, best first."""
        scores = self.scores(criterion)
        if self.ridge and self.criterion is None:  # the objective alone ranks within a size
            scores = np.where(self.found.rank == 1, scores, np.inf)
        return np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]

    def proven_by(self, criterion: Criterion) -> Bools:
        """Whether each row has its place by the criterion among all models, listed or not.

        Under a ridge penalty, the place is among the best models of each size only.
        """
        found = self.found
        if self.may_lack_terms:
            return np.zeros(len(found.proven), bool)
        if self.criterion is not None:
            return found.proven & (criterion == self.criterion)
        if self.direction or not self.stats.finished:
            return np.zeros(len(found.proven), bool)
        if self.ridge:
            return found.proven & found.proven[found.rank == 1].all()
        # A model that is not listed is no better than the last of its size, or an unproven row.
        limits = self.criteria.scores(criterion, self.sizes, self.sizes, found.lower_bound)
        horizon = limits[self._may_hide_others() | ~found.proven].min(initial=np.inf)
        return found.proven & (self.scores(criterion) <= horizon + SAME_SCORE * abs(horizon))

    @cached_property
    def df_and_loss(self) -> tuple[np.ndarray, Floats]:
        """Each row's number of slopes, effective under a penalty; and its loss without that."""
        if not self.ridge:
            return self.sizes, self.found.objective
        return df_and_loss_of(self.estimates())

    def _may_hide_others(self) -> Bools:
        """The rows that are the last of a size which may have more models than `top`."""
        top = self.request.top
        has_more = self.criteria.log_counts(self.sizes) > np.log(top + 0.5)
        if self.source.constraints.links_columns:  # then the counts are not exact
            has_more |= self.sizes > self.criteria.forced
        return (self.found.rank == top) & has_more

    def _sizes_in(self, whole: "SubsetTable") -> Ints:
        """The sizes that these rows' terms have on all the data, or −1 where that is too large.

        A fold that lacks a rare level has fewer columns for the same terms.
        """
        if not len(self.sizes) or not self.source.constraints.linked.any():
            return self.sizes
        found = whole.source.problem.evaluator(whole.request.max_size).evaluate(self.found.models)
        return np.where(found.objective < np.inf, sizes_of(found.models), -1)

    @cached_property
    def _predictors(self) -> np.ndarray:
        """Each row's names, as slices of one flat tuple, which is far quicker than row by row."""
        held = self.found.models[self.found.models != ABSENT]
        if len(held) > len(self.names):
            flat = tuple(np.array(self.names, object)[held].tolist())
        else:
            flat = tuple(map(self.names.__getitem__, held.tolist()))
        ends = self.sizes.cumsum().tolist()
        parts = map(flat.__getitem__, map(slice, [0, *ends], ends))
        return np.fromiter(parts, object, len(ends))


def df_and_loss_of(estimates: list[Estimate]) -> tuple[Floats, Floats]:
    return np.array([fit.df for fit in estimates]), np.array([fit.loss for fit in estimates])
