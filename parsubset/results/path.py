"""What every penalised method returns."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.design import Design
from parsubset.data.encoding import Encoding
from parsubset.errors import InputError
from parsubset.families.families import GAUSSIAN, Family
from parsubset.report import tables as report
from parsubset.solvers.paths.scaling import Scaling, Squares
from parsubset.solvers.paths.trace import Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CRITERIA = ("gcv", "cp", "cv_error")  # a path's table has at most one


@dataclass(frozen=True, eq=False, repr=False)
class Path(report.Report):
    """The fits of one method, one for each λ, on the data's own scale.

    Attributes
    ----------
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

    method: str
    lambdas: Floats
    slopes: Floats  # [λ, predictor, output]
    intercepts: Floats  # [λ, output]
    converged: Bools
    figures: Mapping[str, Any]  # further columns of the table
    family: Family
    outputs: tuple[Any, ...]  # the classes, or the responses' names
    encoding: Encoding
    spreads: Floats
    n: int
    dropped: int
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def coef(self) -> pd.DataFrame:
        """One row a λ. With several outputs, `coef[output]` holds one's coefficients."""
        columns = pd.Index(self.encoding.names)
        if self.slopes.shape[2] > 1:
            columns = pd.MultiIndex.from_product([self.outputs, columns])
        values = self.slopes.transpose(0, 2, 1).reshape(len(self.lambdas), -1)
        return pd.DataFrame(values, pd.Index(self.lambdas, name="lambda"), columns, copy=True)

    @property
    def intercept(self) -> pd.Series | pd.DataFrame:
        """One value a λ, and a column an output where there are several."""
        index = pd.Index(self.lambdas, name="lambda")
        if self.slopes.shape[2] > 1:
            return pd.DataFrame(self.intercepts, index, list(self.outputs), copy=True)
        return pd.Series(self.intercepts[:, 0], index, name="Intercept", copy=True)

    @property
    def names(self) -> tuple[str, ...]:
        """The candidate columns."""
        return self.encoding.names

    @cached_property
    def sizes(self) -> Ints:
        """Each fit's number of predictors with a non-zero coefficient."""
        return self.slopes.any(axis=2).sum(axis=1)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row a λ: its size, RSS or deviance, and the method's own figures."""
        figures = {**self.figures, "converged": self.converged}
        return pd.DataFrame({"lambda": self.lambdas, "size": self.sizes, **figures})

    def model(self, row: int) -> "PathModel":
        """The fit in this row of the table, counted from 0."""
        if not isinstance(row, int | np.integer) or not -len(self.sizes) <= row < len(self.sizes):
            raise InputError(f"the path has rows 0 to {len(self.sizes) - 1}, not {row!r}")
        return PathModel(self, int(row) % len(self.sizes))

    @property
    def criterion(self) -> str | None:
        """The column of the table by which the method chooses a fit, if it has one."""
        found = (name for name in CRITERIA if np.isfinite(self.figures.get(name, np.nan)).any())
        return next(found, None)

    def best(self) -> "PathModel":
        """The fit of least GCV for ridge, Cp for LARS, or cross-validated error for VPLasso."""
        if self.criterion is None:
            remedy = "give sigma2 for Cp, or " * ("cp" in self.figures)
            raise InputError(f"this path has no criterion to choose by; {remedy}use cross_validate")
        return self.model(int(np.nanargmin(self.figures[self.criterion])))

    def predict(self, new: Any, kind: str = "response") -> np.ndarray:
        """Predictions [row, λ], or [row, λ, output], from raw rows.

        `kind` is "response" (the mean, or probability), "link" (η) or "class".
        """
        return _predict(self, new, np.arange(len(self.lambdas)), kind)

    def plot(self, kind: str = "lambda", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients against "lambda", or the shrinkage "fraction"."""
        from parsubset.report.path_plots import draw_path

        return draw_path(self, kind, ax)

    def heading(self) -> str:
        """What was fitted, to how much data."""
        family = "" if self.family == GAUSSIAN else f" ({self.family.name})"
        return report.heading(self.method + family, len(self.spreads), self.n, self.dropped)

    def notes(self) -> list[str]:
        """The method's own choice, and any fit that did not converge."""
        notes = []
        if self.criterion:
            best = self.best()
            notes.append(f"Least {self.criterion}: row {best.row}, {best.heading()}.")
        if not self.converged.all():
            notes.append(f"{(~self.converged).sum()} fits did not converge: see `converged`.")
        return notes

    def shown(self) -> pd.DataFrame:
        """The table as it is printed."""
        table = self.table.drop(columns=["converged"] * bool(self.converged.all()))
        return table.rename_axis("row").reset_index()


@dataclass(frozen=True, eq=False, repr=False)
class PathModel:
    """One fit of a path, with its shrunken coefficients."""

    path: Path
    row: int

    @property
    def lam(self) -> float:
        """The fit's λ."""
        return float(self.path.lambdas[self.row])

    @property
    def columns(self) -> Ints:
        """The positions of the predictors with a non-zero coefficient."""
        return np.flatnonzero(self.path.slopes[self.row].any(axis=1))

    @property
    def predictors(self) -> tuple[str, ...]:
        """Those predictors' names, in the data's order."""
        return tuple(self.path.encoding.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """Their number."""
        return len(self.columns)

    @property
    def rss(self) -> float:
        """The weighted residual sum of squares, or a likelihood's deviance."""
        return float(self.path.figures["rss" if self.path.family.linear else "deviance"][self.row])

    @property
    def coef(self) -> pd.Series | pd.DataFrame:
        """The non-zero coefficients, `Intercept` first; a column an output if there are several."""
        path, index = self.path, ["Intercept", *self.predictors]
        values = np.vstack([path.intercepts[self.row], path.slopes[self.row, self.columns]])
        if values.shape[1] > 1:
            return pd.DataFrame(values, index, list(path.outputs))
        return pd.Series(values[:, 0], index, name="coef")

    def predict(self, new: Any, kind: str = "response") -> np.ndarray:
        """Predict from raw rows, as `Path.predict` does. Only this fit's predictors are needed."""
        return _predict(self.path, new, np.array([self.row]), kind)[:, 0]

    def heading(self) -> str:
        """The fit's λ and size."""
        return f"λ = {self.lam:.4g}, size {self.size}"

    def __repr__(self) -> str:
        table = report.as_text(pd.DataFrame(self.coef).reset_index(names="", allow_duplicates=True))
        return f"{self.path.method}: {self.heading()}\n{table}"


def _predict(path: Path, new: Any, rows: Ints, kind: str) -> np.ndarray:
    kinds = ["response", "link", *["class"] * (path.family.response == "classes")]
    if kind not in kinds:
        raise InputError(f"kind must be one of {', '.join(kinds)}, not {kind!r}")
    used = np.flatnonzero(path.slopes[rows].any(axis=(0, 2)))
    x, slopes = path.encoding.transform(new, used), path.slopes[np.ix_(rows, used)]
    gaps = np.isnan(x)
    eta = np.tensordot(np.where(gaps, 0, x), slopes, (1, 1)) + path.intercepts[rows]
    unknown = gaps @ slopes.any(axis=2).T  # a gap spoils only the fits that use its column
    eta[unknown] = np.nan
    if kind == "class":
        chosen = eta.argmax(axis=2) if eta.shape[2] > 1 else (eta[:, :, 0] > 0).astype(int)
        labels = pd.Series(path.outputs).to_numpy()[chosen]
        return np.where(unknown, np.array(None), labels) if unknown.any() else labels
    values = eta if kind == "link" else path.family.mean(eta)
    return values if values.shape[2] > 1 else values[:, :, 0]


def assemble(
    method: str,
    design: Design,
    scaling: Scaling,
    fits: Trace,
    figures: Mapping[str, Any],
    family: Family,
    outputs: tuple[Any, ...],
) -> Path:
    """Take a solver's fits back to the data's scale."""
    if not fits.converged.all():
        failed = fits.lambdas[~fits.converged]
        message = f"{method} did not converge at {len(failed)} λ, the largest {failed.max():.3g}"
        warnings.warn(message + "; see `converged` in its table", RuntimeWarning, stacklevel=4)
    slopes = fits.coef / scaling.scales[:, None]
    intercepts = fits.intercept + scaling.offsets - scaling.means @ slopes
    if family.name == "multinomial":
        intercepts -= intercepts.mean(axis=1, keepdims=True)
    n = len(design.y) if design.in_memory else design.reduction.n
    fitted = (fits.lambdas, slopes, intercepts, fits.converged, figures, family, outputs)
    return Path(method, *fitted, design.encoding, scaling.spreads, n, design.dropped)


def linear_path(
    method: str,
    design: Design,
    problem: Squares,
    fits: Trace,
    family: Family = GAUSSIAN,
    **figures: Any,
) -> Path:
    """The path of a least-squares method, with RSS and R² before its own figures."""
    rss = problem.rss(fits.coef)
    total = (problem.targets**2).sum() * problem.scaling.total_weight
    figures = {"rss": rss, "r2": (1 - rss / total) * fits.coef.any(axis=(1, 2)) + 0.0, **figures}
    return assemble(method, design, problem.scaling, fits, figures, family, design.response_names)


def exact(lambdas: Floats, coef: Floats) -> Trace:
    """Fits [λ, predictor] that come from a formula, and so cannot fail to converge."""
    return Trace(lambdas, coef[:, :, None], np.zeros((len(coef), 1)), np.ones(len(coef), bool))
