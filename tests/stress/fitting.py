"""Fit many models at once by Newton's method.

Every value is the loss at some coefficients, so it is never below the infimum. Under separation
the steps go on, and grow, until nothing more is gained.
"""

import numpy as np

from tests.stress.losses import damped


def orthonormalise(x, base, w, penalty):
    """Gram-Schmidt on x [model, row, column], with a further row for each column's penalty.

    Returns the new columns, their penalty rows, the matrix that makes them of the old ones, and
    the share of each old column that the earlier ones left. A determined column becomes 0.
    """
    models, n, p = x.shape
    raw = np.sqrt(w @ x**2)
    root = np.sqrt(w)[:, None]
    projector = np.linalg.pinv(root * base) * root.T
    for _ in range(2):
        x = x - base @ (projector @ x)
    varies = np.sqrt(w @ x**2) > 1e-13 * raw
    eye = np.eye(p) * varies[:, None]
    q = np.concatenate([x * varies[:, None], eye * penalty[:, None], eye], 1).mT.copy()
    metric, left = np.r_[w, np.ones(p), np.zeros(p)], np.zeros((models, p))
    for j in range(p):
        column = q[:, j : j + 1]
        for _ in range(2):
            column -= (column * metric) @ q[:, :j].mT @ q[:, :j]
        length = np.sqrt(column[:, 0] ** 2 @ metric)
        left[:, j] = np.where(length > 1e-13 * raw[:, j], length / raw[:, j], 0)
        column *= np.where(left[:, j] > 0, 1 / length, 0)[:, None, None]
    return *np.split(q.mT, [n, n + p], 1), left


def lift(family, x):
    """The design of all linear predictors: the unpenalised columns, and then those of x."""
    z = np.kron(x, family.contrast) * family.live.reshape(-1, 1)
    return np.concatenate([np.broadcast_to(family.free, (len(x), *family.free.shape)), z], 2)


class Fits:
    """The models with the columns q, and the penalty |rows·coefficients|²."""

    def __init__(self, family, q, rows):
        self.family, self.z = family, lift(family, q)
        free = family.free.shape[1]
        # The unpenalised columns get about the length of the others.
        self.z[:, :, :free] /= np.sqrt(family.w.sum())
        self.offset = (family.offset[:, None] * family.contrast[:, 0] * family.live).ravel()
        rows = np.kron(rows, np.eye(family.contrast.shape[1]))
        self.rows = np.pad(rows, [(0, 0), (0, 0), (free, 0)])
        self.penalty = self.rows.mT @ self.rows
        self.coef = np.zeros(self.z.shape[::2])
        self.coef[:, :free] = np.multiply(family.start, np.sqrt(family.w.sum()))
        self.t = np.ones((len(q), 1))

    def eta(self, which, coef):
        return self.offset + (self.z[which] @ coef[:, :, None])[:, :, 0]

    def objective(self, which, coef):
        penalty = ((self.rows[which] @ coef[:, :, None]) ** 2).sum((1, 2))
        return self.family.loss(self.eta(which, coef), self.t[which]) + penalty

    def newton(self):
        family, active = self.family, np.arange(len(self.z))
        loss = self.objective(active, self.coef)
        for _ in range(1000):
            z, coef, t = self.z[active], self.coef[active], self.t[active]
            eta, penalty = self.eta(active, coef), self.penalty[active]
            pulls = family.slopes(eta, t)[:, :, None]
            slope = z.mT @ pulls + penalty @ coef[:, :, None]
            hessian = damped(family.curvature(z, eta, t) + penalty)
            try:
                step = -np.linalg.solve(hessian, slope)
            except np.linalg.LinAlgError:
                step = -np.linalg.pinv(hessian) @ slope
            gain = -(slope * step).sum((1, 2))
            reach = abs(z @ step).max((1, 2))
            length = np.minimum(1, (10 + 3 * abs(eta).max(1)) / reach) * np.sign(gain)
            before, rounding = loss[active], 1e-15 * (abs(pulls) * (abs(z) @ abs(step))).sum((1, 2))
            small = 1e-15 * abs(before) + 1e-8 * family.floor
            # Shorten a step until it gains. Double one that gains more than a quadratic would.
            trying = np.flatnonzero(abs(gain) > small)
            while len(trying):
                which = active[trying]
                moved = coef[trying] + length[trying, None] * step[trying, :, 0]
                value = self.objective(which, moved)
                better = value < loss[which] - (small + rounding * abs(length))[trying]
                self.coef[which[better]], loss[which[better]] = moved[better], value[better]
                longer = (
                    better & (length[trying] >= 1) & (before[trying] - value > 1.1 * gain[trying])
                )
                shorter = (loss[which] == before[trying]) & ((length * gain > small)[trying])
                length[trying] *= np.where(longer, 2, 0.3)
                trying = trying[longer | shorter]
            active = active[loss[active] < before]
            if not len(active):
                break
        return loss

    def fit(self, fineness=1):
        """Minimise; over t too, by a grid and then golden sections."""
        values, coefs, ts, every = [], [], [], np.arange(len(self.z))

        def attempt(log_t):
            self.t[:, 0] = np.exp(log_t)
            values.append(self.family.reported(self.newton(), self.t))
            coefs.append(self.coef.copy())
            ts.append(self.t.copy())

        grid = [0.0] if self.family.grid is None else self.family.grid[::-1]
        grid = np.interp(np.arange(0, len(grid) - 0.99, 1 / fineness), range(len(grid)), grid)
        for log_t in grid:
            attempt(log_t)
        if len(grid) > 1:
            # A dip may hide a lower point than the plateau at an end, which needs no refining.
            v = np.pad(values, [(1, 1), (0, 0)], "edge")
            dips = v[1:-1] < np.minimum(v[:-2], v[2:]) - 1e-6
            place = np.lexsort([v[1:-1], ~dips], 0)[0]
            high, middle, low = (grid[np.clip(place + k, 0, len(grid) - 1)] for k in (-1, 0, 1))
            self.coef, least = np.array(coefs)[place, every], v[place + 1, every]
            for _ in range(22):
                up = high - middle > middle - low
                probe = middle + 0.382 * (np.where(up, high, low) - middle)
                attempt(probe)
                better, least = values[-1] < least, np.minimum(least, values[-1])
                middle, end = np.where(better, probe, middle), np.where(better, middle, probe)
                low, high = np.where(up == better, end, low), np.where(up == better, high, end)
        best = np.argmin(values, 0)
        self.value, self.coef, self.t = (np.array(a)[best, every] for a in (values, coefs, ts))
        return self
