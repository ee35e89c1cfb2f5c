"""The models that a search kept, and everything that users ask of them."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.errors import InputError
from parsubset.report import text
from parsubset.results import averaging, criteria, display
from parsubset.results.model import Model
from parsubset.results.training import Training
from parsubset.search.standings import Standings, Stats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from parsubset.data.design import Design

DIRECTIONS = ("forward", "backward", "both")
# In the order of `Result.arrays`. Text labels are made once, since they go through Arrow's
# allocator, which now and then takes longer than a whole small search.
_LABELS = pd.Index(
    [
        *("size", "rank", "predictors", "rss", "r2", "adj_r2", "cp", "aic", "aicc", "bic"),
        *("proven", "lower_bound", "above_optimum", "optimum_proven"),
    ]
)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The models that `best_subsets` or `stepwise` found.

    Attributes
    ----------
    stats : Stats
        The search's `nodes`, `tasks` and `seconds`, and whether it `finished`.
    criterion : str or None
        The criterion that was searched by, if any.
    direction : str or None
        A stepwise search's direction; None for the exact search.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> result = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9])
    >>> result.table["predictors"].tolist()
    [(), ('x0',), ('x0', 'x1')]
    >>> result.best("bic").predictors
    ('x0',)
    """

    training: Training
    standings: Standings
    stats: Stats
    criterion: str | None = None
    direction: str | None = None
    optimum_proven: Bools | None = None  # of stepwise rows: is `lower_bound` the optimum itself?

    @classmethod
    def of(
        cls, design: "Design", standings: Standings, stats: Stats, criterion: str | None = None
    ) -> "Result":
        """Report a search of `design`. Nothing is computed until it is asked for."""
        return cls(Training.of(design), standings, stats, criterion)

    @cached_property
    def sizes(self) -> Ints:
        """Each row's number of predictors."""
        return self.standings.members.sum(axis=1)

    @property
    def names(self) -> tuple[str, ...]:
        """The candidate columns."""
        return self.training.encoding.names

    @property
    def n(self) -> int:
        """The number of rows that every model was fitted on."""
        return self.training.reduction.n

    @property
    def dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self.training.dropped

    @property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        return self.training.dependencies

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, by size and then rank, or by the criterion that was searched by."""
        arrays = self.arrays()
        table = pd.DataFrame(dict(enumerate(arrays.values())), copy=False)
        table.columns = _LABELS[: len(arrays)]
        return table

    def arrays(self) -> dict[str, np.ndarray]:
        """The table's columns as new arrays, untouched by any edit of `table`."""
        reduction, found = self.training.reduction, self.standings
        variance = criteria.full_variance(reduction)
        figures = criteria.figures(self.sizes, found.rss, reduction, variance)
        bound = criteria.settled(found.lower_bound, reduction) * reduction.scales[-1] ** 2
        columns = {
            "size": self.sizes.copy(),
            "rank": found.rank.copy(),
            "predictors": self._predictors(),
            **figures,
            "proven": found.proven.copy(),
            "lower_bound": bound,
        }
        if self.optimum_proven is not None:
            columns["above_optimum"] = self.gaps
            columns["optimum_proven"] = self.optimum_proven.copy()
        return columns

    @property
    def gaps(self) -> Floats:
        """How far each row's RSS is above its lower bound, as a fraction of the bound."""
        reduction = self.training.reduction
        rss = criteria.settled(self.standings.rss, reduction)
        bound = criteria.settled(self.standings.lower_bound, reduction)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(rss > bound, rss / bound - 1, 0.0)

    def model(self, size: int, rank: int = 1) -> Model:
        """The model with this many predictors and this rank among them."""
        if not (isinstance(size, Real) and isinstance(rank, Real)):
            raise InputError(f"size and rank must each be a number, not {size!r} and {rank!r}")
        ranks = np.where(self.sizes == size, self.standings.rank, 0)
        if not ranks.any():
            held = text.ranges(np.unique(self.sizes))
            raise InputError(f"no model has size {size!r}; the table's sizes are: {held}")
        rows = np.flatnonzero((ranks == rank) & (ranks > 0))
        if not len(rows):
            raise InputError(
                f"no model of size {size} has rank {rank!r}; the last is rank {ranks.max()}"
            )
        return self.model_at(rows[0])

    def model_at(self, row: int) -> Model:
        """The model in this row of the table, counted from 0."""
        columns = np.flatnonzero(self.standings.members[row])
        return Model(self.training, columns, bool(self.standings.proven[row]))

    def best(self, criterion: str | None = None) -> Model:
        """The best model by "aic", "aicc", "bic", "cp" or "adj_r2".

        The default is the criterion that was searched by, or else BIC. A saturated model is never
        chosen, and of several exact fits the smallest is. If the search stopped before it could
        prove the choice, there is a warning, and the model's `proven` is False.
        """
        criterion = self._chosen_criterion(criterion)
        scores = self.scores(criterion)
        row = int(scores.argmin())
        rivals = row if self.criterion else (self.standings.rank == 1) & np.isfinite(scores)
        proven = self.stats.finished and bool(self.standings.proven[rivals].all())
        if not proven and self.direction is None:
            warnings.warn(
                f"the search stopped early, so this is the best model by {criterion} that it "
                "found, and a better one may exist",
                stacklevel=2,
            )
        return Model(self.training, self.model_at(row).columns, proven)

    def _chosen_criterion(self, criterion: str | None) -> str:
        """The criterion to compare rows by, refusing one whose best the table may lack."""
        if criterion is None:
            return self.criterion or "bic"
        criteria.check_name(criterion)
        if self.criterion not in (None, criterion):
            raise InputError(
                f"this search kept only the best models by {self.criterion}, so the best by "
                f"{criterion} may be missing; search by {criterion}, or with no criterion"
            )
        return criterion

    def scores(self, criterion: str) -> Floats:
        """Numbers that order the rows by the criterion: smallest first, infinite if undefined."""
        if not len(self.sizes):
            raise InputError("the table has no models")
        return criteria.scores(criterion, self.sizes, self.standings.rss, self.training.reduction)

    def leaders(self, criterion: str) -> Ints:
        """The rows for which the criterion is defined, best first."""
        scores = self.scores(criterion)
        return np.argsort(scores, kind="stable")[: np.isfinite(scores).sum()]

    def importance(self, criterion: str | None = None, top: int | None = None) -> pd.DataFrame:
        """Which columns matter, among the table's models or its `top` best by the criterion.

        `frequency` is the share of those models that hold the column. `weight` is their summed
        weight, where a model weighs exp(−Δ/2) and Δ is its criterion above the best.
        """
        return averaging.importance(self, criterion, top)

    def predict_average(
        self, new: Any, criterion: str | None = None, top: int | None = None
    ) -> Floats:
        """The models' predictions, averaged with the weights of `importance`."""
        return averaging.predict(self, new, criterion, top)

    def plot(
        self, kind: str = "criterion", criterion: str | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw "criterion" by size, "cp" against p, the "inclusion" map or "importance"."""
        from parsubset.results.plots import draw

        return draw(self, kind, criterion, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result as JSON, without the data's rows. `parsubset.load` reads it."""
        from parsubset.results.storage import save

        save(self, path)

    def __repr__(self) -> str:
        return display.result_text(self)

    def _repr_html_(self) -> str:
        return display.result_html(self)

    def _predictors(self) -> np.ndarray:
        members = self.standings.members
        names = np.broadcast_to(np.array(self.names, dtype=object), members.shape)
        flat = tuple(names[members].tolist())
        ends = self.sizes.cumsum().tolist()
        return np.fromiter(map(flat.__getitem__, map(slice, [0, *ends], ends)), object, len(ends))
