"""What `infer` returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsubset.design.design import Design
from parsubset.report.headings import heading_of
from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import count

MOST_ROWS = 60


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Printed):
    """P-values and intervals that hold after selection.

    Attributes
    ----------
    table : DataFrame
        A row a column. `pvalue` is that of its `term`'s joint test, adjusted for all the tests.
        The intervals from `low` to `high` cover together, and are infinite for a term that was
        seldom chosen. `frequency` is the share of the splits that chose the term.
    splits : int
    level : float
    """

    table: pd.DataFrame
    _design: Design
    splits: int
    level: float

    def _page(self) -> Page:
        shown = self.table.sort_values(["pvalue", "frequency"], ascending=[True, False])
        shown = shown.drop(columns="term")
        notes = [
            "The p-values allow for the selection and for all the tests, and the "
            f"{100 * self.level:.4g}% intervals cover together. A term that was seldom chosen has "
            "no evidence either way."
        ]
        if self.table["term"].duplicated().any():
            notes.append("The columns of one term share its joint test.")
        if never := int((shown["frequency"] == 0).sum()):
            notes.append(f"`table` also has {count(never, 'column')} that no split chose.")
        shown = shown[shown["frequency"] > 0]
        if len(shown) > MOST_ROWS:
            notes.append(f"Showing the leading {MOST_ROWS} of {len(shown):,} that were chosen.")
        shown = shown.head(MOST_ROWS).copy()
        if ratio := self._design.family.ratio:
            with np.errstate(over="ignore"):
                shown[["ratio_low", "ratio_high"]] = np.exp(shown[["low", "high"]])
            notes.append(f"The last two columns bound the {ratio}.")
        heading = heading_of(self._design, f"Inference by {count(self.splits, 'sample split')}")
        return Page(heading, columns_of(shown, labels=True), notes)
