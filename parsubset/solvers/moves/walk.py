"""One Hessian of all columns bounds every move from below. docs/algorithm.md has the dual bound.

A step d of the coefficients moves each mean by its weight in that Hessian H times its change of η.
If the gradient is then z, which is zero within a model, that model's objective is at least
D + 2z'β − c·d'Hd, where c covers how far the variances are from those weights.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints
from parsubset.fitting.dual import ROUNDING, TRUSTED
from parsubset.fitting.rows import FitRows
from parsubset.search.constraints import NONE
from parsubset.search.solver import Solver
from parsubset.solvers.moves.points import Point, Points
from parsubset.solvers.stepwise import TIE, Visit, Walk

STALE = 1.25  # the Hessian is renewed at this multiplier
# Below this condition number of its Hessian, a model surely meets the rank rule.
WELL_CONDITIONED = 1e8
SETTLED = 1e-12  # the gap to its floor, as a share of the objective, at which a fit ends
SHARED_STEPS = 6  # with the common Hessian; a fit that needs more, or a longer step, gets its own
SHORT_STEP = 2.5  # as a bound on the share by which a mean moves
DROP_SHARE = 0.6  # a long step towards dropping a term is cut to move no mean by more


class Move(NamedTuple):
    """A neighbouring model that has only a floor so far."""

    places: Ints
    beta: Floats  # where Newton's step leads
    estimate: float  # of its objective
    share: float  # by which that step may move a mean
    variance: float  # at least the trace of its Hessian's inverse


class NewtonWalk(Walk):
    """Moves that are too ill-conditioned for a bound are left to the solver."""

    def __init__(self, solver: Solver, rows: FitRows, x: Floats, tolerance: Floats) -> None:
        self._points, space = Points(rows, x, tolerance), solver.goal.space
        owners = np.where(space.live, space.constraints.term_of, -1).repeat(rows.outputs)
        self._first, self._outputs = rows.intercepts, rows.outputs
        self._own = [self._first + np.flatnonzero(owners == t) for t in range(len(space.widths))]
        self._point = self._points.visit(np.arange(self._first), rows.layout.start * rows.n**0.5)
        self._moves: dict[int, Move] = {}
        self._fitted: dict[frozenset[int], Point] = {}
        self._quadratic: tuple[Floats, Floats, Floats] | None = None
        self._has_hessian = False
        super().__init__(solver, relative=False)

    def go_to(self, terms: frozenset[int]) -> bool:
        last = {self.terms: self._point} if self._quadratic else {}
        if point := self._fitted.get(terms):
            columns = np.unique((point.places[self._first :] - self._first) // self._outputs)
            self.terms, self.here = terms, Visit(columns, point.objective)
        elif super().go_to(terms):
            own = self.here.columns[:, None] * self._outputs + np.arange(self._outputs)
            places = np.append(np.arange(self._first), self._first + own)
            known = np.zeros(len(self._points.peaks))
            known[self._point.places] = self._point.beta
            beta = self._points.fit(places, known[places], np.inf)[1]
            point = self._points.visit(places, known[places] if beta is None else beta)
        else:
            return False
        self._point, self._fitted, self._moves, self._quadratic = point, last, {}, None
        return True

    def _with_each(self, terms: Ints) -> tuple[Floats, Ints]:
        objectives, sizes = self._bounded(terms, 1)
        if (unknown := np.isnan(objectives)).any():
            objectives[unknown], sizes[unknown] = super()._with_each(terms[unknown])
        return objectives, sizes

    def _without_each(self, terms: list[int]) -> tuple[Floats, Ints]:
        objectives, sizes = self._bounded(np.array(terms), -1)
        if (unknown := np.isnan(objectives)).any():
            rest = np.array(terms)[unknown].tolist()
            objectives[unknown], sizes[unknown] = super()._without_each(rest)
        return objectives, sizes

    def _resolve(self, terms: Ints, objectives: Floats, sizes: Ints) -> None:
        """The most promising first, since the others then need only be shown to be worse."""
        widths, old = abs(sizes - self.size), self.settled(self.here.objective)
        estimates = np.array(
            [self._moves[t].estimate if t in self._moves else np.nan for t in terms]
        )
        is_open = ~np.isnan(estimates)
        best = self._changes(objectives, sizes)[~is_open].min(initial=np.inf)
        for place in np.argsort(self._changes(estimates, sizes))[: is_open.sum()].tolist():
            cutoff = old + (best + 2 * TIE) * (1 + old) * widths[place]
            if objectives[place] <= cutoff and objectives[place] < np.inf:
                objectives[place] = self._settle(int(terms[place]), cutoff)
                best = min(best, self._changes(objectives[place], sizes[place]))

    def _settle(self, term: int, cutoff: float) -> float:
        """A move's objective, or a floor above the cutoff."""
        points, terms, move = self._points, self.terms ^ {term}, self._moves[term]
        places, beta, share = move.places, move.beta, move.share
        point, factor, before = self._fitted.get(terms), None, np.inf
        for _ in range(0 if point or not len(places) else SHARED_STEPS):
            if not share < SHORT_STEP:
                break
            if factor is None:
                factor = lapack.dpotrf(points.hessian.take(places, 0).take(places, 1))[0]
            here = points.visit(places, beta)
            step = lapack.dpotrs(factor, here.gradient)[0]
            decrement = step @ here.gradient
            share, loss = self._divergence(here, places, step, decrement, move.variance)
            if (floor := self._surely(here) - loss) > cutoff:
                return float(floor)
            if loss < SETTLED * here.objective:
                point = here
                break
            if not decrement < before / 4:
                break
            beta, before = beta + step, decrement
        if point is None:
            objective, fitted = points.fit(places, beta, cutoff)
            if fitted is None:
                return objective
            point = points.visit(places, fitted)._replace(objective=objective)
        self._fitted[terms] = point
        del self._moves[term]
        return point.objective

    def _divergence(
        self, point: Point, places: Ints, step: Floats, square: Any, variance: Any
    ) -> tuple[Any, Any]:
        """The share by which steps may move a mean, and their c·d'Hd, where d'Hd is `square`.

        Both allow for a second move that repairs the rounding of the gradient and the step.
        """
        points = self._points
        peaks, lengths = points.peaks[places], np.sqrt((step * step).sum(axis=-1))
        error = 2 * points.shift * (points.length * point.magnitude + points.moment * lengths)
        reach = (abs(step) * peaks).sum(axis=-1) + peaks.sum(axis=-1) * variance * error
        share = point.rate * reach
        square = (np.sqrt(abs(square)) + 2 * np.sqrt(variance) * error) ** 2
        within = np.minimum(share, 1)
        stretch = 1 + within * (1 + 2 * within) / 3
        return share, np.where(share < 1, stretch * max(point.multiplier, 1) * square, np.inf)

    def _surely(self, point: Point) -> float:
        """Its objective, less what may be rounding."""
        return point.objective * (1 - ROUNDING) - self._solver.goal.exact_level

    def _is_sound(self, variance: Any) -> Any:
        points = self._points
        condition = variance * max(points.moment, points.heaviest)
        return (condition >= 0) & (condition < min(WELL_CONDITIONED, TRUSTED / points.shift))

    def _bounded(self, terms: Ints, sign: int) -> tuple[Floats, Ints]:
        """The floors and sizes with or without each term. A floor that is unknown is NaN."""
        widths, points = self.space.widths[terms], self._points
        floors, sizes = np.full(len(terms), np.nan), self.size + sign * widths
        if self.size < self.space.widths[list(self.terms)].sum():
            return floors, sizes  # a column that is left out may come back
        if self._quadratic is None:
            if not (self._has_hessian and self._point.multiplier < STALE):
                self._point, self._has_hessian = points.renew(self._point), True
            places = self._point.places
            inverse = _inverse(points.hessian.take(places, 0).take(places, 1))
            self._quadratic = inverse, inverse @ self._point.gradient, points.slopes(self._point)
        if not self._is_sound(self._quadratic[0].trace()):
            return floors, sizes
        needs = self._rules.needs
        alone = np.array(
            [needs.get(term, NONE) <= self.terms | {term} for term in terms.tolist()]
            if needs
            else True
        )
        for width in np.unique(widths[alone & (widths > 0)]):
            part = np.flatnonzero(alone & (widths == width))
            own = np.array([self._own[term] for term in terms[part]])
            with np.errstate(all="ignore"):
                floors[part], *moves = (self._adds if sign > 0 else self._drops)(own)
            for place, *move in zip(part, *moves, strict=True):
                if not np.isnan(floors[place]):
                    self._moves[int(terms[place])] = Move(*move)
        return floors.clip(0), sizes

    def _adds(self, own: Ints) -> tuple[Any, ...]:
        """The floors and the fields of `Move`, given each term's places."""
        assert self._quadratic
        (inverse, newton, slopes), point, hessian = (
            self._quadratic,
            self._point,
            self._points.hessian,
        )
        crosses = hessian[own][:, :, point.places]
        regressions = crosses @ inverse
        remainders = hessian[own[:, :, None], own[:, None]] - regressions @ crosses.swapaxes(1, 2)
        values, turns = np.linalg.eigh(remainders)
        variance = (
            inverse.trace() + (own.shape[1] + (regressions**2).sum(axis=(1, 2))) / values[:, 0]
        )
        net = slopes[own] - crosses @ newton
        new = np.einsum("tij,tj->ti", turns, np.einsum("tij,ti->tj", turns, net) / values)
        steps = np.hstack([newton - np.einsum("ti,tij->tj", new, regressions), new])
        places = np.hstack([np.tile(point.places, (len(own), 1)), own])
        decrement = newton @ point.gradient + (new * net).sum(axis=1)
        share, loss = self._divergence(point, places, steps, decrement, variance)
        is_sound = (values[:, 0] > 0) & self._is_sound(variance)
        floors = np.where(is_sound, self._surely(point) - loss, np.nan)
        beta = steps + np.append(point.beta, np.zeros(own.shape[1]))
        return floors, places, beta, point.objective - decrement, share, variance

    def _drops(self, own: Ints) -> tuple[Any, ...]:
        """As `_adds`. Any multiple of the z that drops a term gives a floor."""
        assert self._quadratic
        (inverse, newton, _), point, count = self._quadratic, self._point, len(own)
        order = np.argsort(point.places)
        at = order[np.searchsorted(point.places, own, sorter=order)]
        z = np.linalg.solve(inverse[at[:, :, None], at[:, None]], (point.beta + newton)[at, None])[
            ..., 0
        ]
        back = np.einsum("ti,tij->tj", z, inverse[at])
        wald, decrement = (z * (point.beta + newton)[at]).sum(axis=1), newton @ point.gradient
        share = point.rate * abs(back) @ self._points.peaks[point.places]
        cut = np.minimum(DROP_SHARE / share, 1 / max(point.multiplier, 1))
        square = decrement - 2 * cut * (z * newton[at]).sum(axis=1) + cut**2 * wald
        steps, variance = newton - cut[:, None] * back, np.full(count, inverse.trace())
        loss = self._divergence(point, point.places, steps, square, variance)[1]
        floors = self._surely(point) + 2 * cut * (z * point.beta[at]).sum(axis=1) - loss
        stays = np.ones(back.shape, bool)
        stays[np.arange(count)[:, None], at] = False
        places, beta = (
            np.broadcast_to(values, back.shape)[stays].reshape(count, -1)
            for values in (point.places, point.beta + newton - back)
        )
        return floors, places, beta, point.objective + wald, share, variance


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, or else NaN."""
    if not matrix.size:
        return matrix
    factor, failed = lapack.dpotrf(matrix)
    if failed:
        return matrix * np.nan
    half = lapack.dtrtri(factor)[0]
    return half @ half.T
