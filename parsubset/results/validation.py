"""What `cross_validate` returns."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from parsubset.arrays import Floats
from parsubset.options.selection import Rule
from parsubset.report.page import Page, columns_of
from parsubset.report.text import count
from parsubset.results.sequence import Curve, Stored, Tuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RULES = dict(zip(get_args(Rule), ["Least error", "Within one standard error"], strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Stored):
    """The held-out error of each model of a method.

    Attributes
    ----------
    fits : tuple of Result or Path
        The fits to all the rows: one, or one for each ridge penalty. The table has their rows.
    errors : ndarray
        The held-out loss [fold, row of the table]; NaN where a fold has no such model.
    unfinished : int
        The folds whose search stopped before its proof, or whose solver did not converge.
    """

    method: str
    fits: tuple[Any, ...]
    errors: Floats
    shares: Floats  # how much each fold counts
    unfinished: int
    remarks: tuple[str, ...] = ()

    kind = "cross-validation"

    @cached_property
    def curve(self) -> Curve:
        return Curve.of(self.errors, self.shares)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each model's mean held-out `error`, and its `stderr`."""
        parts = [fit.table.filter(["lambda", "components", "size"]) for fit in self.fits]
        if len(parts) > 1:
            for part, fit in zip(parts, self.fits, strict=True):
                part.insert(0, "ridge", fit.ridge)
        return pd.concat(parts, ignore_index=True).assign(**self.curve._asdict())

    @cached_property
    def rows(self) -> dict[Rule, int]:
        """The rows of the table that the rules "min" and "1se" choose."""
        complexity = np.concatenate([fit.complexity for fit in self.fits])
        return {rule: self.curve.choice(rule, complexity) for rule in RULES}

    @cached_property
    def fit(self) -> Any:
        """The Result or Path of all the rows. Its `best()` is the model of least error."""
        return self.tuned("min")

    def tuned(self, rule: Rule) -> Any:
        """The fit to all the rows that has this rule's model, and whose `best()` follows the rule."""
        ends = np.cumsum([len(fit.sizes) for fit in self.fits])
        complexity = np.concatenate([fit.complexity for fit in self.fits])
        place = int(np.searchsorted(ends, row := self.curve.choice(rule, complexity), side="right"))
        fit = self.fits[place]
        part = slice(ends[place] - len(fit.sizes), ends[place])
        error, stderr = self.curve.error[part], self.curve.stderr[part].copy()
        if len(self.fits) > 1 and rule == "1se":  # its margin came from another penalty's curve
            stderr[np.nanargmin(error)] = np.nextafter(
                self.curve.error[row] - np.nanmin(error), np.inf
            )
        return replace(fit, tuning=Tuning(Curve(error, stderr), len(self.errors), rule))

    def best(self, rule: Rule = "min") -> Any:
        """The model of least error, or with "1se" the simplest within a standard error of that."""
        return self.tuned(rule).best()

    def predict(self, new: Any, **options: Any) -> Any:
        """Predict with the model of least error."""
        return self.best().predict(new, **options)

    def report(self, path: str | os.PathLike[str], *, data: Any = None) -> None:
        """Write the HTML report of a search, with the model of least error."""
        self.fit.report(path, data=data)

    def with_data(self, data: Any) -> "CrossValidation":
        """The same, with the training rows from a frame or a pair (X, y)."""
        return replace(self, fits=tuple(fit.with_data(data) for fit in self.fits))

    @property
    def loss(self) -> str:
        """What `error` measures."""
        return self.fits[0].training.family.error_name

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the error curve, with bars of one standard error and both rules' choices."""
        from parsubset.report.curve_plots import error_curve

        marked = {f"{RULES[rule]}: {self._describe(row)}": row for rule, row in self.rows.items()}
        ax = error_curve(self.table, marked, ax)
        ax.set_title(self.method, loc="left")
        ax.set_ylabel(f"Held-out {self.loss}")
        return ax

    def page(self) -> Page:
        error, rows = self.curve.error, self.rows
        notes = [
            f"{RULES[rule]}: {self._describe(row)}, {self.loss} {error[row]:.6g}."
            for rule, row in rows.items()
        ]
        if np.isnan(error).any():
            notes.append("A row with no error is a model that some fold's rows cannot fit.")
        notes += {f"The fit to all the rows {fit.shortfall}." for fit in self.fits if fit.shortfall}
        marks = [", ".join(rule for rule in rows if rows[rule] == at) for at in self.table.index]
        method = f"{len(self.errors)}-fold cross-validation of {self.method}"
        return Page(
            self.fits[0].training.heading(method),
            columns_of(self.table.assign(rule=marks)),
            [*notes, *self.remarks],
        )

    def content(self) -> dict[str, Any]:
        fits = [{"kind": fit.kind, **fit.content()} for fit in self.fits]
        return {"fits": fits} | {
            name: getattr(self, name)
            for name in ("method", "errors", "shares", "unfinished", "remarks")
        }

    def _describe(self, row: int) -> str:
        found = self.table.iloc[row]
        if "components" in found:
            return count(int(found["components"]), "component")
        penalties = [
            f"{label} {found[name]:.4g}"
            for name, label in (("lambda", "λ ="), ("ridge", "ridge"))
            if name in found
        ]
        return ", ".join([*penalties, f"size {int(found['size'])}"])
