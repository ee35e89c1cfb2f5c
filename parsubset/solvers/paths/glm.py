"""Penalised likelihood at one λ, by iteratively reweighted least squares."""

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.families.families import Family
from parsubset.solvers.paths.newton import HALVINGS, ROUNDING
from parsubset.solvers.paths.penalty import Penalty
from parsubset.solvers.paths.squares import LeastSquares, compress, root

LEAST_VARIANCE = 1e-10  # keeps the working response finite where classes separate
ITERATIONS = 100  # Newton's method needs about three
INNER_SHARE = 0.1  # of the tolerance, for the least-squares solver


class Likelihood:
    """Minimises the mean loss plus the penalty. `weights` sum to 1; y has a column a class."""

    def __init__(
        self,
        x: Floats,
        y: Floats,
        weights: Floats,
        intercept: bool,
        family: Family,
        penalty: Penalty,
        limits: Floats,
    ) -> None:
        self.x, self.y, self.weights = np.asfortranarray(x), y, weights[:, None]
        self.family, self.penalty, self.limits = family, penalty, limits
        outputs = y.shape[1]
        self.coef = np.zeros(x.shape[1] * outputs)
        self.intercept = family.link(weights @ y) if intercept else np.zeros(outputs)
        # Adding a number to every class's intercept changes nothing, so the first stays fixed.
        self.free = np.arange(outputs > 1, outputs * intercept)
        self.eta = np.tile(self.intercept, (len(x), 1))

    def slope(self) -> Floats:
        """The loss's negative gradient."""
        return (self.x.T @ (self.weights * (self.y - self.family.mean(self.eta)))).ravel()

    def minimise(self, lam: float, working: Bools) -> bool:
        """Solve for the working entries, which include every non-zero; say if that converged."""
        members = np.flatnonzero(working)
        if not len(members):
            return True
        penalty, limits, lead = self.penalty.on(members), self.limits[members], len(self.free)
        predictors, outputs = np.divmod(members, self.y.shape[1])
        table = np.column_stack([np.ones((len(self.x), lead)), self.x[:, predictors]])
        outputs = np.append(self.free, outputs)
        owner = np.eye(self.y.shape[1])[outputs]
        for _ in range(ITERATIONS):
            mean, coef = self.family.mean(self.eta), self.coef[members]
            slope = (table.T @ (self.weights * (self.y - mean)) * owner).sum(axis=1)
            settled = np.abs(slope[:lead]) * np.abs(table).max() <= limits.max()
            if settled.all() and (penalty.violations(slope[lead:], coef, lam) <= limits).all():
                return True
            model = self._quadratic_model(table, outputs, mean, slope)
            step = _minimum(model, coef, penalty, lam, INNER_SHARE * limits)
            change, before = table @ (step[:, None] * owner), self._loss(self.eta)
            before += lam * penalty.value(coef)
            slack = ROUNDING * (before + float((self.weights * np.abs(self.y * self.eta)).sum()))
            for _ in range(HALVINGS):
                after = self._loss(self.eta + change) + lam * penalty.value(coef + step[lead:])
                if after <= before + slack:
                    break
                step, change = step / 2, change / 2
            else:
                return False
            self.intercept[self.free] += step[:lead]
            self.coef[members] += step[lead:]
            self.eta += change
        return False

    def _loss(self, eta: Floats) -> float:
        return float(self.weights[:, 0] @ self.family.deviance(self.y, eta)) / 2

    def _quadratic_model(self, table: Floats, outputs: Ints, mean: Floats, slope: Floats) -> Floats:
        """Rows [A b]ᵀ such that a step s changes the loss about as it does ‖b − As‖²/2."""
        variance = mean if self.family.name == "poisson" else mean * (1 - mean)
        spread = np.sqrt(self.weights * np.maximum(variance, LEAST_VARIANCE))
        pearson = self.weights * (self.y - mean) / spread
        if self.y.shape[1] == 1:
            return compress(np.column_stack([spread * table, pearson]))
        # Classes are coupled: a row's Hessian in η is diag(μ) − μμᵀ.
        shares = np.sqrt(self.weights) * table * mean[:, outputs]
        hessian = -(shares.T @ shares)
        for output in range(self.y.shape[1]):
            own = np.flatnonzero(outputs == output)
            part = spread[:, [output]] * table[:, own]
            hessian[np.ix_(own, own)] = part.T @ part
        corner = 2 * (pearson**2).sum()  # any bᵀb that keeps the whole semidefinite will do
        return root(np.block([[hessian, slope[:, None]], [slope, corner]]))


def _minimum(model: Floats, coef: Floats, penalty: Penalty, lam: float, limits: Floats) -> Floats:
    """The step to the penalised minimum of a model whose first rows are the intercepts'."""
    lead = len(model) - 1 - len(coef)
    fitted = np.linalg.solve(model[:lead] @ model[:lead].T, model[:lead] @ model[lead:].T).T
    centred = model[lead:] - fitted @ model[:lead]
    inner = LeastSquares(centred[:-1], centred[-1:] + coef @ centred[:-1], penalty, limits)
    inner.move_to(coef.copy())
    inner.minimise(lam, np.ones(len(coef), bool))  # the caller checks the true conditions
    step = inner.coef - coef
    return np.append(fitted[-1] - step @ fitted[:-1], step)
