"""The one penalty of every sparse method, and its optimality conditions."""

from dataclasses import dataclass, field, replace

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.errors import InputError

MOST_PAIRS = 10**8  # of columns in the same group, each of which takes memory
# No λ zeroes a pure ridge fit, so its grid starts where that of this l1 share would.
LEAST_SPARSE_SHARE = 1e-3
BISECTIONS = 60  # enough to exhaust double precision


@dataclass(frozen=True, eq=False)
class Penalty:
    """λ·[l1·‖β‖₁ + ridge·‖β‖²/2 + Σ weights[g]·‖β_g‖], where `labels` gives each entry's g.

    A `slope` is the negative gradient of the loss.
    """

    l1: float
    ridge: float = 0.0
    labels: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    weights: Floats = field(default_factory=lambda: np.zeros(0))

    @property
    def grouped(self) -> bool:
        return len(self.labels) > 0

    def on(self, members: Ints) -> "Penalty":
        """The same penalty on these entries alone."""
        return replace(self, labels=self.labels[members]) if self.grouped else self

    def norms(self, values: Floats) -> Floats:
        """Each group's Euclidean norm."""
        return np.sqrt(np.bincount(self.labels, values * values, len(self.weights)))

    def value(self, coef: Floats) -> float:
        """The penalty at λ = 1."""
        groups = self.weights @ self.norms(coef) if self.grouped else 0.0
        return float(self.l1 * np.abs(coef).sum() + self.ridge * (coef @ coef) / 2 + groups)

    def entering(self, slope: Floats, lam: float) -> Bools:
        """The entries whose group cannot stay at zero with this slope."""
        if not self.grouped:
            return np.abs(slope) > lam * self.l1
        return (self.norms(_shrunk(slope, lam * self.l1)) > lam * self.weights)[self.labels]

    def violations(self, slope: Floats, coef: Floats, lam: float) -> Floats:
        """Each entry's distance from the slope to the penalty's subdifferential."""
        rest = slope - lam * (self.ridge * coef + self.l1 * np.sign(coef))
        rest = np.where(coef == 0, _shrunk(rest, lam * self.l1), rest)
        if self.grouped:
            size, limit = self.norms(coef), lam * self.weights
            pull = np.divide(limit, size, out=np.zeros_like(size), where=size > 0)
            push = self.norms(rest)
            held = np.divide(limit, push, out=np.ones_like(push), where=push > limit)
            rest = rest * np.where(size > 0, 1, 1 - held)[self.labels] - pull[self.labels] * coef
        return np.abs(rest)

    def lambda_max(self, slope: Floats) -> float:
        """The least λ at which every entry is zero, given the slope there."""
        if not self.grouped or not self.weights.any():
            return float(np.abs(slope).max() / (self.l1 or LEAST_SPARSE_SHARE))
        low, high = 0.0, float((self.norms(slope) / self.weights).max())
        if self.l1:
            high = min(high, np.abs(slope).max() / self.l1)
            for _ in range(BISECTIONS):
                middle = (low + high) / 2
                low, high = (middle, high) if self.entering(slope, middle).any() else (low, middle)
        return high


def group_sizes(labels: Ints) -> Ints:
    sizes = np.bincount(labels)
    if sizes @ sizes > MOST_PAIRS:
        raise InputError(f"a group of {sizes.max():,} columns is too large; give smaller groups")
    return sizes


def _shrunk(values: Floats, amount: float) -> Floats:
    return values - np.clip(values, -amount, amount) if amount else values
