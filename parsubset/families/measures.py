"""How well predictions agree with what happened.

scikit-learn has R², the AUC and Brier's score too, and the tests hold these against it. Its checks
of the input take longer than a bootstrap sample's whole search.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats

# Equal rows may get predictions that differ in the last digits, and must still tie.
TIED_DECIMALS = 11


class Outcome(NamedTuple):
    """An amount, or an event as 0 and 1, beside its predicted mean."""

    name: str
    observed: Floats
    predicted: Floats
    weights: Floats

    @property
    def varies(self) -> bool:
        observed = self.observed[self.weights > 0]
        return bool(len(observed) and np.ptp(observed))

    @property
    def mean_square(self) -> float:
        """Of an event, Brier's score."""
        total = self.weights.sum()
        with np.errstate(over="ignore"):
            squares = (self.observed - self.predicted) ** 2
        return float(self.weights @ squares / total) if total else np.nan

    @property
    def r2(self) -> float:
        deviations = self.observed - np.average(self.observed, weights=self.weights)
        variance = float(np.average(deviations**2, weights=self.weights))
        return 1 - self.mean_square / variance if self.varies else np.nan

    @property
    def auc(self) -> float:
        if not self.varies:
            return np.nan
        ranks = np.unique(self.predicted.round(TIED_DECIMALS), return_inverse=True)[1]
        events = np.bincount(ranks, self.weights * self.observed)
        others = np.bincount(ranks, self.weights * (1 - self.observed))
        return float(events @ (others.cumsum() - others / 2) / events.sum() / others.sum())


def of_events(events: Sequence[Outcome]) -> dict[str, float]:
    """The mean AUC of those that some rows have and others lack, and the sum of Brier's scores."""
    areas = [event.auc for event in events if event.varies]
    return {
        "auc": float(np.mean(areas)) if areas else np.nan,
        "brier": sum(event.mean_square for event in events),
    }
