"""The contract of a family: how its response is read, and its loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design

# From the positions of some rows to η [row, model, output].
Predictor = Callable[[Ints], Floats]


class Derivatives(NamedTuple):
    """A loss at one linear predictor η [row, output]."""

    deviance: float
    residual: Floats  # weighted; minus the gradient of half the deviance
    variance: Floats | None  # weighted; the curvature, if rows and outputs are not coupled


@dataclass(frozen=True)
class Family(ABC):
    """η has the offset in it, and the outputs on its last axis."""

    name: str
    response: str  # how `prepare` reads it
    ratio: str = ""  # what the exponential of a coefficient is called
    quasi: bool = False  # whether a dispersion is estimated beside a likelihood
    linear: bool = False  # whether the deviance is the squared error
    has_intercept: bool = True

    @property
    def loss_name(self) -> str:
        return "rss" if self.linear else "deviance"

    @property
    def error_name(self) -> str:
        """Of the held-out loss."""
        return "mean squared error" if self.linear else "mean deviance"

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse link."""

    @abstractmethod
    def derivatives(self, design: Design, eta: Floats) -> Derivatives: ...

    @abstractmethod
    def held_out(self, design: Design, train: Ints, test: Ints, eta: Predictor) -> Floats:
        """[test row, model]: each row's weighted deviance; or one total, if rows are coupled."""

    def hessian(self, design: Design, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        """Of half the deviance, in the coefficients of these columns on these outputs."""
        raise NotImplementedError

    def outputs(self, design: Design) -> tuple:
        """The classes or responses that η has a column for."""
        return design.response.names[:1]

    def check(self, design: Design) -> None:
        """Refuse rows that leave nothing to fit."""
        if (design.y == design.y[0]).all():
            raise design.constant_response()

    def null_intercept(self, design: Design) -> Floats:
        """Where Newton's method starts."""
        return np.zeros(len(self.outputs(design)))

    def likelihood_constant(self, design: Design) -> float:
        """−2·log-likelihood less the deviance."""
        return 0.0

    def sample_size(self, design: Design) -> int:
        """The n of the criteria."""
        return design.n
