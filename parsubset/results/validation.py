"""What `cross_validate` returns."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.errors import InputError
from parsubset.options.selection import RULE, RULE_NAMES, Rule
from parsubset.report.description import size_limit
from parsubset.report.headings import heading_of
from parsubset.report.page import Page, columns_of
from parsubset.report.text import count
from parsubset.results.model import Model
from parsubset.results.path import Path, PathModel
from parsubset.results.result import Result
from parsubset.results.sequence import Curve, Tuning
from parsubset.results.stored import Content, Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Stored):
    """The held-out error of each model of a method.

    Attributes
    ----------
    method : str
    fits : tuple of Result or Path
        The fits to all the rows: one, or one for each ridge penalty. The table has their rows.
    errors : ndarray
        The held-out loss [fold, row of the table]; NaN where a fold has no such model.
    unfinished : int
        The folds whose search stopped before its proof, or whose solver did not converge.

    Examples
    --------
    >>> import parsubset
    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> checked = parsubset.cross_validate("best_subsets", x[:, :4], x[:, 1] + x[:, 4] / 2)
    >>> checked.table.columns.tolist(), checked.best("1se").terms
    (['size', 'error', 'stderr'], ('x1',))
    """

    method: str
    fits: tuple[Any, ...]  # all Results, or all Paths
    errors: Floats
    _shares: Floats  # how much each fold counts
    unfinished: int
    _remarks: tuple[str, ...] = ()

    _kind = "cross-validation"

    @cached_property
    def _curve(self) -> Curve:
        return Curve.of(self.errors, self._shares)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each model's mean held-out `error`, and its `stderr`."""
        parts = [fit._positions() for fit in self.fits]
        if len(parts) > 1:
            for part, fit in zip(parts, self.fits, strict=True):
                part.insert(0, "ridge", fit.ridge)
        return pd.concat(parts, ignore_index=True).assign(**self._curve._asdict())

    @cached_property
    def rows(self) -> dict[Rule, int]:
        """The rows of the table that the rules "min" and "1se" choose."""
        complexity = np.concatenate([fit._complexity for fit in self.fits])
        return {rule: self._curve.choice(rule, complexity) for rule in RULE_NAMES}

    @cached_property
    def fit(self) -> Result | Path:
        """The Result or Path of all the rows. Its `best()` is the model of least error."""
        return self.tuned("min")

    def tuned(self, rule: Rule) -> Result | Path:
        """The fit to all the rows that has this rule's model, and whose `best()` gives it."""
        RULE.check("rule", rule)
        ends = np.cumsum([len(fit.sizes) for fit in self.fits])
        place = int(np.searchsorted(ends, self.rows[rule], side="right"))
        fit = self.fits[place]
        own = range(ends[place] - len(fit.sizes), ends[place])
        curve = Curve(self._curve.error[own], self._curve.stderr[own])
        rows = {name: own.index(row) for name, row in self.rows.items() if row in own}
        return fit._with(fit._design, Tuning(curve, len(self.errors), rule, rows))

    def best(self, rule: Rule = "min") -> Model | PathModel:
        """The model of least error, or with "1se" the simplest within a standard error of that.

        Returns
        -------
        Model or PathModel
            Fitted to all the rows.
        """
        fit = self.tuned(rule)
        return fit.model_at(fit._tuned("this").row())

    def predict(self, new: Any, **options: Any) -> Any:
        """Predict with the model of least error."""
        return self.best().predict(new, **options)

    def report(self, path: str | os.PathLike[str], *, data: Any = None) -> None:
        """Write the HTML report of a search, with the model of least error."""
        if not isinstance(self.fit, Result):
            raise InputError("a report is of a search, and this is a penalised path")
        self.fit.report(path, data=data)

    def with_data(self, data: Any) -> "CrossValidation":
        """The same, with the training rows from a frame or a pair (X, y)."""
        return replace(self, fits=tuple(fit.with_data(data) for fit in self.fits))

    @property
    def loss(self) -> str:
        """What `error` measures."""
        return self.fits[0]._design.family.error_name

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the error curve, with bars of one standard error and both rules' choices."""
        from parsubset.report.curve_plots import error_curve

        marked = {self._describe(rule): row for rule, row in self.rows.items()}
        ax = error_curve(self.table, marked, self.loss, ax)
        ax.set_title(self.method, loc="left")
        return ax

    def _page(self) -> Page:
        error = self._curve.error
        notes = []
        marks: list[list[str]] = [[] for _ in error]
        for rule, row in self.rows.items():
            notes.append(f"{self._describe(rule)}, {self.loss} {error[row]:.6g}.")
            marks[row].append(rule)
        if isinstance(self.fit, Result):
            notes += size_limit(self.fit._subsets, self.best().size)
        notes += self._ridge_limit()
        if np.isnan(error).any():
            notes.append("A row with no error is a model that some fold's rows cannot fit.")
        notes += {
            f"The fit to all the rows {fit._shortfall}." for fit in self.fits if fit._shortfall
        }
        method = f"{len(self.errors)}-fold cross-validation of {self.method}"
        table = columns_of(self.table.assign(rule=list(map(", ".join, marks))))
        return Page(heading_of(self.fits[0]._design, method), table, [*notes, *self._remarks])

    def _content(self) -> Content:
        return {
            "kind": self._kind,
            "method": self.method,
            "fits": [fit._content() for fit in self.fits],
            "errors": self.errors,
            "shares": self._shares,
            "unfinished": self.unfinished,
            "remarks": self._remarks,
        }

    def _ridge_limit(self) -> list[str]:
        """A warning, if the chosen penalty is at an end of those that were tried."""
        if len(self.fits) < 2 or not isinstance(self.fit, Result):
            return []
        ridges = [fit.ridge for fit in self.fits]
        if self.fit.ridge == max(ridges):
            return ["The chosen penalty is the strongest tried, so a stronger one may do better."]
        if self.fit.ridge == min(ridges) > 0:
            return ["The chosen penalty is the weakest tried, so a weaker one may do better."]
        return []

    def _describe(self, rule: Rule) -> str:
        """The rule, and the model that it chooses."""
        found = self.table.iloc[self.rows[rule]]
        if "components" in found:
            return f"{RULE_NAMES[rule]}: {count(int(found['components']), 'component')}"
        labels = {"lambda": "λ =", "ridge": "ridge"}
        parts = [f"{labels[name]} {found[name]:.4g}, " for name in labels if name in found]
        return f"{RULE_NAMES[rule]}: {''.join(parts)}size {int(found['size'])}"
