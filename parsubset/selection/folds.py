"""Cross-validation's arithmetic: who is held out when, and the error curve."""

from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.results.path import Path
from parsubset.solvers.paths import inputs
from parsubset.solvers.paths.scaling import row_weights


class Fold(NamedTuple):
    """The positions of the rows to fit, and of those held out."""

    train: Ints
    test: Ints


class Curve(NamedTuple):
    """Each candidate's mean held-out loss, and that mean's standard error."""

    error: Floats
    stderr: Floats

    @classmethod
    def of(cls, design: Design, folds: list[Fold], errors: Floats) -> "Curve":
        """From errors[fold, candidate], each fold counting by its weight."""
        shares = np.array([row_weights(design)[fold.test].sum() for fold in folds])
        error = np.average(errors, 0, shares)
        return cls(error, np.sqrt(np.average((errors - error) ** 2, 0, shares) / (len(folds) - 1)))

    def choices(self, complexity: np.ndarray) -> dict[str, int]:
        """The candidate of least error, and the simplest within one standard error of it."""
        order = np.argsort(complexity, kind="stable")
        error = self.error[order]
        least = np.nanargmin(error)
        simplest = np.argmax(error <= error[least] + self.stderr[order][least])
        return {"min": int(order[least]), "1se": int(order[simplest])}


def deal(design: Design, count: int, seed: int) -> Ints:
    """Each row's fold, at random, with equal sizes and any classes spread evenly."""
    n = len(design.y)
    if inputs.count("folds", count, 2) > n:
        raise InputError(f"folds is {count}, but there are only {n} rows to deal out")
    order = np.random.default_rng(inputs.count("seed", seed, 0)).permutation(n)
    if design.classes:
        order = order[np.argsort(design.y[order], kind="stable")]
    return np.argsort(order) % count


def split(labels: Ints) -> list[Fold]:
    """The folds of rows labelled 0, 1, 2, ..."""
    held = (labels == label for label in range(labels.max() + 1))
    return [Fold(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def path_errors(path: Path, test: Design) -> Floats:
    """Each fit's weighted mean squared error, or deviance, on these rows."""
    y, weights = inputs.response(test, path.family)[0], row_weights(test)
    eta = np.tensordot(test.x, path.slopes, (1, 1)) + path.intercepts
    return weights @ path.family.deviance(y[:, None], eta) / weights.sum()
