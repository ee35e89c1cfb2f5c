"""Random problems with awkward factors, and a naive fit of each model's own formula.

Nothing here uses the product. A term is all the cells of its factors times its numbers, with no
level left out, and a singular value decomposition finds what a set of terms spans.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy.special import expit, xlogy

FORMULAS = [
    "f + g + a",
    "a + g + f + b",
    "f + g + a + f:g",
    "f + a + g + a:f",
    "a + f + f:g",
    "a + f:g + b:g",
    "f + g + h + f:g",
    "f + g + a + f:g + a:f + a:g + a:f:g",
]


class Fit(NamedTuple):
    size: int
    loss: float  # the RSS or deviance
    mean: np.ndarray  # for every row of the frame, fitted or not


@dataclass
class Problem:
    frame: pd.DataFrame
    terms: tuple
    family: str
    intercept: bool
    hierarchy: bool
    include: tuple
    rows: np.ndarray  # those that are fitted, which may repeat

    def call(self, function, **more):
        response = "cbind(y, trials - y)" if self.family == "binomial" else "y"
        formula = f"{response} ~ {' + '.join(self.terms)}{'' if self.intercept else ' - 1'}"
        options = {"family": self.family, "hierarchy": self.hierarchy, "include": self.include}
        return function(formula, data=self.frame, weights="w", **options, **more)

    def on(self, rows):
        return replace(self, rows=rows)

    def cells(self, term):
        x = np.ones((len(self.frame), 1))
        for name in term.split(":"):
            values = self.frame[name].to_numpy()[:, None]
            if name in "fgh":
                values = (values == np.unique(values)).astype(float)
            x = (x[:, :, None] * values[:, None, :]).reshape(len(x), -1)
        return x

    @cached_property
    def _cells(self):
        return {term: self.cells(term) for term in self.terms}

    def matrix(self, terms):
        constant = np.full((len(self.frame), 1), float(self.intercept))
        return np.hstack([constant, *(self._cells[term] for term in terms)])

    def losses(self, mean):
        """Of each row of the frame."""
        y, trials, weights = self.frame[["y", "trials", "w"]].to_numpy().T
        if self.family == "gaussian":
            return weights * (y - mean) ** 2
        if self.family == "poisson":
            return 2 * weights * (xlogy(y, y / mean) - y + mean)
        failures = trials - y
        return (
            2
            * weights
            * (xlogy(y, y / trials / mean) + xlogy(failures, failures / trials / (1 - mean)))
        )

    def fit(self, terms):
        """By reweighted least squares. No count is 0 or all the trials, so it converges."""
        x = self.matrix(terms)
        y, trials, weights = self.frame[["y", "trials", "w"]].to_numpy()[self.rows].T
        link = {"gaussian": np.positive, "poisson": np.exp, "binomial": expit}[self.family]
        eta = np.log(y) if self.family == "poisson" else np.zeros(len(y))
        if self.family == "binomial":
            y, weights = y / trials, weights * trials
        for _ in range(50):
            mean = link(eta)
            variance = {"gaussian": 1, "poisson": mean, "binomial": mean * (1 - mean)}[self.family]
            root, target = np.sqrt(weights * variance), eta + (y - mean) / variance
            coef, _, rank, _ = np.linalg.lstsq(root[:, None] * x[self.rows], root * target, 1e-10)
            before, eta = eta, x[self.rows] @ coef
            if abs(eta - before).max() < 1e-9:
                break
        with np.errstate(all="ignore"):  # a row that was not fitted may be far out
            mean = link(x @ coef)
            return Fit(rank - self.intercept, self.losses(mean)[self.rows].sum(), mean)

    def allows(self, terms):
        parts = [set(term.split(":")) for term in terms]
        needed = {t for t in self.terms if any(set(t.split(":")) < part for part in parts)}
        return terms >= set(self.include) and (not self.hierarchy or terms >= needed)

    @cached_property
    def fits(self):
        """Of every set of terms that the constraints allow."""
        counts = range(len(self.terms) + 1)
        sets = (frozenset(some) for count in counts for some in combinations(self.terms, count))
        return {terms: self.fit(terms) for terms in sets if self.allows(terms)}

    @cached_property
    def models(self):
        """Those of them from which no term can go without loss."""
        fits = self.fits

        def is_spare(term, terms):
            return terms - {term} in fits and fits[terms - {term}].size == fits[terms].size

        return {
            terms: fit
            for terms, fit in fits.items()
            if not any(is_spare(term, terms) for term in terms)
        }

    def best_of_size(self, size):
        """The models that tie for it."""
        losses = {terms: fit.loss for terms, fit in self.models.items() if fit.size == size}
        return tied(losses)

    def scores(self, penalty):
        """Each model's −2·log-likelihood, less a constant, plus a penalty for each coefficient."""
        n, linear = len(self.rows), self.family == "gaussian"
        return {
            terms: (n * np.log(fit.loss) if linear else fit.loss) + penalty * fit.size
            for terms, fit in self.models.items()
        }

    def determined(self):
        """The other rows whose prediction does not depend on how the factors are coded."""
        x = self.matrix(self.terms)
        left = x - x @ np.linalg.pinv(x[self.rows], 1e-10) @ x[self.rows]
        return np.setdiff1d(np.flatnonzero(abs(left).max(axis=1) < 1e-8), self.rows)


def tied(values):
    return [key for key, value in values.items() if value <= min(values.values()) + 1e-7]


def make(seed, relation, rare, terms, family, intercept, hierarchy, include):
    random, n = np.random.default_rng(seed), 70
    f, g, h = random.integers(3, size=n), random.integers(3, size=n), random.integers(2, size=n)
    if relation == "empty cell":
        g[(f == 1) & (g == 2)] = 0
    elif relation == "empty first cell":
        g[(f == 0) & (g == 0)] = 1
    elif relation == "nested":
        g = 2 * f + h
    elif relation == "shared level":
        g = np.where(f == 2, 2, h)
    elif relation == "copy":
        g = 2 - f
    if rare is not None:  # as the first level, or as the last
        f[0] = rare
    a, b = random.normal(size=(2, n))
    eta = random.normal(size=(5, 6))[f, g] * random.integers(2) + random.normal(size=5)[f] + a / 2
    y = {
        "gaussian": 2 + eta + random.normal(size=n),
        "poisson": 1 + random.poisson(np.exp(eta / 2)),
        "binomial": 1 + random.binomial(4, expit(eta)),
    }[family]
    labels = {
        name: [f"{name}{code + 1}" for code in codes]
        for name, codes in zip("fgh", (f, g, h), strict=True)
    }
    frame = pd.DataFrame({**labels, "a": a, "b": b, "y": y, "trials": 6})
    frame["w"] = random.integers(1, 4, n) if seed % 2 else 1
    terms = tuple(terms.split(" + "))
    forced = (terms[seed % len(terms)],) if include else ()
    return Problem(frame, terms, family, intercept, hierarchy, forced, np.arange(n))


def problems(families=("gaussian", "gaussian", "poisson", "binomial")):
    return st.builds(
        make,
        seed=st.integers(0, 2**32),
        relation=st.sampled_from(
            ["crossed", "empty cell", "empty first cell", "nested", "shared level", "copy"]
        ),
        rare=st.sampled_from([None, -1, 3]),
        terms=st.sampled_from(FORMULAS),
        family=st.sampled_from(families),
        intercept=st.booleans(),
        hierarchy=st.booleans(),
        include=st.sampled_from([False, False, True]),
    )
