"""What a result remembers of its data, and how it predicts."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.data.encoding import Encoding
from parsubset.data.preparing import read_again
from parsubset.data.reduce import Reduction
from parsubset.data.response import Response
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.options.shown import Kind
from parsubset.report.text import count, printable

# The same rows give the same column sums to many more digits than this.
SAME_DATA = 1e-9
# Reductions by other blocks or another algorithm agree better than this.
SAME_REDUCTION = 1e-6


class Linear(NamedTuple):
    """Some models' linear predictors. Centring keeps digits that an intercept would cancel."""

    columns: Ints  # those that any of the models has
    centre: Floats
    levels: Floats  # [model, output]
    slopes: Floats  # [model, column, output]

    def at(self, x: Floats, offset: Floats | None = None) -> Floats:
        """η [row, model, output] from those columns. A gap spoils only the models that use it."""
        gaps = np.isnan(x)
        eta = np.tensordot(np.where(gaps, 0, x - self.centre), self.slopes, (1, 1)) + self.levels
        if gaps.any():
            eta[gaps @ self.slopes.any(axis=2).T] = np.nan
        return eta if offset is None else eta + offset[:, None, None]

    def on(self, design: Design, rows: Ints | slice = slice(None)) -> Floats:
        """η for rows of a design."""
        offset = None if design.offset is None else design.offset[rows]
        return self.at(design.columns(self.columns, rows), offset)


@dataclass(frozen=True, eq=False)
class Training:
    encoding: Encoding
    family: Family
    response: Response
    intercept: bool  # whether a model has one among its coefficients
    n: int
    dropped: int
    rows: Design | None = None
    fingerprint: Floats | None = None  # of rows that are no longer here

    @classmethod
    def of(cls, design: Design, family: Family) -> "Training":
        return cls(
            design.encoding,
            family,
            design.response,
            intercept=design.intercept and family.has_intercept,
            n=design.n,
            dropped=design.dropped,
            rows=design if design.in_memory else None,
        )

    def without_rows(self) -> "Training":
        """Fit to be stored or passed around."""
        if self.rows is None:
            return self
        return replace(self, rows=None, fingerprint=self.rows.fingerprint())

    def with_rows(self, data: Any, reduction: Reduction | None = None) -> "Training":
        """With the training rows, read again from a frame or a pair (X, y), if there is one.

        Dask data and files of format 1 leave no fingerprint, so their `reduction` is the check.
        """
        if data is None:
            return self
        centred = self.intercept or not self.family.has_intercept
        rows = read_again(data, self.encoding, self.response, centred)
        if rows.n != self.n:
            raise InputError(f"data has {rows.n:,} complete rows, but the fit had {self.n:,}")
        known = self.without_rows().fingerprint
        if known is not None:
            same = np.allclose(rows.fingerprint(), known, SAME_DATA, 0)
        else:
            same = reduction is None or _agree(rows.reduction, reduction)
        if not same:
            raise InputError("data has other values or weights than the rows that were fitted")
        return replace(self, rows=rows)

    def require_rows(self, need: str) -> Design:
        if self.rows is None:
            raise InputError(
                f"{need} needs the rows, which saved results, estimators and searches of Dask data "
                "do not keep; give them with load(file, data=), with_data(data) or --data FILE"
            )
        return self.rows

    def check_kind(self, kind: Kind) -> None:
        kinds = ["response", "link", "class"] if self.response.classes else ["response", "link"]
        if kind not in kinds:
            raise InputError(f"kind must be one of {', '.join(kinds)}, not {kind!r}")

    def predict(self, linear: Linear, new: Any, kind: Kind, offset: Any) -> np.ndarray:
        """[row, model], or [row, model, output], from raw rows."""
        self.check_kind(kind)
        eta = linear.at(*self.encode(new, linear.columns, offset))
        if kind == "class":
            return self._classes(eta)
        values = eta if kind == "link" else self.family.mean(eta)
        return values if values.shape[2] > 1 else values[:, :, 0]

    def encode(self, new: Any, columns: Ints, offset: Any) -> tuple[Floats, Floats | None]:
        """These predictors of new rows, and their offset."""
        table = self.encoding.table_of(new)
        return self.encoding.transform(table, columns), self.response.offset_of(table, offset)

    def subject(self) -> str:
        """The response, with its family and its event."""
        details = [] if self.family.linear else [self.family.name]
        if self.response.event is not None:
            details.append(f"the event is {self.response.event!r}")
        name = self.response.name
        return printable(f"{name} ({'; '.join(details)})" if details else name)

    def heading(self, method: str) -> str:
        """What was done, to how much data."""
        candidates = count(self.encoding.candidates, "candidate")
        text = f"{method} for {self.subject()}: {candidates}, {count(self.n, 'row')}"
        if self.dropped:
            text += f" ({self.dropped:,} more dropped for missing values)"
        return text

    def _classes(self, eta: Floats) -> np.ndarray:
        """The likeliest label, or None in a gap."""
        chosen = eta.argmax(axis=2) if eta.shape[2] > 1 else (eta[:, :, 0] > 0).astype(int)
        labels = pd.Series(self.response.classes).to_numpy()[chosen]
        unknown = np.isnan(eta[:, :, 0])
        return np.where(unknown, np.array(None), labels) if unknown.any() else labels


def _agree(one: Reduction, other: Reduction) -> bool:
    """In each column's mean, length and correlation with the response."""
    return (
        np.allclose(one.scales, other.scales, SAME_REDUCTION, 0)
        and np.allclose(one.means / one.scales, other.means / one.scales, atol=SAME_REDUCTION)
        and np.allclose(one.r[:, -1] @ one.r, other.r[:, -1] @ other.r, 0, SAME_REDUCTION)
    )
