"""The table that `compare` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.report import tables as report
from parsubset.results.model import Model
from parsubset.results.path import PathModel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(report.Report):
    """What `compare` found.

    Attributes
    ----------
    table : DataFrame
        One row a method. `error` and `stderr` are its held-out mean squared error. `size` and
        `rss` are those of its model of all the rows. No subset of that size has an RSS below
        `lower_bound`, which is the optimum itself where `optimum_proven`. `above_optimum` is
        rss / lower_bound − 1, and `refit_above_optimum` is that for least squares on the same
        predictors, which shows the cost of the selection without that of the shrinkage.
    models : dict
        Each method's model of all the rows.
    """

    table: pd.DataFrame
    models: dict[str, Model | PathModel]
    subject: str
    unfinished: dict[str, str]  # why a method's tuning fell short

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each method's held-out error, with its RSS above the optimum in a panel beside."""
        from parsubset.selection.plots import draw_comparison

        return draw_comparison(self, ax)

    def heading(self) -> str:
        """What was compared."""
        return self.subject

    def shown(self) -> pd.DataFrame:
        """The table as it is printed."""
        table, signs = self.table, np.where(self.table["optimum_proven"], "", "<=")
        percents = {
            label: [f"{sign}{share:.1%}" for sign, share in zip(signs, table[name], strict=True)]
            for label, name in [("excess", "above_optimum"), ("refitted", "refit_above_optimum")]
        }
        return table[["method", "error", "stderr", "size", "rss"]].assign(**percents)

    def notes(self) -> list[str]:
        """What the columns mean, and what qualifies them."""
        notes = [
            "`error` is the mean squared error on rows that neither the fit nor its tuning saw.",
            "`excess` is the RSS above the proven optimum of that size; `refitted` is the same "
            "for least squares on the method's predictors.",
        ]
        if not self.table["optimum_proven"].all():
            notes.append(
                "Where they have <=, the exact search did not finish in its time limit: they are "
                "against a lower bound."
            )
        return notes + [f"Some fits of {name} {why}." for name, why in self.unfinished.items()]
