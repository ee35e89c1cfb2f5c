"""What every penalised method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.estimate import Linear
from parsubset.options.kinds import Choice
from parsubset.options.selection import Rule
from parsubset.options.shown import Kind, PathPlot
from parsubset.report.headings import heading_of, subject
from parsubset.report.page import Page, Printed, columns_of
from parsubset.results.predicting import predict
from parsubset.results.sequence import ModelSequence, Tuning
from parsubset.results.stored import Content

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CRITERIA = ("gcv", "cp", "cv_error")  # a path's table has at most one


@dataclass(frozen=True, eq=False, repr=False)
class Path(ModelSequence):
    """The fits of one method, one for each λ, on the data's own scale.

    Attributes
    ----------
    method : str
    lambdas : ndarray
        In the order given, or else decreasing.
    converged : ndarray
        Whether each fit met its optimality conditions.
    settings : dict
        What the method worked out for itself, such as `theta`, `ratio` and `groups`.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> path = parsubset.lasso(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=[3.0, 0.1])
    >>> path.table["size"].tolist()
    [0, 1]
    >>> path.predict([[6, 0]]).round(2)
    array([[ 7.  , 12.73]])
    >>> path.model(1).coef.round(2).to_dict()
    {'Intercept': 1.27, 'x0': 1.91}
    """

    _design: Design
    method: str
    lambdas: Floats
    _fits: Linear  # about a centre of zero
    _spreads: Floats  # of the columns that the fits use
    converged: Bools
    _figures: Mapping[str, Any]  # further columns of the table
    settings: Mapping[str, Any] = field(default_factory=dict)
    _tuning: Tuning | None = None

    _kind = "path"

    @property
    def outputs(self) -> tuple[Any, ...]:
        """The classes, or the responses' names."""
        return self._design.response.classes or self._design.response.names

    @cached_property
    def coef(self) -> pd.DataFrame:
        """One row a λ. With several outputs, `coef[output]` holds one's coefficients."""
        count, outputs = self._fits.levels.shape
        values = np.zeros((count, outputs, len(self.names)))
        values[:, :, self._fits.columns] = self._fits.slopes.transpose(0, 2, 1)
        columns = pd.Index(self.names)
        if outputs > 1:
            columns = pd.MultiIndex.from_product([self.outputs, columns])
        index = pd.Index(self.lambdas, name="lambda")
        return pd.DataFrame(values.reshape(count, -1), index, columns)

    @property
    def intercept(self) -> pd.Series | pd.DataFrame:
        """One value a λ, and a column an output where there are several."""
        index = pd.Index(self.lambdas, name="lambda")
        return self._by_output(self._fits.levels, index, "Intercept")

    @cached_property
    def sizes(self) -> Ints:
        """Each fit's number of predictors with a non-zero coefficient."""
        return self._fits.slopes.any(axis=2).sum(axis=1)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a λ: its size, RSS or deviance, and the method's own figures."""
        figures = {**self._figures, "converged": self.converged}
        return pd.DataFrame({"lambda": self.lambdas, "size": self.sizes, **figures})

    @property
    def _complexity(self) -> Floats:
        return -self.lambdas

    @property
    def _shortfall(self) -> str:
        return "" if self.converged.all() else "did not converge at every λ"

    @property
    def criterion(self) -> str | None:
        """The column of the table by which the method chooses a fit, if it has one."""
        found = (name for name in CRITERIA if np.isfinite(self._figures.get(name, np.nan)).any())
        return next(found, None)

    def model_at(self, row: int) -> "PathModel":
        """The fit in this row of the table, counted from 0."""
        return PathModel(self, self._check_row(row))

    model = model_at

    def best(self, rule: Rule | None = None) -> "PathModel":
        """The fit that cross-validation chose; or else that of least GCV (ridge) or Cp (LARS).

        Returns
        -------
        PathModel

        Examples
        --------
        >>> import parsubset
        >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
        >>> parsubset.ridge(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=[5, 0.01]).best().lam
        0.01
        """
        if self._tuning or rule:
            return self.model(self._tuned(f"the rule {rule!r}").row(rule))
        if self.criterion is None:
            remedy = "give sigma2 for Cp, or use" if "cp" in self._figures else "use"
            raise InputError(f"this path has no criterion to choose by; {remedy} cross_validate")
        return self.model(int(np.nanargmin(self._figures[self.criterion])))

    def _with(self, design: Design, tuning: Tuning | None) -> "Path":
        return replace(self, _design=design, _tuning=tuning)

    def _linear(self) -> Linear:
        return self._fits

    def _counterparts(self, whole: "Path") -> Ints:
        rows = np.arange(len(whole.lambdas))
        return np.where(rows < len(self.lambdas), rows, -1)

    def predict(self, new: Any, kind: Kind = "response", *, offset: Any = None) -> np.ndarray:
        """Predict from raw rows, at every λ.

        `kind` is "response" (the mean, probability or relative risk), "link" (η) or "class".

        Returns
        -------
        ndarray
            [row, λ], or [row, λ, output].
        """
        return predict(self._design, self._fits, new, kind, offset)

    def plot(self, kind: PathPlot = "lambda", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients against "lambda" or the shrinkage "fraction".

        After a cross-validation, "validation" is its curve.

        Returns
        -------
        Matplotlib axes
        """
        from parsubset.report.curve_plots import coefficient_paths

        Choice("", PathPlot).check("plot", kind)
        if kind == "validation":
            return self._plot_validation(ax)
        ax = coefficient_paths(
            self.lambdas,
            (self._fits.slopes * self._spreads[:, None]).reshape(len(self.lambdas), -1),
            self._name_of_line,
            {self._choice(): self.best().row} if self._choice() else {},
            by_fraction=kind == "fraction",
            knots="step" in self._figures,
            ax=ax,
        )
        ax.set_title(self.method)
        return ax

    def _page(self) -> Page:
        table = self.table.rename_axis("row").reset_index()
        notes = []
        if self._choice():
            notes.append(f"{self._choice()}: row {self.best().row}, {self.best()._heading()}.")
        if self.converged.all():
            del table["converged"]
        else:
            notes.append(f"{(~self.converged).sum()} fits did not converge: see `converged`.")
        return Page(heading_of(self._design, self.method), columns_of(table), notes)

    def _content(self) -> Content:
        return super()._content() | {
            "method": self.method,
            "lambdas": self.lambdas,
            "columns": self._fits.columns,
            "levels": self._fits.levels,
            "slopes": self._fits.slopes,
            "spreads": self._spreads,
            "converged": self.converged,
            "figures": [_stored_figure(name, values) for name, values in self._figures.items()],
            "settings": {name: np.asarray(value) for name, value in self.settings.items()},
        }

    def _by_output(self, values: Floats, index: Any, name: str) -> pd.Series | pd.DataFrame:
        """A column an output; or if there is only one, a Series of this name."""
        if values.shape[1] > 1:
            return pd.DataFrame(values, index, list(self.outputs), copy=True)
        return pd.Series(values[:, 0], index, name=name, copy=True)

    def _name_of_line(self, line: int) -> str:
        outputs = self._fits.levels.shape[1]
        place, output = divmod(line, outputs)
        name = self.names[self._fits.columns[place]]
        return f"{name} ({self.outputs[output]})" if outputs > 1 else name

    def _choice(self) -> str:
        if self._tuning:
            return "Chosen by cross-validation"
        return f"Least {self.criterion}" if self.criterion else ""


def _stored_figure(name: str, values: Any) -> list[Any]:
    """A list, since the keys of a stored object lose their order."""
    values = np.asarray(values)
    kind = {"i": "int64", "u": "int64", "f": "float64"}.get(values.dtype.kind, "text")
    return [name, kind, values]


@dataclass(frozen=True, eq=False, repr=False)
class PathModel(Printed):
    """One fit of a path, with its shrunken coefficients.

    Attributes
    ----------
    row : int
        Its row in the path's table.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> model = parsubset.lasso(x, [3.1, 4.9, 7.0, 9.1, 10.9], lambdas=0.1).model(0)
    >>> model.predictors, model.predict([[6, 0]]).round(2)
    (('x0',), array([12.73]))
    """

    _path: Path
    row: int

    @property
    def lam(self) -> float:
        """The fit's λ."""
        return float(self._path.lambdas[self.row])

    @property
    def columns(self) -> Ints:
        """The positions of the predictors with a non-zero coefficient."""
        return self._linear().columns

    @property
    def predictors(self) -> tuple[str, ...]:
        """Those predictors' names, in the data's order."""
        return tuple(self._path.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """Their number."""
        return len(self.columns)

    @property
    def deviance(self) -> float:
        """For least squares, the weighted residual sum of squares."""
        return float(self._path._figures[self._path._design.family.loss_name][self.row])

    rss = deviance

    @property
    def coef(self) -> pd.Series | pd.DataFrame:
        """The non-zero coefficients, `Intercept` first; a column an output if there are several."""
        linear = self._linear()
        values = np.vstack([linear.levels, linear.slopes[0]])
        coef = self._path._by_output(values, ["Intercept", *self.predictors], "coef")
        return coef if self._path._design.family.has_intercept else coef.iloc[1:]

    def _linear(self) -> Linear:
        columns, centre, levels, slopes, *_ = self._path._fits
        used = slopes[self.row].any(axis=1)
        row = slice(self.row, self.row + 1)
        return Linear(columns[used], centre[used], levels[row], slopes[row, used])

    def predict(self, new: Any, kind: Kind = "response", *, offset: Any = None) -> np.ndarray:
        """Predict from raw rows, as `Path.predict` does. Only this fit's predictors are needed."""
        return predict(self._path._design, self._linear(), new, kind, offset)[:, 0]

    def _heading(self) -> str:
        """The fit's λ and size."""
        return f"λ = {self.lam:.4g}, size {self.size}"

    def _page(self) -> Page:
        heading = f"{self._path.method} for {subject(self._path._design)}: {self._heading()}"
        table = pd.DataFrame(self.coef)
        if ratio := self._path._design.family.ratio:
            with np.errstate(over="ignore"):
                table[ratio] = np.exp(table["coef"].loc[list(self.predictors)])
        return Page(heading, columns_of(table, labels=True))
