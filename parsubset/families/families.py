"""Kinds of response: how each is read, its mean, and its deviance.

η, μ and y have the responses or classes on their last axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, logit, softmax, xlogy

from parsubset.arrays import Floats
from parsubset.errors import InputError


class Family(NamedTuple):
    """A loss of half the deviance, whose negative gradient in η is y − μ."""

    name: str
    response: str  # as `prepare` names it
    link: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    deviance: Callable[[Floats, Floats], Floats]  # of each row, from y and η

    @property
    def linear(self) -> bool:
        """Whether the deviance is the squared error."""
        return self.deviance is _squared_error


def _same(values: Floats) -> Floats:
    return values


def _softmax(eta: Floats) -> Floats:
    return softmax(eta, axis=-1)


def _squared_error(y: Floats, eta: Floats) -> Floats:
    return ((y - eta) ** 2).sum(axis=-1)


def _binomial(y: Floats, eta: Floats) -> Floats:
    return 2 * np.logaddexp(0, (1 - 2 * y) * eta).sum(axis=-1)


def _poisson(y: Floats, eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 2 * (xlogy(y, y) - y * eta - y + np.exp(eta)).sum(axis=-1)


def _multinomial(y: Floats, eta: Floats) -> Floats:
    return -2 * (y * log_softmax(eta, axis=-1)).sum(axis=-1)


GAUSSIAN = Family("gaussian", "numeric", _same, _same, _squared_error)
FAMILIES = {
    family.name: family
    for family in (
        GAUSSIAN,
        Family("mgaussian", "multiple", _same, _same, _squared_error),
        Family("binomial", "classes", logit, expit, _binomial),
        Family("poisson", "numeric", np.log, np.exp, _poisson),
        Family("multinomial", "classes", np.log, _softmax, _multinomial),
    )
}


def named(name: str) -> Family:
    """The family of this name."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"family must be one of {', '.join(FAMILIES)}, not {name!r}")
    return FAMILIES[name]
