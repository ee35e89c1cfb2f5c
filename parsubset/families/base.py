"""The contract of a family. Nothing outside this folder asks which family it has.

η is the linear predictor with its offset, and has the outputs on its last axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, numbers
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.measures import Outcome
from parsubset.families.survival import Baseline
from parsubset.families.timeline import Timeline

# What a row's formula gives: half the deviance, its negative gradient in η, its curvature, and the
# curvature that the model expects, which is what standard errors go by.
Row = tuple[Any, Any, Any, Any]
# A row's loss as two Poisson terms: the first one's share of the curvature, the rate at which its
# mean falls with η, and that at which the second's rises. docs/algorithm.md derives the chord.
Chord = tuple[Any, Any, Any]
# From the positions of some rows to η [row, model, output].
Predictor = Callable[[Ints], Floats]
# What `Family.read` gives: the response with its labels, and the fields of `Sample` that it fills.
Reading = tuple[Response, dict[str, Any]]


class Layout(NamedTuple):
    """The rows that Newton's method fits. Each of the sample's may give several, or none."""

    source: Ints  # the sample's row behind each
    y: Floats
    known: Floats  # what the row's formula needs beside y, and need not work out each time
    mass: Floats  # of mean 1 in the sample
    offset: Floats
    loadings: Floats  # [output, row]: a predictor times this is that output's column
    intercepts: Floats  # [intercept, row]: the columns that every model has
    start: Floats  # their coefficients, at or near the null model
    unit: float  # the deviance is unit·loss + shift
    shift: float = 0.0
    rounding: float = 0.0  # the size of the terms that cancel in the loss
    slope_unit: float = 1.0  # the size of a residual, where that is far from 1
    timeline: Timeline | None = None  # the risk sets, if the loss couples the rows
    centre: float = 0.0  # η in the data's units is centre + scale·η
    scale: float = 1.0
    contrasts: Floats | None = None  # turns the outputs' coefficients into those reported


@dataclass(frozen=True)
class Family(ABC):
    """The defaults suit one column of numbers, with one linear predictor."""

    name: ClassVar[str]
    title: ClassVar[str]  # "models were fitted by ..."
    ratio: ClassVar[str] = ""  # what the exponential of a coefficient is called
    loss_name: ClassVar[str] = "deviance"
    error_name: ClassVar[str] = "mean deviance"  # of the held-out loss

    widths: ClassVar[tuple[int, float]] = (1, 1)  # the fewest and most columns of the response
    wanted: ClassVar[str] = "one column"
    pairing: ClassVar[str | None] = None  # the call by which a formula gives several
    takes_offset: ClassVar[bool] = True
    takes_strata: ClassVar[bool] = False

    linear: ClassVar[bool] = False  # whether the loss is the squared error
    reduces: ClassVar[bool] = False  # whether R of [X y] gives every fit
    logarithmic: ClassVar[bool] = False  # whether −2·log-likelihood goes by n·log(loss)
    warped: ClassVar[bool] = False  # or by `misfit`
    has_intercept: ClassVar[bool] = True
    needs_intercept: ClassVar[bool] = False
    intercept_sign: ClassVar[int] = 1  # with which they are reported
    has_classes: ClassVar[bool] = False  # whether the mean has a column for each
    counts_events: ClassVar[bool] = False  # whether the n of the criteria does
    has_events: ClassVar[bool] = False  # whether its outcomes are those, and not amounts
    has_times: ClassVar[bool] = False  # whether it predicts survival
    corrects_clusters: ClassVar[bool] = True  # for their number and the coefficients'
    greatest_mean: ClassVar[float] = np.inf  # a row with this y, or with 0, can be separated
    least_parameter: ClassVar[float] = 0.0  # of one that each model estimates
    quasi: ClassVar[bool] = False  # whether criteria divide the deviance by a dispersion
    estimates_dispersion: ClassVar[bool] = False
    if_overdispersed: ClassVar[str] = (
        ""  # advice, if the dispersion is taken to be 1 and may not be
    )

    @property
    def parameter(self) -> float:
        """A number for the row's formula."""
        return 0.0

    @property
    def extra_parameters(self) -> int:
        """Those that criteria count beside the coefficients."""
        return 0

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that it was given."""
        return {name: value for name, value in vars(self).items() if value is not None}

    # A parameter that each model estimates

    @property
    def is_profiled(self) -> bool:
        return False

    def shared_loss(self, sample: Sample) -> Callable[[float], tuple[float, float]]:
        """The convex part of −2·log-likelihood that no coefficient changes, and its slope."""
        raise NotImplementedError

    def named(self, value: float, variance: float) -> dict[str, float]:
        """What is reported of the parameter, beside the residuals' variance."""
        raise NotImplementedError

    def fixed(self, parameters: Mapping[str, Any]) -> Self:
        """The family of a model that has those."""
        return self

    # The response

    def read(self, response: Response, rows: Complete) -> Reading:
        return response, {"y": numbers(response.variables[0], rows.y)}

    def has_event(self, response: Response) -> bool:
        """Whether the response has been read as two labels, of which one counts as 1."""
        return False

    def check(self, sample: Sample, response: Response) -> None:
        """Refuse rows that leave nothing to fit."""
        if (sample.y == sample.y[0]).all():
            raise response.constant(sample.n)

    def outputs(self, response: Response) -> tuple[Any, ...]:
        """The classes or responses that η has a column for."""
        return response.names[:1]

    def labels(self, response: Response, predictors: tuple[str, ...]) -> list[str]:
        """Of the coefficients, intercepts first."""
        return ["Intercept", *predictors]

    def comparable(self, sample: Sample) -> tuple[Ints, Ints] | None:
        """If the loss sees only differences within sets of rows: those rows, and their sets."""
        return None

    def single_events(self, sample: Sample) -> Floats | None:
        """If each row is one case of a class or an event, those. Folds share them out evenly."""
        return None

    # The fit

    @abstractmethod
    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout: ...

    @staticmethod
    def row(y: Any, known: Any, eta: Any, parameter: Any) -> Row:
        """NumPy code that also compiles for short vectors. Risk sets take its place."""
        raise NotImplementedError

    @staticmethod
    def chord(y: Any, known: Any, eta: Any, parameter: Any) -> Chord:
        """As `row`. By default there is one term, whose mean is exp η."""
        return 0.0 * eta + 1.0, 0.0 * eta + 1.0, 0.0 * eta

    def link(self, eta: Floats, intercepts: Floats) -> Floats:
        """The linear predictor as users know it."""
        return eta

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """The inverse link."""

    @abstractmethod
    def residuals(self, sample: Sample, eta: Floats) -> tuple[Floats, Floats]:
        """The response less its mean, and its variance at a dispersion of 1."""

    @abstractmethod
    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        """[row, coefficient]: the rows' parts of the gradient, in the intercepts and then x."""

    @abstractmethod
    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        """[test row, model]: each row's weighted deviance; or one total, if rows are coupled."""

    def hessian(self, layout: Layout, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        """For a path whose rows are coupled: in the coefficients of columns on these outputs."""
        raise NotImplementedError

    # The criteria

    def sample_size(self, sample: Sample) -> int:
        """The n of the criteria."""
        return sample.n

    def evidence(self, sample: Sample) -> int:
        """How many rows tell predictors apart: for single events, those of the rarer kind."""
        if (events := self.single_events(sample)) is None:
            return sample.n
        return sample.n - int(np.unique(events, return_counts=True)[1].max())

    def likelihood_constant(self, sample: Sample) -> float:
        """−2·log-likelihood less the deviance."""
        return 0.0

    @staticmethod
    def misfit(deviance: Floats, weight: float) -> Floats:
        """If `warped`: −2·log-likelihood less the constant, given the total weight.

        The exponential of that over the weight must be convex in the deviance.
        """
        raise NotImplementedError

    # Judging predictions

    @abstractmethod
    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        """What was predicted and what happened. If it `has_times`, `risks` are those by each."""

    @abstractmethod
    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        """All but the calibration slope."""

    def recalibration(
        self, response: Response, sample: Sample, eta: Floats
    ) -> tuple["Family", Response, Sample]:
        """The regression whose first coefficient is the calibration slope."""
        return self, response, replace(sample, matrix=eta[:, :1] - sample.offsets[:, None])

    def baseline(self, sample: Sample, eta: Floats) -> Baseline:
        raise NotImplementedError

    def drift(self, sample: Sample, eta: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The score for coefficients that change with time, and its covariance."""
        raise NotImplementedError

    def require_times(self, need: str) -> None:
        if not self.has_times:
            raise InputError(f"{need} is for survival times, with family='cox'")

    # Other tools

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        """The same fit in statsmodels, of a frame x that has any intercept."""
        raise NotImplementedError


def mean_mass(sample: Sample) -> float:
    return 1.0 if sample.weights is None else float(sample.weights.mean())


def with_ones(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])
