"""The models that a search kept, and everything that users ask of them."""

import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast, get_args

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.estimate import Linear
from parsubset.io.atomic import write_atomically
from parsubset.options.kinds import Choice, spelled
from parsubset.options.selection import Rule
from parsubset.options.shown import ModelPlot, Per, Plot
from parsubset.options.subsets import Criterion
from parsubset.report import description
from parsubset.report.headings import gaps_note
from parsubset.report.page import Page
from parsubset.report.text import ranges
from parsubset.results import averaging
from parsubset.results.model import Model
from parsubset.results.sequence import ModelSequence, Tuning
from parsubset.results.stored import Content
from parsubset.results.subset_table import Cost, SubsetTable
from parsubset.search.ranked import Stats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from parsubset.results.optimism import Validation

By = Criterion | float | None


class Searches(NamedTuple):
    """Answers that take a search of their own, which is not a result's job."""

    weights: Callable[[SubsetTable, Any], averaging.Weights]
    cost: Callable[..., Cost]
    refit: Callable[[Model, Any], Model]


@dataclass(frozen=True, eq=False, repr=False)
class Result(ModelSequence):
    """The models that `best_subsets` or `stepwise` found.

    A `criterion` is "aic", "aicc", "bic", "ebic", "ebicc", "cp", "adj_r2", or a penalty for each
    coefficient. By default it is the search's own; or else BIC, or EBICc when the candidates
    outnumber half the rows. With `ridge`, it only orders the best models of each size.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["terms"].tolist()
    [(), ('x0',), ('x0', 'x1')]
    """

    _subsets: SubsetTable
    _searches: Searches
    _weighed: dict[Any, averaging.Weights] = field(default_factory=dict)

    _kind = "search"

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a model, by size and then rank, or by the criterion that was searched by."""
        return self._subsets.frame()

    @property
    def sizes(self) -> Ints:
        """Each row's number of predictors."""
        return self._subsets.sizes

    @property
    def stats(self) -> Stats:
        """The search's `nodes`, `tasks` and `seconds`, and whether it `finished`."""
        return self._subsets.stats

    @property
    def criterion(self) -> str | float | None:
        """The criterion that was searched by, if any."""
        return self._subsets.criterion

    @property
    def direction(self) -> str | None:
        """A stepwise search's direction; None for the exact search."""
        return self._subsets.request.direction

    @property
    def ridge(self) -> float:
        """The penalty λ."""
        return self._subsets.ridge

    @property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        return self._subsets.dependencies

    def model(self, size: int, rank: int = 1) -> Model:
        """The model with this many predictors and this rank among them.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9], top=2).model(1, rank=2).terms
        ('x1',)
        """
        if not all(isinstance(value, int | float | np.number) for value in (size, rank)):
            raise InputError(f"size and rank must each be a number, not {size!r} and {rank!r}")
        of_size, ranks = self.sizes == size, self._subsets.found.rank
        if not of_size.any():
            sizes = ranges(self.sizes)
            raise InputError(f"no model has size {size!r}; the table's sizes are: {sizes}")
        if not len(rows := np.flatnonzero(of_size & (ranks == rank))):
            last = ranks[of_size].max()
            raise InputError(f"no model of size {size} has rank {rank!r}; the last is rank {last}")
        return self.model_at(rows[0])

    def model_at(self, row: int) -> Model:
        """The model in this row of the table, counted from 0."""
        return replace(self._subsets.model_at(self._check_row(row)), _refit=self._searches.refit)

    def best(self, criterion: By | Rule = None) -> Model:
        """The best model by a criterion, or after a cross-validation by that ("min" or "1se").

        A saturated model is never chosen, and of several exact fits the smallest is.

        Returns
        -------
        Model
            If the search could not prove the choice, there is a warning, and `proven` is False.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).best("bic").terms
        ('x0',)
        """
        model = self._best(criterion)
        if not model.proven and self.direction is None:
            warnings.warn(description.doubt(self._subsets), stacklevel=2)
        return model

    def cost_of_rules(self, time_limit: float | None = None, *, data: Any = None) -> Cost:
        """The best model without `signs`, `bounds` and the other rules, by the usual criterion.

        Its search gets two seconds, or the `time_limit`.

        Returns
        -------
        Named tuple
            Its `terms`, the `criterion`, how far it is `ahead` of the table's best, the rules that
            it has `broken`, and whether it is `proven`.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> result = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9], signs={"x0": -1})
        >>> result.cost_of_rules().terms, result.cost_of_rules().broken
        (('x0',), ('signs',))
        """
        if not self._design.rules.on_fit:
            raise InputError("the search had no rules, such as signs or max_vif, to cost anything")
        result = self.with_data(data)
        if time_limit is None and (known := result._costed.cost):
            return known
        if not result._subsets.fits_any_model:
            raise InputError("the cost of the rules needs every column of the rows; give data=")
        return self._searches.cost(result._subsets, *[time_limit] * (time_limit is not None))

    def ranking(self, criterion: By = None) -> pd.DataFrame:
        """The model-selection table, best first, under the rows' numbers in `table`.

        Returns
        -------
        DataFrame
            `terms`, `df`, `loglik`, the criterion, its `delta` above the best, the `weight`
            exp(−delta/2) as a share, and whether the place is `proven` among all models. With
            `ridge` the rows and their rivals are only the best of each size.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> result = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9])
        >>> result.ranking("aic")["weight"].round(2).to_dict()
        {1: 0.71, 2: 0.29, 0: 0.0}
        """
        return averaging.ranking(self._subsets, criterion)

    def importance(
        self, criterion: By = None, top: int | None = None, *, by: Per = "column", data: Any = None
    ) -> pd.DataFrame:
        """Which columns matter, or with `by="term"` which terms.

        Returns
        -------
        DataFrame
            `weight` is the summed weight of all allowed models that hold it, or with `top` of so
            many of the table's best. Where those are too many to fit, it is sampled, and `error`
            is its standard error. `frequency` is the share of the table's models that hold it.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> result = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9])
        >>> result.importance("aic")["weight"].round(2).to_dict()
        {'x0': 1.0, 'x1': 0.29}
        """
        Choice("", Per).check("by", by)
        subsets, weights = self._subsets, self.with_data(data)._weights(criterion, top, False)
        rows = subsets.leaders(subsets.weighing_criterion(criterion))[:top]
        return averaging.importance(subsets, weights, rows, by)

    def average(
        self, criterion: By = None, top: int | None = None, *, data: Any = None
    ) -> pd.DataFrame:
        """The coefficients, averaged over all allowed models by their weights.

        With `top`, or after a search with `within`, only the table's models count.

        Returns
        -------
        DataFrame
            `coef` and `stderr`, with 0 where a model lacks the column; and `coef_if_present` and
            `stderr_if_present`, over the models that have it.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> result = parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9])
        >>> result.average("aic").loc["x0"].round(2).tolist()
        [1.98, 0.04, 1.98, 0.04]
        """
        result = self.with_data(data)
        return averaging.average(result._subsets, result._weights(criterion, top, True))

    def predict_average(
        self,
        new: Any,
        criterion: By = None,
        top: int | None = None,
        *,
        kind: Literal["response", "link"] = "response",
        offset: Any = None,
        data: Any = None,
    ) -> Floats:
        """The predictions of the models that `average` weighs, averaged in the same way.

        Returns
        -------
        ndarray
            One value a row.

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).predict_average([[3, 4]]).round(1)
        array([7.])
        """
        result = self.with_data(data)
        weights = result._weights(criterion, top, True)
        return averaging.mixture(result._subsets, weights).predict(
            result._design, new, kind, offset
        )

    def plot(
        self,
        kind: Plot = "criterion",
        criterion: By = None,
        *,
        data: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the table, or its best model.

        Parameters
        ----------
        kind
            The "criterion" by size, "cp" against p, the "inclusion" map, "importance", any
            plot of the best model, or a cross-validation's curve, "validation".

        Returns
        -------
        Matplotlib axes

        Examples
        --------
        >>> import parsubset
        >>> from matplotlib.figure import Figure
        >>> result = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2])
        >>> result.plot("criterion", "aic", ax=Figure().subplots()).get_ylabel()
        'AIC'
        """
        from parsubset.report import subset_plots

        Choice("", Plot).check("plot", kind)
        subsets, criterion = self._subsets, spelled(criterion)
        if kind in get_args(ModelPlot):
            return self._best(criterion).plot(cast(ModelPlot, kind), data=data, ax=ax)
        if kind == "validation":
            return self._plot_validation(ax)
        if kind == "cp":
            return subset_plots.mallows(subsets, criterion, ax)
        if kind == "importance":
            table = self.importance(criterion, by="term", data=data)
            return subset_plots.importance(table, subsets.weighing_criterion(criterion), ax)
        draw = subset_plots.by_size if kind == "criterion" else subset_plots.inclusion
        return draw(subsets, subsets.usual_criterion() if criterion is None else criterion, ax)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        data: Any = None,
        validation: "Validation | None" = None,
        external: Any = None,
        times: Any = None,
    ) -> None:
        """Write one HTML page that needs nothing else, and lists no rows of the data.

        Parameters
        ----------
        data
            The rows that were fitted, if the result lacks them.
        validation
            What `validate` gave for the same rows, candidates and model.
        external
            Other rows to score the model on, as for `Model.score`.
        times
            Those of a Cox model's Brier score, calibration and baseline survival.

        Examples
        --------
        >>> import parsubset, pathlib, tempfile
        >>> result = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.report(page := pathlib.Path(folder, "report.html"))
        ...     "y ~ x0" in page.read_text(encoding="utf-8")
        True
        """
        from parsubset.report.search_report import report_html
        from parsubset.results.evidence import gather

        result = self.with_data(data)
        subsets, chosen = result._costed, result._best(None)
        evidence = gather(chosen, validation, external, times)
        top = None if subsets.knows_rules and subsets.fits_any_model else len(self.sizes)
        tables = result.ranking(), result.importance(top=top, by="term")
        write_atomically(path, report_html(subsets, chosen, *tables, evidence))

    @property
    def _design(self) -> Design:  # type: ignore[override]
        return self._subsets.design

    @property
    def _tuning(self) -> Tuning | None:  # type: ignore[override]
        return self._subsets.tuning

    def _with(self, design: Design, tuning: Tuning | None) -> "Result":
        return replace(self, _subsets=replace(self._subsets, design=design, tuning=tuning))

    @property
    def _complexity(self) -> np.ndarray:
        """The size; and of two models of one size, the more shrunken is the simpler."""
        return self.sizes + 0.5 / (1 + self.ridge)

    @property
    def _shortfall(self) -> str:
        return "" if self.stats.finished else "stopped early with sizes unproven"

    @cached_property
    def _costed(self) -> SubsetTable:
        """With the cost of any rules, where that can be found."""
        subsets = self._subsets
        if self._design.rules.on_fit and subsets.fits_any_model and not subsets.cost:
            with suppress(InputError):  # the criterion is undefined, or the table empty
                return replace(subsets, cost=self._searches.cost(subsets))
        return subsets

    def _linear(self) -> Linear:
        return Linear.of(self._subsets.fits_of(self._subsets.found.models))

    def _counterparts(self, whole: "Result") -> Ints:
        return self._subsets.counterparts(whole._subsets)

    def _page(self) -> Page:
        page, model = description.page(self._costed), None
        if self._design.gaps.by_column:
            with suppress(InputError):  # the criterion is undefined, or the table empty
                model = self._best(None)
        return page._replace(notes=[*page.notes, *gaps_note(self._design, model, "best model")])

    def _content(self) -> Content:
        return super()._content() | self._costed.content()

    def _best(self, criterion: By | Rule) -> Model:
        if criterion == "min" or criterion == "1se" or (criterion is None and self._tuning):
            return self.model_at(self._tuned(f"the rule {criterion!r}").row(criterion))
        by = self._subsets.answerable(criterion)
        row = int(self._subsets.leaders(by)[0])
        return replace(self.model_at(row), proven=bool(self._subsets.proven_by(by)[row]))

    def _weights(self, criterion: By, top: int | None, averages: bool) -> averaging.Weights:
        subsets, by = self._subsets, self._subsets.weighing_criterion(criterion)
        if subsets.weighs_all(top, averages):
            if not subsets.fits_any_model:
                raise InputError(
                    "weighing all the models needs every column of the rows, which this result "
                    "does not keep; give them as data= (--data FILE), or weigh only the table's "
                    "models with top= (--top N)"
                )
            if by not in self._weighed:
                self._weighed[by] = self._searches.weights(subsets, by)
            return self._weighed[by]
        if top is not None or subsets.knows_rules:
            return averaging.of_table(subsets, by, top)
        warnings.warn(
            "a file of parsubset 0.1 lacks its constraints, so only the table's models are "
            "weighed; search again to weigh all",
            stacklevel=3,
        )
        return averaging.of_table(subsets, by, top)._replace(errors=np.nan)
