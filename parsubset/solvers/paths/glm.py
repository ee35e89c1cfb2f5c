"""Penalised likelihood at one λ: by quasi-Newton steps, or else by reweighted least squares."""

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.compiled.columns import with_padding
from parsubset.compiled.memory import Record, addresses_of
from parsubset.fitting.by_newton import START, STEP, run
from parsubset.fitting.rows import FitRows
from parsubset.solvers.paths import quasi_newton
from parsubset.solvers.paths.active_set import Factor
from parsubset.solvers.paths.penalty import Penalty
from parsubset.solvers.paths.squares import (
    LARGE_FACTOR,
    SPARE_COLUMNS,
    LeastSquares,
    compress,
    root,
)

LEAST_VARIANCE = 1e-10  # keeps the working response finite where classes separate
ITERATIONS = 100  # Newton's method needs about three
INNER_SHARE = 0.1  # of the tolerance, for the least-squares solver
FREE_SHARE = 0.1  # of the tolerance, for the columns without a penalty
LEAST_ROOM = 100  # columns in a kept factor, which has to be renewed when it grows
NULL_TOLERANCE = 1e-10  # on the slope of an unpenalised column of root mean square 1


class Likelihood:
    """Minimises the mean loss plus the penalty on x. The `free` columns have none.

    `coef` and `intercept`, which holds the free columns' coefficients, go column by column, with
    an entry for each output. It starts at the fit of the free columns alone.
    """

    def __init__(
        self,
        x: Floats,
        free: Floats,
        rows: FitRows,
        penalty: Penalty,
        tolerance: float,
        units: Floats,
    ) -> None:
        """An entry's optimality may be violated by `tolerance` times its unit."""
        self._rows, self.penalty, self.limits = rows, penalty, tolerance * units
        self.outputs, layout = rows.outputs, rows.layout
        order = layout.source[:: self.outputs]  # a row's outputs are adjacent
        is_in_order = np.array_equal(order, np.arange(len(x)))
        columns = with_padding(x.T if is_in_order else x.T.take(order, axis=1))
        free_columns = with_padding(free[order].T)
        self.x, self.free = columns[:, : len(order)].T, free_columns[:, : len(order)].T
        self.total = rows.total
        beta, self._slopes = np.zeros((2, (free.shape[1] + x.shape[1]) * self.outputs))
        self.intercept, self.coef = np.split(beta, [free.shape[1] * self.outputs])
        self.intercept[: rows.intercepts] = layout.start
        # Adding a number to every class's coefficient changes nothing, so the first stays fixed.
        self.moving = np.arange(len(self.intercept))
        if self.outputs > 1:
            self.moving = self.moving[self.moving % self.outputs > 0]
        spreads = np.sqrt((free**2).mean(axis=0))[self.moving // self.outputs]
        self._free_scales = max(1.0, layout.slope_unit) * spreads
        self._fit = rows.record(0)  # of no columns: it knows η, its loss, and how to step
        eta = (self.free @ self.intercept.reshape(-1, self.outputs)).ravel() + layout.offset
        self._fit.set(offset=with_padding(eta), intercepts=0)
        run(self._fit.address, START)
        self._gathered = np.arange(0), self.free[:, self.moving // self.outputs]
        self._steps = None
        if self.outputs == 1 and not penalty.grouped:
            addresses = np.append(addresses_of(free_columns), addresses_of(columns))
            kept = quasi_newton.Kept.of(addresses, free.shape[1], beta, self._slopes)
            all_limits = np.append(FREE_SHARE * tolerance * self._free_scales, self.limits)
            self._steps = _KeptHessian(rows, self._fit, kept, all_limits * self.total)
        self._settle(0.0, np.arange(0))

    def deviance(self) -> float:
        return (
            float(self._fit.fields["objective"]) * self._rows.layout.unit + self._rows.layout.shift
        )

    def slope(self) -> Floats:
        """The loss's negative gradient."""
        return self._slopes[len(self.intercept) :] / self.total

    def minimise(self, lam: float, working: Bools) -> bool:
        """Solve for the working entries, which include every non-zero; say if that converged."""
        members, penalty = np.flatnonzero(working), self.penalty
        is_large = penalty.ridge and len(members) > max(LARGE_FACTOR, len(self.x))
        if self._steps and not is_large and self._steps.minimise(lam, penalty, members):
            return True
        return self._settle(lam, members)

    def _settle(self, lam: float, members: Ints) -> bool:
        converged, residual = self._reweight(lam, members), self._by_row("residual")
        self._slopes[:] = np.append(self.free.T @ residual, self.x.T @ residual)
        if self._steps:
            self._steps.forget()
        return converged

    def _reweight(self, lam: float, members: Ints) -> bool:
        lead = len(self.moving)
        penalty, limits = self.penalty.on(members), self.limits[members]
        # A column for each entry that moves, the free ones first, and the output that it acts on.
        if not np.array_equal(members, self._gathered[0]):
            parts = self.free.T[self.moving // self.outputs], self.x.T[members // self.outputs]
            self._gathered = members, np.vstack(parts).T
        table = self._gathered[1]
        outputs = np.append(self.moving, members) % self.outputs
        owner = np.eye(self.outputs)[outputs]
        for _ in range(ITERATIONS):
            coef = self.coef[members]
            slope = (table.T @ self._by_row("residual") * owner).sum(axis=1) / self.total
            settled = (np.abs(slope[:lead]) <= NULL_TOLERANCE * self._free_scales).all()
            if settled and (penalty.violations(slope[lead:], coef, lam) <= limits).all():
                return True
            model = self._quadratic_model(table, outputs, slope)
            step = _minimum(model, coef, penalty, lam, INNER_SHARE * limits)
            if not self._descend(lam, members, step, table @ (step[:, None] * owner)):
                break
        return False

    def _descend(self, lam: float, members: Ints, step: Floats, change: Floats) -> bool:
        """Take the step, which changes η so, or a part of it that is no worse."""
        penalty, lead, coef = self.penalty.on(members), len(self.moving), self.coef[members]
        toll = 2 * self.total * lam * (penalty.value(coef + step[lead:]) - penalty.value(coef))
        self._by_row("direction")[:] = change
        self._fit.set(toll=toll or np.finfo(float).tiny)
        length = run(self._fit.address, STEP)
        self.intercept[self.moving] += length * step[:lead]
        self.coef[members] += length * step[lead:]
        return length > 0

    def _by_row(self, name: str) -> Floats:
        return self._fit.arrays[name][: self._rows.count].reshape(-1, self.outputs)

    def _quadratic_model(self, table: Floats, outputs: Ints, slope: Floats) -> Floats:
        """Rows [A b]ᵀ such that a step s changes the loss about as it does ‖b − As‖²/2."""
        residual, variance, layout = (
            self._by_row("residual"),
            self._by_row("variance"),
            self._rows.layout,
        )
        n, width = table.shape
        if layout.timeline is None:
            least = LEAST_VARIANCE * layout.mass[:, None]
            spread = np.sqrt(np.maximum(variance, least) / self.total)
            weighted = np.empty((n, width + 1), order="F")
            np.multiply(spread, table, out=weighted[:, :-1])
            weighted[:, -1:] = residual / self.total / spread
            return compress(weighted)
        if self.outputs == 1 and width > n:  # the Hessian in η is then the smaller
            rows = self._factored(np.eye(n), outputs[:n], residual[:, 0] / self.total)
            return np.vstack([table.T @ rows[:-1], rows[-1]])
        return self._factored(table, outputs, slope)

    def _factored(self, table: Floats, outputs: Ints, slope: Floats) -> Floats:
        """The same from the whole Hessian, for a family whose rows or outputs are coupled."""
        eta = self.x @ self.coef.reshape(-1, self.outputs)
        eta += self.free @ self.intercept.reshape(-1, self.outputs)
        layout = self._rows.layout
        hessian = self._rows.family.hessian(layout, eta.ravel() + layout.offset, table, outputs)
        half = root(hessian / self.total + np.diag(LEAST_VARIANCE * (table**2).mean(axis=0)))
        is_square = len(half) == half.shape[1]
        target = np.linalg.solve(half, slope) if is_square else np.linalg.lstsq(half, slope)[0]
        return np.vstack([half, target])


class _KeptHessian:
    """The memory of `quasi_newton`. Its vectors have the free columns first."""

    def __init__(self, rows: FitRows, fit: Record, kept: quasi_newton.Kept, limits: Floats) -> None:
        self._rows, self._fit, self._reference, self._limits = rows, fit, fit, limits
        self.kept = kept
        self._past: list[tuple[float, Floats]] = []  # λ, and the slopes that it started from

    def forget(self) -> None:
        self.kept.tally[quasi_newton.WASTE] = np.inf

    def minimise(self, lam: float, penalty: Penalty, members: Ints) -> bool:
        rows, free, slope = self._rows, self.kept.free, self.kept.slope.copy()
        working = np.append(np.arange(free), members + free)
        most = len(slope) if penalty.ridge else min(len(slope), rows.count + SPARE_COLUMNS)
        if len(self.kept.factor.active) < min(len(working), most):
            room = min(2 * len(working) + LEAST_ROOM, most)
            self.kept, self._reference = (
                self.kept._replace(factor=Factor.empty(room)),
                rows.record(room),
            )
            self.forget()
        expected, self._past = slope, [*self._past[-2:], (lam, slope)]
        if len(self._past) == 3 and self._past[0][0] != self._past[1][0]:
            (before, _), (last, older) = self._past[:2]
            expected = slope + (slope - older) * min((lam - last) / (last - before), 1)
        l1, ridge = lam * penalty.l1 * rows.total, lam * penalty.ridge * rows.total
        fits = self._fit.address, self._reference.address
        return quasi_newton.descend(*fits, self.kept, l1, ridge, working, self._limits, expected)


def _minimum(model: Floats, coef: Floats, penalty: Penalty, lam: float, limits: Floats) -> Floats:
    """The step to the penalised minimum of a model whose first rows are the free columns'."""
    lead = len(model) - 1 - len(coef)
    fitted = np.linalg.lstsq(model[:lead] @ model[:lead].T, model[:lead] @ model[lead:].T)[0].T
    if not len(coef):
        return fitted[-1]
    centred = model[lead:] - fitted @ model[:lead]
    inner = LeastSquares(centred[:-1], centred[-1:] + coef @ centred[:-1], penalty, limits)
    inner.move_to(coef.copy())
    inner.minimise(lam, np.ones(len(coef), bool))  # the caller checks the true conditions
    step = inner.coef - coef
    return np.append(fitted[-1] - step @ fitted[:-1], step)
