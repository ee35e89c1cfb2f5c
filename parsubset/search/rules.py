"""The rules that a model's own fit must keep, in a solver's units. judge.py applies them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntFlag
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from parsubset.arrays import Bools, Floats, Ints
from parsubset.fitting.wald import widest_term


class Rule(IntFlag):
    """Each is named as its keyword."""

    signs = 1
    bounds = 2
    max_vif = 4
    max_correlation = 8
    max_pvalue = 16


class OwnFit(NamedTuple):
    """A model's slopes as its `Estimate` has them."""

    slopes: Floats
    root: Floats  # of their covariance
    hopeless: Bools  # whether each one's term breaks a rule in every model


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
    own_fit: Callable[[Ints], OwnFit] | None = None  # from a model's columns
    robust: bool = False  # whether a kernel has other errors
    by_proxy: bool = False  # or other slopes too, in other units
    clusters: int = 0  # of those errors

    def widened(self, outputs: int) -> "RuleBook":
        """For columns that are repeated for each output."""
        table: Any = (
            None if self.correlations is None else np.kron(self.correlations, np.eye(outputs))
        )
        own_fit = self.own_fit and partial(_of_repeated, self.own_fit, outputs)
        by_column = {name: getattr(self, name).repeat(outputs) for name in ("signs", "low", "high")}
        return replace(self, correlations=table, own_fit=own_fit, **by_column)

    @property
    def ranges(self) -> tuple[Floats, Floats]:
        """Where each coefficient lies in an allowed model, which may also leave it at 0."""
        least, most = np.minimum(self.low, 0), np.maximum(self.high, 0)
        if self.by_proxy:
            least[least < 0], most[most > 0] = -np.inf, np.inf
        return np.where(self.signs > 0, 0, least), np.where(self.signs < 0, 0, most)

    def critical_values(self, widths: Ints, largest: int) -> Floats:
        """[a term's width, its model's size]: the least Wald statistic that passes."""
        table, widths = (
            np.zeros((widths.max(initial=1) + 1, largest + 1)),
            np.unique(widths)[:, None],
        )
        if self.freedom == np.inf and not self.clusters:
            table[widths[:, 0]] = special.chdtri(widths, self.max_pvalue)
        else:
            left = self.freedom - np.arange(largest + 1)
            if self.clusters:
                has_test = widths <= widest_term(self.clusters)
                left = np.full(largest + 1, self.clusters - 1) * has_test
            share = special.betainccinv(widths / 2, left / 2, self.max_pvalue)
            table[widths[:, 0]] = np.where(left > 0, left * share / (1 - share), np.inf)
        return table


def _of_repeated(function: Callable[[Ints], Any], outputs: int, columns: Ints) -> Any:
    return function(columns[::outputs] // outputs)
