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
    def complexity(self) -> Floats:
        return self.sizes + 0.5 / (1 + self.ridge)

    @property
    def shortfall(self) -> str:
        return "" if self.stats.finished else "stopped early with sizes unproven"

    @cached_property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        reduction, names = self.source.reduction, self.names
        found = {} if reduction is None else reduction.span.dependencies
        spare = set(self.training.encoding.spare)
        return {
            names[j]: tuple(names[i] for i in sources)
            for j, sources in found.items()
            if j not in spare
        }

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
        found, criteria = self.found, self.criteria
        columns = {
            "size": self.sizes.copy(),
            "rank": found.rank.copy(),
            "predictors": self._predictors.copy(),
            **criteria.figures(self.sizes, *self.df_and_loss),
            "proven": found.proven.copy(),
            "lower_bound": criteria.reported(found.lower_bound),
        }
        if self.optimum_proven is not None:
            columns |= {"above_optimum": self.gaps, "optimum_proven": self.optimum_proven.copy()}
        columns["terms"] = self.terms.copy()
        if self.ridge:
            columns |= {
                "objective": criteria.reported(found.objective),
                "df": self.df_and_loss[0].copy(),
            }
        if self.criterion is not None and column_of(self.criterion) not in columns:
            columns[column_of(self.criterion)] = self.values(self.criterion)
        return columns

    @property
    def gaps(self) -> Floats:
        """How far each row's objective is above its lower bound, as a fraction of the bound."""
        objective, bound = map(
            self.criteria.reported, (self.found.objective, self.found.lower_bound)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(objective > bound, (objective - bound) / abs(bound), 0.0)

    @cached_property
    def terms(self) -> np.ndarray:
        """Each row's terms, as a tuple of names."""
        names = self.source.term_names
        if names is self.names and not self.source.constraints.linked.any():
            return self._predictors
        held = (
            tuple(names[term] for term in self.term_numbers(row)) for row in range(len(self.sizes))
        )
        return np.fromiter(held, object, len(self.sizes))

    def term_numbers(self, row: int) -> list[int]:
        return sorted(self.source.constraints.terms_of(self.columns_at(row)))

    def columns_at(self, row: int) -> Ints:
        return self.found.models[row, : self.sizes[row]].astype(np.int64)

    def estimates(self, rows: Any = None) -> list[Estimate]:
        rows = range(len(self.sizes)) if rows is None else rows
        return self.source.estimates([self.columns_at(row) for row in rows])

    def model(self, size: int, rank: int = 1) -> Model:
        """The model with this many predictors and this rank among them."""
        if not all(isinstance(value, int | float | np.number) for value in (size, rank)):
            raise InputError(f"size and rank must each be a number, not {size!r} and {rank!r}")
        ranks = np.where(self.sizes == size, self.found.rank, 0)
        if not ranks.any():
            raise InputError(
                f"no model has size {size!r}; the table's sizes are: {ranges(self.sizes)}"
            )
        rows = np.flatnonzero((ranks == rank) & (ranks > 0))
        if not len(rows):
            raise InputError(
                f"no model of size {size} has rank {rank!r}; the last is rank {ranks.max()}"
            )
        return self.model_at(rows[0])

    def model_at(self, row: int) -> Model:
        """The model in this row of the table, counted from 0."""
        row, source = self._check_row(row), self.source
        columns, terms = self.columns_at(row), self.term_numbers(row)
        held = source.constraints.columns_of(terms)
        held[columns] = False
        return Model(
            self.training,
            self.criteria,
            *self.estimates([row]),
            columns,
            tuple(source.term_names[term] for term in terms),
            np.flatnonzero(held),
            source.reduction,
            self.ridge,
            bool(self.found.proven[row]),
        )

    def linear(self, rows: Any = None) -> Linear:
        rows = np.arange(len(self.sizes)) if rows is None else rows
        models = self.found.models[rows]
        used = np.unique(models[models != ABSENT]).astype(np.int64)
        centre, slopes = np.zeros(len(used)), np.zeros((len(rows), len(used), 1))
        estimates = self.estimates(rows)
        for place, (row, estimate) in enumerate(zip(rows, estimates, strict=True)):
            own = np.searchsorted(used, self.columns_at(row))
            centre[own], slopes[place, own, 0] = estimate.centre, estimate.slopes
        return Linear(used, centre, np.array([[estimate.level] for estimate in estimates]), slopes)

    def counterparts(self, whole: "SubsetTable") -> Ints:
        """A fold that lacks a rare level has fewer columns for the same terms."""
        sizes, rows = self.sizes, np.full(len(whole.sizes), -1)
        if self.source.constraints.linked.any() and len(sizes):
            # The sizes that these sets of terms have on all the rows.
            found = (
                whole.source.problem().evaluator(whole.request.max_size).evaluate(self.found.models)
            )
            sizes = np.where(found.objective < np.inf, sizes_of(found.models), -1)
        for place, size in enumerate(whole.sizes):
            if len(same := np.flatnonzero(sizes == size)):
                rows[place] = same[self.found.objective[same].argmin()]
            elif (sizes != self.sizes).any() and len(
                smaller := np.flatnonzero((sizes >= 0) & (sizes < size))
            ):
                rows[place] = smaller[self.found.objective[smaller].argmin()]
        return rows

    def usual_criterion(self) -> Criterion:
        """The one that was searched by; or else BIC, or EBIC among many candidates."""
        return (
            default_criterion(self.training.encoding.candidates, self.n)
            if self.criterion is None
            else self.criterion
        )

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
        """Whether each row has its place by the criterion among all models, listed or not."""
        found, sizes = self.found, self.sizes
        if self.criterion is not None or self.direction or not self.stats.finished:
            return found.proven & (self.criterion is not None)
        scores = self.scores(criterion)
        if self.ridge:
            return found.proven & found.proven[found.rank == 1].all()
        # A model that is not listed is no better than the last of a full heap.
        more = self.criteria.log_counts(sizes) > np.log(self.request.top + 0.5)
        last = (found.rank == self.request.top) & (
            more | self.source.constraints.links_columns & (sizes > self.criteria.forced)
        )
        rivals = self.criteria.scores(criterion, sizes, sizes, found.lower_bound)[
            last | ~found.proven
        ]
        horizon = rivals.min(initial=np.inf)
        return found.proven & (scores <= horizon + SAME_SCORE * abs(horizon))

    @cached_property
    def df_and_loss(self) -> tuple[Any, Floats]:
        if not self.ridge:
            return self.sizes, self.found.objective
        estimates = self.estimates()
        return np.array([e.df for e in estimates]), np.array([e.loss for e in estimates])

    @cached_property
    def _predictors(self) -> np.ndarray:
        models, names = self.found.models, self.names
        held = models[models != ABSENT]
        if len(held) > len(names):
            flat = tuple(np.array(names, object)[held].tolist())
        else:
            flat = tuple(map(names.__getitem__, held.tolist()))
        ends = self.sizes.cumsum().tolist()
        return np.fromiter(map(flat.__getitem__, map(slice, [0, *ends], ends)), object, len(ends))
