"""A search's models as a table, and their order by any criterion."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.rank import basis
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.families.survival import Baseline
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.fits import fit
from parsubset.options.kinds import spelled
from parsubset.results.model import Model
from parsubset.results.request import Request
from parsubset.results.sequence import Tuning
from parsubset.results.stored import Content, as_arrays
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria, Criterion, column_of, default_criterion, label_of
from parsubset.search.incumbents import ABSENT, sizes_of
from parsubset.search.ranked import RankedModels, Stats

# Two computations of one model's score agree far better than this.
SAME_SCORE = 1e-9
# A file has the baseline hazard of each size's best model, and of others up to so many steps.
MOST_STORED_STEPS = 1_000_000
# Text labels are made once for each layout, since they go through Arrow's allocator, which now
# and then takes longer than a whole small search.
_LABELS: dict[tuple[str, ...], pd.Index] = {}


class Cost(NamedTuple):
    """The best model without the rules on a fit."""

    terms: tuple[str, ...]
    criterion: Criterion
    ahead: float  # of the table's best, by that
    broken: tuple[str, ...]  # the keywords of the rules that it breaks
    proven: bool


@dataclass(frozen=True, eq=False, repr=False)
class SubsetTable:
    """The numbers behind a `Result`. Its design owns whatever it has of the data."""

    design: Design
    request: Request
    constraints: Constraints
    criteria: Criteria
    found: RankedModels
    stats: Stats
    optimum_proven: Bools | None = None  # of stepwise rows: is `lower_bound` the optimum itself?
    tuning: Tuning | None = None
    fits: dict[tuple[int, ...], Estimate] = field(default_factory=dict)  # by columns, once made
    knows_rules: bool = True  # False if the file that it came from lacked the constraints
    doubt: str = ""  # why the release that searched cannot be trusted with this table
    cost: Cost | None = None  # once it has been found
    baselines: dict[tuple[int, ...], Baseline] = field(default_factory=dict)  # from a file

    @property
    def criterion(self) -> Criterion | None:
        """The criterion that was searched by, if any."""
        return self.request.criterion

    @property
    def ridge(self) -> float:
        """The penalty λ."""
        return self.request.ridge

    @cached_property
    def sizes(self) -> Ints:
        """Each row's number of predictors."""
        return sizes_of(self.found.models)

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.encoding.names

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        return self.design.encoding.term_names(self.constraints.term_of, self.design.rules.labels)

    @property
    def fits_any_model(self) -> bool:
        design = self.design
        return design.in_memory or (design.fits_from_reduction and not design.rules_need_rows)

    def weighs_all(self, top: int | None, averages: bool) -> bool:
        """Whether weights are over all allowed models, and not only the table's."""
        return (
            top is None and self.knows_rules and not (averages and self.request.within is not None)
        )

    @cached_property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        if self.design.known_reduction is None:
            return {}
        spare = set(self.design.encoding.spare)
        return {
            self.names[column]: tuple(self.names[j] for j in sources)
            for column, sources in self.design.known_reduction.span.dependencies.items()
            if column not in spare
        }

    def frame(self) -> pd.DataFrame:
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
        if self.design.family.is_profiled and len(self.sizes):
            fits = self.fits_of(found.models)
            columns |= {
                name: np.array([fit.parameters[name] for fit in fits])
                for name in fits[0].parameters
            }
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
        names = self.term_names
        if names is self.names and not self.constraints.linked.any():
            return self._predictors
        rows = range(len(self.sizes))
        held = (tuple(names[term] for term in self.term_numbers(row)) for row in rows)
        return np.fromiter(held, object, len(rows))

    def term_numbers(self, row: int) -> list[int]:
        return sorted(self.constraints.terms_of(self.columns_at(row)))

    def columns_at(self, row: int) -> Ints:
        return self.found.models[row, : self.sizes[row]].astype(np.int64)

    def fits_of(self, models: Ints) -> list[Estimate]:
        """Those that are not known yet are fitted together, which is quicker."""
        keys = [tuple(model[model != ABSENT].tolist()) for model in models]
        if new := [key for key in dict.fromkeys(keys) if key not in self.fits]:
            columns = [np.array(key, np.int64) for key in new]
            self.fits.update(zip(new, fit(self.design, columns, self.ridge), strict=True))
        return [self.fits[key] for key in keys]

    def model_at(self, row: int) -> Model:
        left_out = self.constraints.columns_of(self.term_numbers(row))
        left_out[self.columns_at(row)] = False
        (estimate,) = self.fits_of(self.found.models[row : row + 1])
        return Model(
            self.design,
            self.criteria,
            estimate,
            np.flatnonzero(left_out),
            self.constraints,
            self.baselines.get(tuple(estimate.columns.tolist())),
            terms=self.terms[row],
            ridge=self.ridge,
            proven=bool(self.found.proven[row]),
        )

    def content(self) -> Content:
        columns = [self.columns_at(row) for row in range(len(self.sizes))]
        models = self.found._asdict() | {"columns": columns, "optimum_proven": self.optimum_proven}
        del models["models"]
        reduction, estimates = self.design.known_reduction, None
        if not (self.design.fits_from_reduction and self.design.intercept):
            estimates = [as_arrays(one._asdict()) for one in self.fits_of(self.found.models)]
        return {
            "request": self.request._asdict(),
            "rules": self.design.rules._asdict(),
            "knows_rules": self.knows_rules,
            "doubt": self.doubt,
            "cost": self.cost,
            "reduction": reduction
            and {f.name: getattr(reduction, f.name) for f in fields(reduction)},
            "criteria": as_arrays(
                {f.name: getattr(self.criteria, f.name) for f in fields(Criteria)[1:]}
            ),
            "estimates": estimates,
            "baselines": self._stored_baselines(),
            "models": models,
            "stats": self.stats._asdict(),
        }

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
        """The one that was searched by; or else BIC, or EBICc among many candidates."""
        if self.criterion is not None:
            return self.criterion
        return default_criterion(self.design.encoding.candidates, self.criteria.evidence)

    def weighing_criterion(self, criterion: Criterion | None) -> Criterion:
        """The one given, or the usual one if that gives weights."""
        if criterion is None and self.criterion == "adj_r2":
            return default_criterion(self.design.encoding.candidates, self.criteria.evidence)
        if (criterion := spelled(criterion)) == "adj_r2":
            raise InputError("adjusted R² gives models no weights; use aic, aicc, bic, ebic or cp")
        return self.usual_criterion() if criterion is None else criterion

    def answerable(self, criterion: Criterion | None) -> Criterion:
        """The criterion to compare rows by, refusing one whose best the table may lack."""
        if criterion is None:
            return self.usual_criterion()
        self.criteria.check(criterion := spelled(criterion))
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
            n = self.criteria.n
            counted = f"{n} events" if n < self.design.n else f"{self.design.n} rows"
            raise InputError(
                f"{label_of(criterion)} is undefined for every model in the table, since "
                f"{counted} leave too few residual degrees of freedom; lower the sizes"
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
        if self.doubt:
            return np.zeros(len(found.proven), bool)
        if self.criterion is not None:
            return found.proven & (criterion == self.criterion)
        if self.request.direction or not self.stats.finished:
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
        return df_and_loss_of(self.fits_of(self.found.models))

    def _stored_baselines(self) -> Content | None:
        """The models share the times."""
        if not (self.design.family.has_times and len(self.sizes)):
            return None
        scores = self.criteria.scores(self.usual_criterion(), self.sizes, *self.df_and_loss)
        shared: Content = {}
        logs: list[Floats | None] = [None] * len(scores)
        for count, row in enumerate(np.lexsort((scores, self.found.rank))):
            if (
                count * len(shared.get("times", ())) > MOST_STORED_STEPS
                and self.found.rank[row] > 1
            ):
                break
            with suppress(InputError):  # neither it nor the rows are here
                shared = self.model_at(row)._baseline._asdict()
                logs[row] = shared["log_hazards"]
        return shared | {"log_hazards": logs} if shared else None

    def _may_hide_others(self) -> Bools:
        """The rows that are the last of a size which may have more models than `top`."""
        top = self.request.top
        has_more = self.criteria.log_counts(self.sizes) > np.log(top + 0.5)
        if self.constraints.links_columns:  # then the counts are not exact
            has_more |= self.sizes > self.criteria.forced
        return (self.found.rank == top) & has_more

    def _sizes_in(self, whole: "SubsetTable") -> Ints:
        """The sizes that these rows' terms have on all the data, or −1 where that is too large.

        A fold that lacks a rare level has fewer columns for the same terms.
        """
        if not len(self.sizes) or not self.constraints.linked.any():
            return self.sizes
        reduction, sizes = whole.design.known_reduction, np.empty_like(self.sizes)
        for row in range(len(sizes)):
            held = np.flatnonzero(self.constraints.columns_of(self.term_numbers(row)))
            sizes[row] = len(held)
            if reduction and self.ridge:
                sizes[row] = reduction.span.varies[held].sum()
            elif reduction and len(reduction.span.basis) < len(self.names):
                sizes[row] = len(basis(reduction.r[:, [*held, -1]], reduction.tolerance[held]))
        return np.where(sizes <= whole.sizes.max(initial=0), sizes, -1)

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
