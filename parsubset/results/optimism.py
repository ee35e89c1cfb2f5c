"""What `validate` returns."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from parsubset.options.kinds import Choice
from parsubset.options.shown import ValidationPlot
from parsubset.report.headings import heading_of
from parsubset.report.page import Page, columns_of
from parsubset.report.text import count, joined
from parsubset.results.model import Model
from parsubset.results.result import Result
from parsubset.results.stored import Content, Stored

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TERMS = 15  # in a note


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Stored):
    """How the chosen model would do on new rows, by the bootstrap of its whole search.

    Attributes
    ----------
    result : Result
        The search of all the rows.
    table : DataFrame
        A row for each measure of `Model.score`: its `apparent` value, the mean `optimism` of the
        samples, and the first less the second, `corrected`.
    calibration : DataFrame
        The same three for the smoothed mean outcome at some `predicted` values, by outcome.
    frequency : Series
        The share of the samples that chose each term, the most frequent first.
    samples : int
        Those that gave a model.
    times : tuple of float
        Those of a Cox model's Brier score, if any were given.
    """

    result: Result
    table: pd.DataFrame
    calibration: pd.DataFrame
    frequency: pd.Series
    samples: int
    _remarks: tuple[str, ...] = ()
    times: tuple[float, ...] = ()

    _kind = "optimism"

    @property
    def model(self) -> Model:
        """The model that the search chose from all the rows."""
        return self.result.model_at(0)

    def with_data(self, data: Any) -> "Validation":
        """The same, with its training rows from a frame or a pair (X, y)."""
        return replace(self, result=self.result.with_data(data))

    def plot(self, kind: ValidationPlot = "calibration", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the apparent and corrected "calibration", or each term's "frequency".

        Returns
        -------
        Matplotlib axes

        Examples
        --------
        >>> import numpy as np, parsubset
        >>> from matplotlib.figure import Figure
        >>> x = np.random.default_rng(0).normal(size=(60, 4))
        >>> checked = parsubset.validate(x[:, :3], x[:, 1] + x[:, 3], samples=10)
        >>> checked.plot(ax=Figure().subplots()).get_xlabel()
        'Predicted y'
        """
        from parsubset.report import judging_plots

        Choice("", ValidationPlot).check("plot", kind)
        if kind == "frequency":
            return judging_plots.frequency(self.frequency, self.model.terms, ax)
        has_events = self.result._design.family.has_events
        return judging_plots.corrected_calibration(self.calibration, has_events, ax)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        data: Any = None,
        external: Any = None,
        times: Any = None,
    ) -> None:
        """Write `Result.report`, with this validation in it.

        Examples
        --------
        >>> import numpy as np, parsubset, pathlib, tempfile
        >>> x = np.random.default_rng(0).normal(size=(60, 4))
        >>> checked = parsubset.validate(x[:, :3], x[:, 1] + x[:, 3], samples=10)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     checked.report(page := pathlib.Path(folder, "report.html"))
        ...     "10 bootstrap samples" in page.read_text(encoding="utf-8")
        True
        """
        self.result.report(path, data=data, validation=self, external=external, times=times)

    def _page(self) -> Page:
        design, terms = self.result._design, self.model.terms
        heading = heading_of(design, f"Validation by {count(self.samples, 'bootstrap sample')}")
        shares = {term: f"{term} ({share:.0%})" for term, share in self.frequency.items()}
        own = [text for term, text in shares.items() if term in terms]
        rivals = [shares[term] for term in shares if term not in terms and self.frequency[term]]
        notes = [
            "Each sample repeats the whole search. `corrected` is what to expect on new "
            f"{'clusters' if design.response.clusters else 'rows'} of the same kind.",
            f"The model's terms, and how often the samples chose them: {joined(own)}.",
            *[f"Others: {joined(rivals, MOST_TERMS)}."] * bool(rivals),
            *self._remarks,
        ]
        return Page(heading, columns_of(self.table, labels=True), notes)

    def _content(self) -> Content:
        frames = {
            "table": self.table,
            "calibration": self.calibration,
            "frequency": self.frequency.to_frame(),
        }
        return {
            "kind": self._kind,
            "search": self.result._content(),
            "samples": self.samples,
            "remarks": self._remarks,
            "times": self.times,
        } | {
            name: {
                "label": frame.index.name,
                "index": list(frame.index),
                "columns": list(frame.columns),
                "values": frame.to_numpy(),
            }
            for name, frame in frames.items()
        }
