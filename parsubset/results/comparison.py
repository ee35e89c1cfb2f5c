"""The table that `compare` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from parsubset.design.design import Design
from parsubset.report.headings import heading_of
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import count, percent
from parsubset.results.model import Model
from parsubset.results.path import PathModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printed):
    """What `compare` found.

    Attributes
    ----------
    table : DataFrame
        One row a method. `error` and `stderr` are its held-out loss. `size` and `rss` (or
        `deviance`) are those of its model of all the rows. No subset of that size has an RSS below
        `lower_bound`, which is the optimum itself where `optimum_proven`. `above_optimum` is
        rss / lower_bound − 1, and `refit_above_optimum` is that for least squares on the same
        predictors, which shows the cost of the selection without that of the shrinkage.
    models : dict
        Each method's model of all the rows.
    """

    table: pd.DataFrame
    models: dict[str, Model | PathModel]
    _design: Design
    _folds: int
    _remarks: tuple[str, ...]

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's held-out error, with its loss above the optimum in a panel beside.

        Returns
        -------
        Matplotlib axes
            Those of the errors.
        """
        from parsubset.report.curve_plots import comparison

        family = self._design.family
        loss = "RSS" if family.linear else "Deviance"
        return comparison(self.table, self._percents("above_optimum"), family.error_name, loss, ax)

    def _page(self) -> Page:
        family = self._design.family
        shown = self.table[["method", "error", "stderr", "size", family.loss_name]].assign(
            excess=self._percents("above_optimum"), refitted=self._percents("refit_above_optimum")
        )
        loss = "RSS" if family.linear else "deviance"
        notes = [
            f"`error` is the {family.error_name} on rows that neither the fit nor its tuning saw.",
            f"`excess` is the {loss} above the proven optimum of that size; `refitted` is the same "
            "for the method's predictors without a penalty.",
        ]
        if not self.table["optimum_proven"].all():
            notes.append(
                "Where they have <=, the exact search did not finish in its time limit: they are "
                "against a lower bound."
            )
        method = f"{count(len(shown), 'method')} by nested {self._folds}-fold cross-validation"
        return Page(heading_of(self._design, method), columns_of(shown), [*notes, *self._remarks])

    def _percents(self, column: str) -> pd.Series:
        pairs = zip(self.table[column].round(3), self.table["optimum_proven"], strict=True)
        return pd.Series([percent(share, "" if proven else "<=") for share, proven in pairs])
