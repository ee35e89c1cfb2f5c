"""The rules that a model's own fit must keep, in a solver's units. judge.py applies them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag

import numpy as np
from scipy import special

from parsubset.arrays import Floats, Ints


class Rule(IntFlag):
    """Each is named as its keyword."""

    signs = 1
    bounds = 2
    max_vif = 4
    max_correlation = 8
    max_pvalue = 16


@dataclass(frozen=True, eq=False)
class RuleBook:
    """A rule that was not given is infinite."""

    signs: Floats  # by column; 0 leaves it free
    low: Floats
    high: Floats
    max_vif: float
    max_correlation: float
    max_pvalue: float
    freedom: float  # the null model's residual degrees of it, or infinite if the dispersion is 1
    unit: float  # of the loss
    correlations: Floats | None = None  # of all the columns, unless they are too many
    # From a model's columns to its slopes over their errors' root, if those errors are robust
    robust: Callable[[Ints], tuple[Floats, Floats]] | None = None

    @property
    def ranges(self) -> tuple[Floats, Floats]:
        """Where each coefficient lies in an allowed model, which may also leave it at 0."""
        least = np.where(self.signs > 0, 0, np.minimum(self.low, 0))
        return least, np.where(self.signs < 0, 0, np.maximum(self.high, 0))

    def critical_values(self, widths: Ints, largest: int) -> Floats:
        """[a term's width, its model's size]: the least Wald statistic that passes."""
        table, widths = (
            np.zeros((widths.max(initial=1) + 1, largest + 1)),
            np.unique(widths)[:, None],
        )
        if self.freedom == np.inf:
            table[widths[:, 0]] = special.chdtri(widths, self.max_pvalue)
        else:
            left = self.freedom - np.arange(largest + 1)
            share = special.betainccinv(widths / 2, left / 2, self.max_pvalue)
            table[widths[:, 0]] = np.where(left > 0, left * share / (1 - share), np.inf)
        return table
