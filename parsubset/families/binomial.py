"""Logistic regression. y is the share of successes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, logit, xlogy

from parsubset.arrays import Floats
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, events, known_labels, not_negative, numbers
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.base import Chord, Reading, Row
from parsubset.families.exponential import RowFamily
from parsubset.families.measures import Outcome, of_events


def logistic(successes: Any, failures: Any, eta: Any) -> Row:
    """Minus the log-likelihood, its negative gradient, and the chances of success and failure."""
    above, below = np.maximum(eta, 0.0), np.maximum(0.0 - eta, 0.0)
    odds = np.exp(0.0 - above - below)  # of the rarer outcome, so that nothing overflows or cancels
    common, is_likely = 1.0 / (1.0 + odds), np.heaviside(eta, 1.0)
    success = np.where(is_likely, common, odds * common)
    failure = np.where(is_likely, odds * common, common)
    loss = successes * below + failures * above + (successes + failures) * np.log1p(odds)
    return loss, successes * failure - failures * success, success, failure


class Binomial(RowFamily):
    name = "binomial"
    greatest_mean = 1.0
    title = "logistic regression"
    ratio = "odds ratio"
    widths = (1, 2)
    wanted = "one column, or successes and failures"
    pairing = "cbind"
    has_events = True

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        loss, residual, success, failure = logistic(y, 1.0 - y, eta)
        return loss + known, residual, success * failure, success * failure

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        _, _, success, failure = logistic(y, y, eta)
        return failure, failure, success

    def known(self, y: Floats) -> Floats:
        """The log-likelihood where the mean is y."""
        is_binary = not np.vdot(y, 1 - y)
        return np.zeros_like(y) if is_binary else xlogy(y, y) + xlogy(1 - y, 1 - y)

    def magnitude(self, y: Floats) -> Floats:
        return np.ones_like(y)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def null_intercept(self, sample: Sample) -> float:
        return float(logit(np.average(sample.y, weights=sample.mass)) - sample.offsets.mean())

    def read(self, response: Response, rows: Complete) -> Reading:
        first = response.variables[0]
        if len(response.variables) == 2:
            successes, failures = (not_negative(v, rows.y, "a count") for v in response.variables)
            trials = successes + failures
            return response, {"y": successes / np.where(trials > 0, trials, 1), "trials": trials}
        cells = first.cells(rows.y)
        # Shares need their trials as weights, unless the family is quasi.
        may_be_shares = (self.quasi or rows.weights is not None) and cells.dtype.kind == "f"
        if may_be_shares and cells.between(0, 1).all() and not cells.isin([0, 1]).all():
            return response, {"y": numbers(first, rows.y)}
        if response.classes:
            return response, {"y": known_labels(first, rows.y, response.classes)}
        y, classes = events(first, rows.y, response.event)
        if len(classes) < 2:
            raise InputError(
                f"{first.label!r} is constant at {classes[0]!r} in the {len(y):,} rows used: it "
                "needs 2 classes"
            )
        return replace(response, classes=classes, event=classes[-1]), {"y": y}

    def has_event(self, response: Response) -> bool:
        return bool(response.classes)

    def check(self, sample: Sample, response: Response) -> None:
        if (sample.y == sample.y[0]).all():
            raise response.constant(sample.n)

    def single_events(self, sample: Sample) -> Floats | None:
        return None if sample.trials is not None or sample.y @ (1 - sample.y) else sample.y

    def likelihood_constant(self, sample: Sample) -> float:
        """As in R, weights are the trials unless the response has its own."""
        if not sample.y @ (1 - sample.y):
            return 0.0
        trials = sample.mass if sample.trials is None else sample.trials
        successes = trials * sample.y
        ways = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
        return -2 * float(sample.mass @ (ways / trials + self.known(sample.y)))

    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        """A share is a success and a failure, each with its part of the weight."""
        weights = (sample.mass * [sample.y, 1 - sample.y]).ravel()
        failed, rows = np.divmod(kept := np.flatnonzero(weights), sample.n)
        return [Outcome(response.name, 1.0 - failed, self.mean(eta[rows, 0]), weights[kept])]

    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        return of_events(outcomes)

    def in_statsmodels(self, families: Any) -> Any:
        return families.Binomial()


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    title = "quasi-binomial logistic regression"
    quasi = estimates_dispersion = True
