"""The models that a search kept, and everything that users ask of them."""

import os
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.io.atomic import write_atomically
from parsubset.options.kinds import Choice
from parsubset.options.selection import Rule
from parsubset.options.shown import Per, Plot
from parsubset.options.subsets import Criterion
from parsubset.report.page import Page
from parsubset.results import averaging, description
from parsubset.results.importance import importance
from parsubset.results.model import Model
from parsubset.results.request import Request
from parsubset.results.source import Source
from parsubset.results.stored import Content
from parsubset.results.subset_table import SubsetTable
from parsubset.results.training import Training
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

By = Criterion | float | None


@dataclass(frozen=True, eq=False, repr=False)
class Result(SubsetTable):
    """The models that `best_subsets` or `stepwise` found.

    A `criterion` is "aic", "aicc", "bic", "ebic", "cp", "adj_r2", or a penalty for each
    coefficient. By default it is the search's own; or else BIC, or EBIC when the candidates
    outnumber half the rows. With `ridge`, it only orders the best models of each size.

    Attributes
    ----------
    table : DataFrame
        One row a model.
    stats : Stats
        The search's `nodes`, `tasks` and `seconds`, and whether it `finished`.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> parsubset.best_subsets(x, [3.1, 4.9, 7.0, 9.1, 10.9]).table["terms"].tolist()
    [(), ('x0',), ('x0', 'x1')]
    """

    kind = "search"

    @classmethod
    def of(
        cls, design: Design, problem: Problem, request: Request, found: RankedModels, stats: Stats
    ) -> "Result":
        """Report a search. Nothing is computed until it is asked for."""
        training = Training.of(design, problem.criteria.family)
        source = Source(training, design.rules, request, problem.reduction, searched=problem)
        found = found._replace(models=design.encoding.recoded(found.models))
        return cls(training, source, found, stats)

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
            warnings.warn(description.doubt(self), stacklevel=2)
        return model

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
        return averaging.ranking(self, criterion)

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
        return importance(self.with_data(data), criterion, top, by)

    def average(self, criterion: By = None, top: int | None = None) -> pd.DataFrame:
        """The coefficients, averaged over the table's models by their weights.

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
        return averaging.average(self, criterion, top)

    def predict_average(
        self,
        new: Any,
        criterion: By = None,
        top: int | None = None,
        *,
        kind: Literal["response", "link"] = "response",
        offset: Any = None,
    ) -> Floats:
        """The predictions of the table's models, averaged by their weights.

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
        return averaging.predict(self, new, criterion, top, kind, offset)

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
            The "criterion" by size, "cp" against p, the "inclusion" map, "importance", the best
            model's "coefficients" or "residuals", or a cross-validation's curve, "validation".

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
        from parsubset.results import table_plots

        Choice("", Plot).check("plot", kind)
        if kind == "coefficients" or kind == "residuals":
            return self._best(criterion).plot(kind, data=data, ax=ax)
        if kind == "validation":
            return self.plot_validation(ax)
        if kind == "cp":
            return table_plots.cp(self, criterion, ax)
        if kind == "importance":
            table = self.importance(criterion, by="term", data=data)
            return table_plots.importance(table, averaging.weighing_criterion(self, criterion), ax)
        draw = table_plots.by_size if kind == "criterion" else table_plots.inclusion
        return draw(self, self.usual_criterion() if criterion is None else criterion, ax)

    def report(self, path: str | os.PathLike[str], *, data: Any = None) -> None:
        """Write one HTML page that needs nothing else, and lists no rows of the data.

        Examples
        --------
        >>> import parsubset, pathlib, tempfile
        >>> result = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.report(page := pathlib.Path(folder, "report.html"))
        ...     "y ~ x0" in page.read_text(encoding="utf-8")
        True
        """
        from parsubset.results.document import report_html

        result = self.with_data(data)
        write_atomically(path, report_html(result, result._best(None)))

    def with_data(self, data: Any) -> "Result":
        """The same result, with its training rows from a frame or a pair (X, y)."""
        if data is None:
            return self
        training = self.training.with_rows(data, self.source.reduction)
        return replace(self, training=training, source=replace(self.source, training=training))

    def page(self) -> Page:
        return description.page(self)

    def content(self) -> Content:
        columns = [self.columns_at(row) for row in range(len(self.sizes))]
        models = self.found._asdict() | {"columns": columns, "optimum_proven": self.optimum_proven}
        del models["models"]
        own = {"models": models, "stats": self.stats._asdict()}
        return super().content() | self.source.content(columns) | own

    def _best(self, criterion: By | Rule) -> Model:
        if criterion == "min" or criterion == "1se" or (criterion is None and self.tuning):
            return self.model_at(self.tuned_row(criterion))
        by = self.answerable(criterion)
        row = int(self.leaders(by)[0])
        return replace(self.model_at(row), proven=bool(self.proven_by(by)[row]))
