"""What `average_models` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd
from scipy.special import ndtri

from parsubset.arrays import Floats
from parsubset.design.design import Design
from parsubset.options.kinds import Choice
from parsubset.options.shown import AveragePlot
from parsubset.report.headings import heading_of
from parsubset.report.page import Page, columns_of
from parsubset.results.averaging import Mixture, digits
from parsubset.results.coefficients import LEVEL
from parsubset.results.stored import Content, Stored, as_arrays, design_content
from parsubset.search.ranked import Stats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 60
EXACT = 1e-8  # bounds so narrow are rounding
SHARES = ["probability", "low", "high", "error"]


@dataclass(frozen=True, eq=False, repr=False)
class Average(Stored):
    """All the allowed models, weighed together.

    Attributes
    ----------
    table : DataFrame
        A row a column, with the `probability` that its term is in the model. `low` and `high` are
        proven bounds on that, and `error` is its standard error if it was sampled. `coef` and
        `stderr` are over all models, with 0 where one lacks the column.
    terms : DataFrame
        The same probabilities, with a row a term.
    models : DataFrame
        The likeliest models: their `terms`, `size` and `probability` among all.
    sizes : Series
        The probability of each size.
    stats : named tuple
        The `nodes`, `tasks` and `seconds` of the proof, and whether it `finished`.

    Examples
    --------
    >>> import parsubset
    >>> x = [[1, 5], [2, 3], [3, 8], [4, 1], [5, 4]]
    >>> parsubset.average_models(x, [3.1, 4.9, 7.0, 9.1, 10.9], criterion="aic").sizes.round(2)[2]
    np.float64(0.29)
    """

    table: pd.DataFrame
    terms: pd.DataFrame
    models: pd.DataFrame
    sizes: pd.Series
    stats: Stats
    _intercepts: pd.DataFrame  # their `coef` and `stderr`
    _weighed_by: str
    _design: Design
    _mixture: Mixture

    _kind = "average"

    @property
    def coef(self) -> pd.Series:
        """The averaged coefficients, with any intercept."""
        return self._estimates["coef"]

    @property
    def stderr(self) -> pd.Series:
        """Their standard errors, which count the spread between the models too."""
        return self._estimates["stderr"]

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Each averaged coefficient's normal interval, from `low` to `high`."""
        LEVEL.check("level, the coverage,", level)
        reach = ndtri((1 + level) / 2) * self.stderr
        return pd.DataFrame({"low": self.coef - reach, "high": self.coef + reach})

    def predict(
        self, new: Any, *, kind: Literal["response", "link"] = "response", offset: Any = None
    ) -> Floats:
        """The models' predictions for each new row, averaged by their probabilities."""
        return self._mixture.predict(self._design, new, kind, offset)

    def plot(self, kind: AveragePlot = "probabilities", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the terms' "probabilities", or those of the "sizes"."""
        from parsubset.report import average_plots

        Choice("", AveragePlot).check("plot", kind)
        if kind == "sizes":
            return average_plots.sizes(self.sizes, ax)
        return average_plots.probabilities(self.terms, "Probability of being in the model", ax)

    def with_data(self, data: Any) -> Self:
        """The same, since an average needs no rows."""
        return self

    @cached_property
    def _estimates(self) -> pd.DataFrame:
        return pd.concat([self._intercepts, self.table[["coef", "stderr"]]])

    def _page(self) -> Page:
        shown = self.table.sort_values("probability", ascending=False, kind="stable", key=digits)
        width, notes = (shown["high"] - shown["low"]).max(), []
        if shown["error"].any():
            notes.append("The probabilities were sampled, and `error` is their standard error.")
        if width > EXACT and (shown["high"] - shown["low"]).min() < 0.99:
            notes.append("Each probability is proven to lie from `low` to `high`.")
        else:
            shown = shown.drop(columns=["low", "high"])
            notes += ["The probabilities are exact."] * bool(width <= EXACT)
        shown = shown if shown["error"].any() else shown.drop(columns="error")
        notes.append(f"The mean size is {self.sizes @ self.sizes.index:.3g}.")
        if len(shown) > MOST_ROWS:
            notes.append(f"Showing the leading {MOST_ROWS} of {len(shown):,} rows.")
        shown = shown.head(MOST_ROWS)
        shown = shown.assign(**shown.filter(SHARES).map("{:.4f}".format))
        heading = heading_of(self._design, f"Average by {self._weighed_by}")
        return Page(heading, columns_of(shown, labels=True), notes)

    def _content(self) -> Content:
        frames = {"table": self.table, "terms": self.terms, "intercepts": self._intercepts}
        linear, shares = self._mixture
        return {
            "kind": self._kind,
            **design_content(self._design),
            **{
                name: {"rows": list(frame.index), "columns": as_arrays(dict(frame.items()))}
                for name, frame in frames.items()
            },
            "models": {"terms": self.models["terms"].tolist()}
            | as_arrays(dict(self.models[["size", "probability"]].items())),
            "sizes": self.sizes.to_numpy(),
            "stats": self.stats._asdict(),
            "weighed_by": self._weighed_by,
            "linear": as_arrays(linear._asdict()),
            "shares": shares,
        }
