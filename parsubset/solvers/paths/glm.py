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
        self.x, self.free, self.design = np.asfortranarray(x), free, design
        self.family, self.penalty, self.limits = family, penalty, limits
        self.outputs, self.total = len(family.outputs(design)), float(design.mass.sum())
        self.coef, self.intercept = (
            np.zeros(x.shape[1] * self.outputs),
            np.zeros(free.shape[1] * self.outputs),
        )
        if design.intercept and family.has_intercept:
            self.intercept[: self.outputs] = family.null_intercept(design)
        # Adding a number to every class's coefficient changes nothing, so the first stays fixed.
        self.moving = np.flatnonzero(
            (np.arange(len(self.intercept)) % self.outputs > 0) | (self.outputs == 1)
        )
        self.eta = free @ self.intercept.reshape(-1, self.outputs)
        self._here = self._at(self.eta)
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
        table = np.column_stack(
            [self.free[:, self.moving // self.outputs], self.x[:, members // self.outputs]]
        )
        outputs = np.append(self.moving, members) % self.outputs
        owner, sizes = np.eye(self.outputs)[outputs], np.sqrt((table[:, :lead] ** 2).mean(axis=0))
        free_limits = (
            NULL_TOLERANCE
            * sizes
            * max(1.0, float(abs(self.design.y).mean()) * self.family.has_intercept)
        )
        for _ in range(ITERATIONS):
            coef, slope = (
                self.coef[members],
                (table.T @ self._here.residual * owner).sum(axis=1) / self.total,
            )
            settled = (np.abs(slope[:lead]) <= free_limits).all()
            if settled and (penalty.violations(slope[lead:], coef, lam) <= limits).all():
                return True
            step = _minimum(
                self._quadratic_model(table, outputs, slope),
                coef,
                penalty,
                lam,
                INNER_SHARE * limits,
            )
            change = table @ (step[:, None] * owner)
            before = self._here.deviance / (2 * self.total) + lam * penalty.value(coef)
            slack = ROUNDING * (
                before
                + float(free_limits.max(initial=0) / NULL_TOLERANCE + 1)
                * float(abs(self.eta).mean() + 1)
            )
            for _ in range(HALVINGS):
                trial = self._at(self.eta + change)
                if (
                    trial.deviance / (2 * self.total) + lam * penalty.value(coef + step[lead:])
                    <= before + slack
                ):
                    break
                step, change = step / 2, change / 2
            else:
                return False
            self.intercept[self.moving] += step[:lead]
            self.coef[members] += step[lead:]
            self.eta, self._here = self.eta + change, trial
        return False

    def _with_offset(self, eta: Floats) -> Floats:
        return eta if self.design.offset is None else eta + self.design.offset[:, None]

    def _at(self, eta: Floats) -> Derivatives:
        with np.errstate(invalid="ignore"):
            return self.family.derivatives(self.design, self._with_offset(eta))

    def _quadratic_model(self, table: Floats, outputs: Ints, slope: Floats) -> Floats:
        """Rows [A b]ᵀ such that a step s changes the loss about as it does ‖b − As‖²/2."""
        _, residual, variance = self._here
        if variance is not None:
            spread = np.sqrt(
                np.maximum(variance, LEAST_VARIANCE * self.design.mass[:, None]) / self.total
            )
            return compress(np.column_stack([spread * table, residual / self.total / spread]))
        hessian = (
            self.family.hessian(self.design, self._with_offset(self.eta), table, outputs)
            / self.total
        )
        half = root(hessian + np.diag(LEAST_VARIANCE * (table**2).mean(axis=0)))
        return np.vstack(
            [
                half,
                np.linalg.lstsq(half, slope)[0]
                if len(half) > half.shape[1]
                else np.linalg.solve(half, slope),
            ]
        )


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
