"""How well predictions agree with what happened."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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

    def measure(self, name: str, **options: Any) -> float:
        """By this function of `sklearn.metrics`."""
        from sklearn import config_context, metrics

        if not (self.weights.any() and np.isfinite(self.predicted).all()):
            return np.nan
        with config_context(assume_finite=True, skip_parameter_validation=True):
            function = getattr(metrics, name)
            return function(self.observed, self.predicted, sample_weight=self.weights, **options)

    @property
    def mean_square(self) -> float:
        """Of an event, Brier's score."""
        total = self.weights.sum()
        with np.errstate(over="ignore"):
            squares = (self.observed - self.predicted) ** 2
        return float(self.weights @ squares / total) if total else np.nan

    @property
    def auc(self) -> float:
        tied = self._replace(predicted=self.predicted.round(TIED_DECIMALS))
        return tied.measure("roc_auc_score") if self.varies else np.nan


def of_events(events: Sequence[Outcome]) -> dict[str, float]:
    """The mean AUC of those that some rows have and others lack, and the sum of Brier's scores."""
    areas = [event.auc for event in events if event.varies]
    return {
        "auc": float(np.mean(areas)) if areas else np.nan,
        "brier": sum(event.mean_square for event in events),
    }
