"""One cross-validation for every method: the whole fit is repeated inside each fold."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.parallel.workers import map_tasks
from parsubset.report import tables as report
from parsubset.results.model import Model
from parsubset.results.path import Path, PathModel
from parsubset.results.result import Result
from parsubset.selection.folds import Curve, Fold, deal, split
from parsubset.selection.methods import Method, method_for
from parsubset.solvers.paths import inputs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(report.Report):
    """What `cross_validate` found.

    Attributes
    ----------
    fit : Result or Path
        The method's fit to all the rows. Its table and this one have the same rows.
    errors : ndarray
        The held-out loss [fold, row of the table]; NaN where a fold has no such model.
    unfinished : int
        The folds whose search stopped before its proof, or whose solver did not converge.
    """

    method: Method
    fit: Result | Path
    errors: Floats
    curve: Curve
    unfinished: int

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each candidate's mean held-out `error`, and its `stderr`."""
        known = [name for name in ("lambda", "components", "size") if name in self.fit.table]
        return self.fit.table[known].assign(error=self.curve.error, stderr=self.curve.stderr)

    @cached_property
    def rows(self) -> dict[str, int]:
        """The rows of the table that the rules "min" and "1se" choose."""
        fit = self.fit
        return self.curve.choices(-fit.lambdas if isinstance(fit, Path) else fit.sizes)

    def best(self, rule: str = "min") -> Model | PathModel:
        """The model of least error, or with "1se" the simplest within a standard error of that."""
        if rule not in self.rows:
            raise InputError(f"rule must be 'min' or '1se', not {rule!r}")
        fit, row = self.fit, self.rows[rule]
        return fit.model(row) if isinstance(fit, Path) else fit.model_at(row)

    @property
    def loss(self) -> str:
        """What `error` measures."""
        squared = isinstance(self.fit, Result) or self.fit.family.linear
        return "mean squared error" if squared else "mean deviance"

    @property
    def finished_whole(self) -> bool:
        """Whether the fit to all the rows ran to its end, or converged."""
        fit = self.fit
        return bool(fit.converged.all()) if isinstance(fit, Path) else fit.stats.finished

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the error curve, with bars of one standard error and both rules' choices."""
        from parsubset.selection.plots import draw_curve

        return draw_curve(self, ax)

    def heading(self) -> str:
        """What was cross-validated."""
        subject = f"{len(self.errors)}-fold cross-validation of {self.method.name}"
        return report.heading(subject, len(self.fit.names), self.fit.n, self.fit.dropped)

    def shown(self) -> pd.DataFrame:
        """The table as it is printed."""
        marks = ([rule for rule, row in self.rows.items() if row == at] for at in self.table.index)
        return self.table.assign(rule=[", ".join(rules) for rules in marks])

    def notes(self) -> list[str]:
        """The two choices, and what qualifies them."""
        notes = []
        for rule, label in ("min", "Least error"), ("1se", "Within one standard error"):
            model, error = self.best(rule), self.curve.error[self.rows[rule]]
            choice = model.heading() if isinstance(model, PathModel) else f"size {model.size}"
            notes.append(f"{label}: {choice}, {self.loss} {error:.6g}.")
        if np.isnan(self.curve.error).any():
            notes.append("A row with no error is a model that some fold's rows cannot fit.")
        if not self.finished_whole:
            notes.append(f"The fit to all the rows {self.method.shortfall}.")
        if self.unfinished:
            notes.append(f"{self.unfinished} of the folds {self.method.shortfall}.")
        return notes


def cross_validate(
    method: Any,
    X: Any,
    y: Any = None,
    folds: Any = 10,
    *,
    seed: int = 0,
    client: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> CrossValidation:
    """Choose a size or a λ by the error on rows that the fit did not see.

    Parameters
    ----------
    method : function or str
        `best_subsets`, `stepwise` or any path, such as `lasso`.
    X, y
        The data or a formula, as for the method.
    folds : int, or one label a row
        A number deals the rows out at random, by `seed`. Rows with one label are held out together.
    client, n_jobs
        Where the folds run, as for `best_subsets`.
    **options
        The method's own keywords, such as `data`, `weights`, `max_size` or `family`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> checked = cross_validate("best_subsets", x[:, :4], x[:, 1] + x[:, 4] / 2, folds=5)
    >>> checked.best("1se").predictors
    ('x1',)
    """
    design, chosen = method_for(method, X, y, seed, options)
    given = X if options.get("data") is None else options["data"]
    return validate(chosen, design, make_folds(design, folds, seed, given), client, n_jobs)


def validate(
    method: Method, design: Design, folds: list[Fold], client: Any = None, n_jobs: int | None = 1
) -> CrossValidation:
    """Cross-validate a method on a prepared design. By default it stays in this thread."""
    fit = method.fit(design, client, n_jobs)
    task = partial(_held_out, method, design, method.candidates(fit))
    outcomes = map_tasks(task, folds, name="fold", client=client, n_jobs=n_jobs)
    errors, finished = map(np.array, zip(*outcomes, strict=True))
    curve = Curve.of(design, folds, errors)
    if np.isnan(curve.error).all():
        raise InputError("no size has a model in every fold; use more folds, or smaller sizes")
    return CrossValidation(method, fit, errors, curve, int((~finished).sum()))


def make_folds(design: Design, folds: Any, seed: int, given: Any) -> list[Fold]:
    """The folds, from their number or from a label for each of the rows `given`."""
    if not pd.api.types.is_list_like(folds):
        return split(deal(design, folds, seed))
    labels = pd.Series(folds)
    rows = inputs.row_count(given)
    if len(labels) != rows:
        raise InputError(f"folds has {len(labels):,} labels, but the data has {rows:,} rows")
    labelled = isinstance(folds, pd.Series) and isinstance(given, pd.DataFrame | pd.Series)
    if labelled and not labels.index.equals(given.index):
        raise InputError("folds and the data have different indexes; align them, or pass an array")
    codes = pd.factorize(labels.iloc[design.kept], sort=True)[0]
    if codes.min() < 0:
        raise InputError(f"folds has no label for row {design.kept[codes.argmin()] + 1}")
    if codes.max() == 0:
        raise InputError("folds has only one label, so no rows would be left to fit")
    return split(codes)


def _held_out(method: Method, design: Design, candidates: Any, fold: Fold) -> tuple[Floats, bool]:
    try:
        return method.errors(design.take(fold.train), design.take(fold.test), candidates)
    except InputError as error:
        row = design.kept[fold.test[0]] + 1
        raise InputError(f"without the fold that holds row {row}, {error}") from None
