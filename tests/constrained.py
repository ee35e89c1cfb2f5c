"""Small random problems with any mix of constraints, and their answers by brute force."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from hypothesis import assume
from hypothesis import strategies as st

from parsubset import InputError


@dataclass
class Problem:
    """A formula over numeric variables, so that each term is one column of the same name."""

    frame: pd.DataFrame
    terms: list
    options: dict

    @property
    def formula(self):
        return "y ~ " + " + ".join(self.terms)

    def call(self, function, **more):
        try:
            return function(self.formula, data=self.frame, **self.options, **more)
        except InputError as error:
            assume("which is determined by" not in str(error))
            raise

    def allows(self, subset):
        chosen, options = set(subset), self.options
        parents = {part for term in chosen for part in term.split(":")}
        return (
            chosen >= set(options["include"])
            and not chosen & set(options["exclude"])
            and all(len(chosen & set(group)) in (0, len(group)) for group in options["groups"])
            and all(len(chosen & set(rivals)) <= 1 for rivals in options["exclusive"])
            and (not options["hierarchy"] or parents <= chosen)
        )

    @cached_property
    def weights(self):
        weights = self.options["weights"]
        return np.ones(len(self.frame)) if weights is None else weights

    @cached_property
    def _weighted(self):
        columns = {term: self.frame[term.split(":")].prod(axis=1) for term in [*self.terms, "y"]}
        columns["1"] = np.ones(len(self.frame))
        return {name: np.sqrt(self.weights) * np.asarray(v) for name, v in columns.items()}

    def fit(self, subset):
        """RSS, rank and number of coefficients."""
        names, y = ["1"] * self.options["intercept"] + list(subset), self._weighted["y"]
        x = np.array([self._weighted[name] for name in names]).reshape(-1, len(y)).T
        coef, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
        return ((y - x @ coef) ** 2).sum(), rank, len(names)

    def allowed(self):
        subsets = (s for size in range(len(self.terms) + 1) for s in combinations(self.terms, size))
        return list(filter(self.allows, subsets))

    def is_contradictory(self):
        """Whether two exclusive terms can only ever enter together, which is an error."""
        free = {**self.options, "include": [], "exclude": [], "exclusive": []}
        subsets = replace(self, options=free).allowed()
        pairs = (pair for rivals in self.options["exclusive"] for pair in combinations(rivals, 2))
        return any(all((a in s) == (b in s) for s in subsets) for a, b in pairs)

    @cached_property
    def models(self):
        """The RSS of every model, by the earliest columns that span it.

        A set of terms is no model if an allowed part of it spans as much.
        """
        subsets = [] if self.is_contradictory() else self.allowed()
        fits, models = {subset: self.fit(subset) for subset in subsets}, {}
        for subset, (rss, rank, p) in fits.items():
            parts = (part for part in subsets if set(part) < set(subset))
            if rank == p or all(fits[part][1] < rank for part in parts):
                models[subset if rank == p else self.basis(subset)] = rss
        return models

    def basis(self, subset):
        ranks = [self.fit(subset[:count])[1] for count in range(len(subset) + 1)]
        return tuple(term for term, rise in zip(subset, np.diff(ranks), strict=True) if rise)

    @cached_property
    def _variance(self):
        rss, rank, _ = self.fit([t for t in self.terms if t not in self.options["exclude"]])
        return rss / ((self.weights > 0).sum() - rank)

    def criterion(self, name, subset):
        """The textbook formula."""
        weights, intercept = self.weights[self.weights > 0], self.options["intercept"]
        n, p, rss = len(weights), len(subset) + intercept, self.models[subset]
        if name == "cp":
            return rss / self._variance - n + 2 * p
        if name == "adj_r2":
            return 1 - rss / (n - p) / (self.fit(())[0] / (n - intercept))
        deviance = n * np.log(2 * np.pi * rss / n) + n - np.log(weights).sum()
        correction = 2 * (p + 2) / (n - p - 2)
        return deviance + (p + 1) * {"aic": 2, "aicc": 2 + correction, "bic": np.log(n)}[name]


@st.composite
def problems(draw, least=3, most=7):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, names = draw(st.integers(20, 30)), list("abcdefghijkl"[: draw(st.integers(least, most))])
    x = rng.normal(size=(n, len(names))) + draw(st.sampled_from([0, 2])) * rng.normal(size=(n, 1))
    faults = {"none": x[:, -1], "repeat": x[:, 0], "sum": x[:, 0] + x[:, 1]}
    x[:, -1] = faults[draw(st.sampled_from(["none", "none", "repeat", "sum"]))]
    frame = pd.DataFrame(x, columns=names)
    signal = x @ (rng.normal(size=len(names)) * rng.integers(2, size=len(names)))
    frame["y"] = signal + draw(st.sampled_from([0, 1])) * x[:, 0] * x[:, 1] + rng.normal(size=n)
    terms = names + draw(st.sampled_from([[], ["a:b"], ["a:b", "b:c"]]))
    # Constraints name what is left after exclusion, which spares the interactions' variables.
    exclude = draw(st.lists(st.sampled_from(names[3:]), max_size=1)) if names[3:] else []
    left = st.sampled_from([term for term in terms if term not in exclude])
    several = st.lists(left, min_size=2, max_size=3, unique=True)
    weights = np.append([0, 0], rng.uniform(0.2, 3, n - 2))
    options = {
        "include": draw(st.lists(left, max_size=2, unique=True)),
        "exclude": exclude,
        "groups": draw(st.lists(several, max_size=2)),
        "exclusive": draw(st.lists(several, max_size=2)),
        "hierarchy": draw(st.booleans()),
        "intercept": draw(st.booleans()),
        "weights": weights if draw(st.booleans()) else None,
    }
    return Problem(frame, terms, options)
