"""Penalised likelihood at one λ, by iteratively reweighted least squares."""

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.design import Design
from parsubset.families.base import Derivatives, Family
from parsubset.solvers.paths.newton import HALVINGS, ROUNDING
from parsubset.solvers.paths.penalty import Penalty
from parsubset.solvers.paths.squares import LeastSquares, compress, root

LEAST_VARIANCE = 1e-10  # keeps the working response finite where classes separate
ITERATIONS = 100  # Newton's method needs about three
INNER_SHARE = 0.1  # of the tolerance, for the least-squares solver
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
        design: Design,
        family: Family,
        penalty: Penalty,
        limits: Floats,
    ) -> None:
        self.x, self.free = np.asfortranarray(x), free
        self.design, self.family = design, family
        self.penalty, self.limits = penalty, limits
        self.outputs, self.total = len(family.outputs(design)), float(design.mass.sum())
        self.coef = np.zeros(x.shape[1] * self.outputs)
        self.intercept = np.zeros(free.shape[1] * self.outputs)
        if design.intercept and family.has_intercept:
            self.intercept[: self.outputs] = family.null_intercept(design)
        # Adding a number to every class's coefficient changes nothing, so the first stays fixed.
        self.moving = np.arange(len(self.intercept))
        if self.outputs > 1:
            self.moving = self.moving[self.moving % self.outputs > 0]
        # The scale of each free entry's slope. That of counts grows with them.
        size = max(1.0, float(design.y.mean())) if family.response == "count" else 1.0
        self._free_scales = size * np.sqrt((free**2).mean(axis=0))[self.moving // self.outputs]
        self.eta = free @ self.intercept.reshape(-1, self.outputs)
        self._here = self._at(self.eta)
        self._gathered = np.arange(0), free[:, self.moving // self.outputs]
        self.minimise(0.0, np.zeros(len(self.coef), bool))

    def deviance(self, eta: Floats | None = None) -> float:
        return (self._here if eta is None else self._at(eta)).deviance

    def slope(self) -> Floats:
        """The loss's negative gradient."""
        return (self.x.T @ self._here.residual).ravel() / self.total

    def minimise(self, lam: float, working: Bools) -> bool:
        """Solve for the working entries, which include every non-zero; say if that converged."""
        members, lead = np.flatnonzero(working), len(self.moving)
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
            slope = (table.T @ self._here.residual * owner).sum(axis=1) / self.total
            settled = (np.abs(slope[:lead]) <= NULL_TOLERANCE * self._free_scales).all()
            if settled and (penalty.violations(slope[lead:], coef, lam) <= limits).all():
                return True
            model = self._quadratic_model(table, outputs, slope)
            step = _minimum(model, coef, penalty, lam, INNER_SHARE * limits)
            if not self._descend(lam, members, step, table @ (step[:, None] * owner)):
                break
        return False

    def _descend(self, lam: float, members: Ints, step: Floats, change: Floats) -> bool:
        """Take the step, which changes η so, or the first half of it that is no worse."""
        penalty, lead = self.penalty.on(members), len(self.moving)
        coef = self.coef[members]
        before = self._here.deviance / (2 * self.total) + lam * penalty.value(coef)
        terms = (1 + self._free_scales.max(initial=0)) * (1 + abs(self.eta).mean())
        highest = before + ROUNDING * (before + terms)  # the loss is a difference of such terms
        for _ in range(HALVINGS):
            trial = self._at(self.eta + change)
            after = trial.deviance / (2 * self.total) + lam * penalty.value(coef + step[lead:])
            if after <= highest:
                self.intercept[self.moving] += step[:lead]
                self.coef[members] += step[lead:]
                self.eta, self._here = self.eta + change, trial
                return True
            step, change = step / 2, change / 2
        return False

    def _with_offset(self, eta: Floats) -> Floats:
        return eta if self.design.offset is None else eta + self.design.offset[:, None]

    def _at(self, eta: Floats) -> Derivatives:
        with np.errstate(invalid="ignore"):
            return self.family.derivatives(self.design, self._with_offset(eta))

    def _quadratic_model(self, table: Floats, outputs: Ints, slope: Floats) -> Floats:
        """Rows [A b]ᵀ such that a step s changes the loss about as it does ‖b − As‖²/2."""
        _, residual, variance = self._here
        n, width = table.shape
        if variance is not None:
            least = LEAST_VARIANCE * self.design.mass[:, None]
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
        hessian = self.family.hessian(self.design, self._with_offset(self.eta), table, outputs)
        half = root(hessian / self.total + np.diag(LEAST_VARIANCE * (table**2).mean(axis=0)))
        is_square = len(half) == half.shape[1]
        target = np.linalg.solve(half, slope) if is_square else np.linalg.lstsq(half, slope)[0]
        return np.vstack([half, target])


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
