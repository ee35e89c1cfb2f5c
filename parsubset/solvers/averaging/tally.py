"""What a pass over the tree adds up, and what that proves.

A tally is an array [row, place] of logarithms. Most rows have a place for each column, and then one
for all models or for the intercept.
"""

from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats

FOUND = 0  # the weight of the models that were met
BY_SIZE = 1
ASIDE_WITH, ASIDE_WITHOUT = 2, 3  # bounds on the weight that was set aside
ROUNDING = 4  # a bound on the error of the weight found, in the last place alone
# Over the models that are heavy enough to be fitted: their weight, and the coefficients' moments.
FITTED, FIRST, NEGATIVE_FIRST, SECOND = 5, 6, 7, 8
THRESHOLD = 9  # the pass's own, in the last place
ROWS = 10


def nothing(k: int) -> Floats:
    return np.full((ROWS, k + 1), -np.inf)


@np.errstate(divide="ignore")
def logs_of(sums: Floats, log_unit: float) -> Floats:
    """From plain sums, whose `FIRST` row has signs."""
    sums[NEGATIVE_FIRST] = -sums[FIRST]
    return np.log(np.maximum(sums, 0)) + log_unit


class Shares(NamedTuple):
    """Each column's share of the weight found, and bounds on its share of all."""

    found: Floats
    low: Floats
    high: Floats

    @classmethod
    @np.errstate(invalid="ignore")
    def of(cls, tally: Floats) -> "Shares":
        sums = np.exp(np.minimum(tally - tally[FOUND, -1], 700.0))
        found, doubt = sums[FOUND, :-1].clip(0, 1), sums[ROUNDING, -1]
        low = found / (1 + sums[ASIDE_WITHOUT, :-1]) - doubt
        high = 1 - (1 - found) / (1 + sums[ASIDE_WITH, :-1]) + doubt
        return cls(found, np.fmax(low, 0), np.fmin(high, 1))

    @property
    def width(self) -> float:
        return float((self.high - self.low).max(initial=0))


def log_odds_aside(tally: Floats, least_total: float) -> float:
    """About the log of the widest bound, but it keeps growing with what was set aside."""
    found = np.nan_to_num(Shares.of(tally).found, nan=0.5)
    with np.errstate(divide="ignore"):
        sides = np.log([1 - found, found]) + tally[[ASIDE_WITH, ASIDE_WITHOUT], :-1]
    return float(np.logaddexp(*sides).max(initial=-np.inf) - max(tally[FOUND, -1], least_total))
