"""A model's loss at given coefficients, with what a bound needs to know of an older Hessian."""

import math
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import cached
from parsubset.compiled.memory import addresses_of
from parsubset.compiled.native import Row, compiled
from parsubset.compiled.rows import row_at
from parsubset.compiled.simd import LANES, absolute, larger, largest, load, splat, total
from parsubset.data.rank import LEAST_TOLERANCE
from parsubset.fitting.hessian import NEGLIGIBLE, find_gradient
from parsubset.fitting.loss import curvature, find_chords
from parsubset.fitting.newton import converge, move_to_beta, start
from parsubset.fitting.rows import FitRows
from parsubset.fitting.state import ABOVE, BELOW, FAILED, Regression, open_fit

VISIT, RENEW, FIT = range(3)


class Point(NamedTuple):
    places: Ints  # of the coefficients, among the intercepts and every column's
    beta: Floats
    objective: float
    gradient: Floats  # downhill, of half the objective
    residual: Floats
    multiplier: float  # no row's weight in the Hessian is more than this times its variance now
    rate: float  # moved by those weights, no mean changes by a greater share for each unit of η
    magnitude: float  # the length of the terms in a gradient's sum


@compiled
def _compare(fit: Regression, weights: Row, eta: Row, figures: Row) -> None:
    """Leave a `Point`'s last three figures, against the Hessian of these weights and this η."""
    most = fastest = squares = above = below = splat(0.0)
    for row in range(0, fit.length, LANES):
        variance, move = load(fit.variance + row), load(fit.eta + row) - load(eta + row)
        multiplier = load(weights + row) / larger(variance, NEGLIGIBLE**2)
        rate = larger(load(fit.fall_rate + row), load(fit.rise_rate + row))
        most, fastest = larger(multiplier, most), larger(multiplier * rate, fastest)
        above, below = larger(move, above), larger(0.0 - move, below)
        size = absolute(load(fit.residual + row)) + variance
        squares += size * size
    figures[0], figures[1], figures[2] = largest(most), largest(fastest), math.sqrt(total(squares))
    if fit.coupled:  # a risk set's total and mean move too
        figures[0] = math.exp(min(largest(above) + largest(below), 100.0))
        figures[1] = 2 * figures[0]


@cached
def _run(address: int, task: int, cutoff: float, weights: int, eta: int, figures: int) -> int:
    fit = open_fit(address)
    if task == FIT:
        start(fit, False)
        ending = converge(fit, cutoff)
        return converge(fit, math.inf) if ending == BELOW else ending
    move_to_beta(fit)
    if task == RENEW:
        curvature(fit, fit.hessian, fit.stride, fit.columns, fit.size, fit.ones)
        for row in range(fit.length):
            row_at(weights)[row], row_at(eta)[row] = fit.weights[row], fit.eta[row]
        return 0
    find_gradient(fit)
    find_chords(fit)
    _compare(fit, row_at(weights), row_at(eta), row_at(figures))
    return 0


class Points:
    """Visits any model of some columns, and keeps one Hessian of them all."""

    hessian: Floats
    heaviest: float  # the greatest weight in it, for a row's mass

    def __init__(self, rows: FitRows, x: Floats, tolerance: Floats) -> None:
        self._rows, self._x, self._record = rows, x, rows.record(len(x))
        first, arrays = rows.intercepts, self._record.arrays
        self._raw = arrays["raw"].view(np.int64)
        self._addresses = np.append(self._raw[:first], addresses_of(x))
        self._tolerance = np.append(np.full(first, LEAST_TOLERANCE), tolerance)
        self._weights, self._eta = np.zeros((2, rows.length))
        self._figures = np.zeros(3)
        self._memory = self._weights.ctypes.data, self._eta.ctypes.data, self._figures.ctypes.data
        parts = rows.layout.intercepts / rows.n**0.5, x
        self.peaks = np.concatenate([np.maximum(part.max(1), -part.min(1)) for part in parts])
        self.length = math.sqrt(sum(np.vdot(part, part) for part in parts))  # of all columns
        self.shift = float(self._record.fields["shift"])

    def visit(self, places: Ints, beta: Floats) -> Point:
        self._call(VISIT, places, beta)
        arrays, objective = self._record.arrays, float(self._record.fields["objective"])
        gradient, residual = arrays["gradient"][: len(places)].copy(), arrays["residual"].copy()
        return Point(places, beta, objective, gradient, residual, *self._figures.tolist())

    def fit(self, places: Ints, beta: Floats, cutoff: float) -> tuple[float, Floats | None]:
        """The least objective and its coefficients; or without them, a floor above the cutoff."""
        ending, fields = self._call(FIT, places, beta, cutoff), self._record.fields
        if ending in (ABOVE, FAILED):
            return float(fields["floor"]) if ending == ABOVE else math.inf, None
        return float(fields["objective"]), self._record.arrays["beta"][: len(places)].copy()

    def renew(self, point: Point) -> Point:
        """Take the Hessian at a point, which is returned with the figures that it then has."""
        count, stride = len(self.peaks), int(self._record.fields["stride"])
        beta = np.zeros(count)
        beta[point.places] = point.beta
        self._call(RENEW, np.arange(count), beta)
        matrix = self._record.arrays["hessian"][: count * stride].reshape(count, stride)
        self.hessian, self.moment = matrix[:, :count].copy(), self._record.arrays["moments"].sum()
        penalised = np.arange(self._rows.intercepts, count)
        self.hessian[penalised, penalised] += self._rows.ridge
        self.moment += self._rows.ridge * count
        self.heaviest = (self._weights[: self._rows.count] / self._rows.layout.mass).max()
        return self.visit(point.places, point.beta)

    def slopes(self, point: Point) -> Floats:
        """The gradient in every coefficient."""
        slopes = np.append(np.zeros(self._rows.intercepts), self._x @ point.residual)
        slopes[point.places] = point.gradient
        return slopes

    def _call(self, task: int, places: Ints, beta: Floats, cutoff: float = math.inf) -> int:
        arrays, size = self._record.arrays, len(places)
        self._raw[:size], arrays["beta"][:size] = self._addresses[places], beta
        arrays["tolerance"][:size], self._record.fields["size"] = self._tolerance[places], size
        return _run(self._record.address, task, cutoff, *self._memory)
