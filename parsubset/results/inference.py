"""What `infer` returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parsubset.report.page import Page, Printed, columns_of
from parsubset.report.text import count
from parsubset.results.training import Training

MOST_ROWS = 60  # beyond that, the columns that were never chosen are not printed


@dataclass(frozen=True, eq=False, repr=False)
class Inference(Printed):
    """P-values and intervals that hold after selection.

    Attributes
    ----------
    table : DataFrame
        A row a column. `pvalue` is that of its `term`'s joint test, adjusted for all the tests.
        The intervals from `low` to `high` cover together, and are infinite for a term that was
        seldom chosen. `frequency` is the share of the splits that chose the term.
    """

    table: pd.DataFrame
    training: Training
    splits: int
    level: float

    def page(self) -> Page:
        table, ratio = (
            self.table.sort_values(["pvalue", "frequency"], ascending=[True, False], kind="stable"),
            self.training.family.ratio,
        )
        shown = table.drop(columns="term")
        if len(table) > MOST_ROWS:
            shown = shown[shown["frequency"] > 0].head(MOST_ROWS)
        notes = [
            f"The p-values allow for the selection and for all the tests, and the {self.level:.4g} intervals "
            "cover together. A term that was seldom chosen has no evidence either way.".replace(
                f"{self.level:.4g}", f"{100 * self.level:.4g}%"
            )
        ]
        if table["term"].duplicated().any():
            notes.append("The columns of one term share its joint test.")
        if ratio:
            with np.errstate(over="ignore"):
                shown = shown.assign(
                    **{f"ratio {end}": np.exp(shown[end]) for end in ("low", "high")}
                )
            notes.append(f"The last two columns bound the {ratio}.")
        notes += [f"Showing the leading {len(shown)} of {len(table):,} columns."] * (
            len(shown) < len(table)
        )
        shown = shown.map(lambda value: float(f"{value:.4g}"))
        return Page(
            self.training.heading(f"Inference by {count(self.splits, 'sample split')}"),
            columns_of(shown, labels=True),
            notes,
        )
