"""What the families share whose response is one of several classes. y is the class's number."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, known_labels, labels_of
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.base import Family, Predictor, Reading
from parsubset.families.measures import Outcome, of_events

MOST_CLASSES = 200  # the Hessian has a row for each


class ClassFamily(Family):
    """The mean is each class's probability."""

    ratio = "odds ratio"
    has_classes = has_events = True

    @abstractmethod
    def log_chances(self, eta: Floats) -> Floats: ...

    def read(self, response: Response, rows: Complete) -> Reading:
        if response.classes:
            return response, {"y": known_labels(response.variables[0], rows.y, response.classes)}
        y, classes = labels_of(response.variables[0], rows.y)
        return replace(response, classes=classes), {"y": y}

    def check(self, sample: Sample, response: Response) -> None:
        name, classes = response.name, response.classes
        if len(classes) < 2:
            raise InputError(
                f"{name!r} is constant at {classes[0]!r} in the {sample.n:,} rows used: it needs "
                "2 classes or more"
            )
        if len(classes) > MOST_CLASSES:
            raise InputError(f"{name!r} has {len(classes):,} classes; the limit is {MOST_CLASSES}")
        if len(classes) > max(sample.n / 2, 2):
            raise InputError(
                f"the response has {len(classes)} classes in {sample.n} rows, so most cannot be "
                "learnt; for a measurement, use family='gaussian'"
            )
        if not (counts := np.bincount(sample.y.astype(int), minlength=len(classes))).all():
            raise InputError(f"no row has the class {classes[counts.argmin()]!r}")

    def outputs(self, response: Response) -> tuple[Any, ...]:
        return response.classes

    def single_events(self, sample: Sample) -> Floats:
        return sample.y

    def sample_size(self, sample: Sample) -> int:
        """As in polr and multinom, whose weights count cases."""
        return max(round(sample.mass.sum()), sample.n)

    def evidence(self, sample: Sample) -> int:
        return super().evidence(sample) * self.sample_size(sample) // sample.n

    def mean(self, eta: Floats) -> Floats:
        return np.exp(self.log_chances(eta))

    def residuals(self, sample: Sample, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta)
        variance = mean * (1 - mean) / sample.mass[:, None]
        return (sample.y[:, None] == np.arange(mean.shape[1])) - mean, variance

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        logs = self.log_chances(eta(test))[np.arange(len(test)), :, sample.y[test].astype(int)]
        return -2 * sample.mass[test, None] * logs

    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        chances = self.mean(eta)
        return [
            Outcome(str(label), 1.0 * (sample.y == j), chances[:, j], sample.mass)
            for j, label in enumerate(response.classes)
        ]

    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        return of_events(outcomes)

    def as_categories(self, sample: Sample, response: Response, index: pd.Index) -> pd.Series:
        """The response for statsmodels."""
        if sample.weights is not None:
            raise InputError(f"statsmodels has no {self.name} model with weights")
        cells = pd.Categorical.from_codes(sample.y.astype(int), response.classes, ordered=True)
        return pd.Series(cells, index, name=response.name)
