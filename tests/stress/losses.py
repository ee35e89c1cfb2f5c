"""Each family's loss, written from its definition, for many models at once.

`eta` is [model, row], where a row of the data takes up one row for each of its linear predictors.
`t` is [model, 1]: the parameter that each model estimates, if there is one. `slopes` gives the
gradient of half the loss by eta, and `curvature` its Hessian by the coefficients of z.
"""

import numpy as np
from scipy.linalg import helmert, orth
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, gammaln, log_softmax, logit, softmax, xlogy

from tests.stress.drawing import dummies

FLOOR = 1e-6  # deviances that differ by less are the same


def softplus(x):
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def excess(x):
    return np.expm1(x) - x


def stirling(x):
    """log x! - x log x + x, which does not cancel for huge x."""
    large = np.log(2 * np.pi * x) / 2 + 1 / (12 * x)
    return np.where(x > 1e3, large, gammaln(x + 1) - xlogy(x, x) + x)


def gram(z, v):
    return z.mT @ (v[:, :, None] * z)


def damped(hessian):
    scale = np.einsum("mii->m", hessian)[:, None, None]
    return hessian + (1e-15 * abs(scale) + 1e-30) * np.eye(hessian.shape[1])


class Gaussian:
    contrast = np.ones((1, 1))  # from a column's coefficients to a row's linear predictors
    grid = None  # the values of log t to try first
    extra = 1  # parameters that are not coefficients
    sampled = False

    def __init__(self, problem):
        data, self.options = problem.data, problem.options
        self.y, self.n = data["y"].to_numpy(float), len(data)
        self.w = np.asarray(data.get("w", np.ones(self.n)), float)
        self.mean_given = self.w.mean()  # a ridge is on the scale of weights with a mean of 1
        self.offset = np.asarray(data.get("o", np.zeros(self.n)))
        self.base = np.ones((self.n, int("no_intercept" not in problem.features)))
        self.live = np.ones((self.n, 1))  # the linear predictors that the loss depends on
        self.prepare(data)

    def prepare(self, data):
        if "absorb" in self.options:
            self.base = orth(np.hstack([dummies(data[name]) for name in self.options["absorb"]]))
        self.free, self.start = self.base, np.zeros(self.base.shape[1])  # unpenalised columns
        self.floor = 1e-17 * self.w @ (self.y**2 + self.offset**2)  # a loss that is as good as 0

    def start_at(self, level):
        self.free, self.start = self.base, np.full(self.base.shape[1], level - self.offset.mean())

    def scale_sampling_weights(self):
        self.sampled = (self.w % 1 != 0).any()
        if self.sampled:
            self.w, self.mean_given = self.w / self.w.mean(), 1

    def loss(self, eta, t):
        return (eta - self.y) ** 2 @ self.w

    def slopes(self, eta, t):
        return self.w * (eta - self.y)

    def information(self, eta, t):
        return self.w + 0 * eta

    def curvature(self, z, eta, t):
        return gram(z, self.information(eta, t))

    def expected_curvature(self, z, eta, t):
        return self.curvature(z, eta, t)

    def row_scores(self, z, eta, t):
        return (self.slopes(eta, t)[0, :, None] * z).reshape(self.n, -1, z.shape[1]).sum(1)

    def cone(self, z):
        """A matrix A such that the loss never rises along d exactly if Ad ≥ 0."""
        return np.vstack([z, -z])

    def reported(self, loss, t):
        return loss

    def minus_two_loglik(self, value):
        return self.n * (np.log(2 * np.pi * value / self.n) + 1) - np.log(self.w).sum()


class RandomIntercept(Gaussian):
    grid = np.r_[np.log(1e-12), -22, -17, -13, -10:10:1.25, 10, 13, 17, 45]
    extra = 2

    def prepare(self, data):
        super().prepare(data)
        self.sites = dummies(data["site"])
        self.totals = self.w @ self.sites
        self.means = self.sites * self.w[:, None] / self.totals

    def whiten(self, z, t):
        """Rows about their site's mean, and then the means, each times the root of its weight."""
        means = self.means.T @ z
        within = np.sqrt(self.w)[:, None] * (z - self.sites @ means)
        between = np.sqrt(self.totals * t / (self.totals + t))[:, :, None] * means
        return np.concatenate([within, between], 1)

    def loss(self, eta, t):
        return (self.whiten((eta - self.y)[:, :, None], t) ** 2).sum((1, 2))

    def slopes(self, eta, t):
        shrunken = (eta - self.y) @ self.means * self.totals / (self.totals + t)
        return self.w * (eta - self.y - shrunken @ self.sites.T)

    def curvature(self, z, eta, t):
        z = self.whiten(z, t)
        return z.mT @ z

    def reported(self, loss, t):
        return super().minus_two_loglik(np.maximum(loss, 0)) + np.log1p(self.totals / t).sum(1)

    def minus_two_loglik(self, value):
        return value


class Power(Gaussian):
    """The log link, with the variance μ^power: Poisson, Tweedie and gamma."""

    def prepare(self, data):
        gamma = self.options["family"] == "gamma"
        self.power, self.extra = self.options.get("power", 1 + gamma), int(gamma)
        self.start_at(np.log(self.y.mean()))
        sizes = self.w * self.y ** (2 - self.power)  # an amount's units scale its deviance
        self.floor = FLOOR * (max(sizes.mean(), 1) if self.power > 1 else 1) + 1e-13 * sizes.sum()

    def loss(self, eta, t):
        ratio, up = eta - np.log(self.y), 2 - self.power
        parts = sum(excess(a * ratio) / abs(a) for a in (up, up - 1) if a)
        return 2 * np.where(self.y > 0, self.y**up * parts, np.exp(up * eta) / up) @ self.w

    def parts(self, eta):
        down = np.exp((1 - self.power) * eta + np.log(self.y))
        return self.w * np.exp((2 - self.power) * eta), self.w * down

    def slopes(self, eta, t):
        return np.subtract(*self.parts(eta))

    def information(self, eta, t):
        return self.parts(eta)[0]

    def curvature(self, z, eta, t):
        up, down = self.parts(eta)
        return gram(z, (2 - self.power) * up + (self.power - 1) * down)

    def expected_curvature(self, z, eta, t):
        return gram(z, self.information(eta, t))

    def cone(self, z):
        return np.vstack([z[self.y > 0], -z])

    def minus_two_loglik(self, value):
        if self.power == 1:
            return value + 2 * self.w @ stirling(self.y)
        shape = self.w.sum() / np.maximum(value, 1e-300)
        return self.w.sum() * (1 + 2 * (stirling(shape) - np.log(shape))) + 2 * self.w @ np.log(
            self.y
        )


def binomial_deviance(good, bad, eta):
    best, trials = np.log(good / bad), good + bad
    rows = 0
    for count, sign in ((good, -1), (bad, 1)):
        fitted = softplus(sign * eta)
        seen = count * excess(softplus(sign * best) - fitted)
        rows = rows + np.where(count > 0, seen, trials * np.exp(-fitted))
    return 2 * rows


class Binomial(Gaussian):
    extra, floor = 0, FLOOR

    def prepare(self, data):
        if "failures" not in data:
            self.scale_sampling_weights()
        self.bad = np.asarray(data.get("failures", 1 - self.y), float)
        trials = self.y + self.bad
        self.saturated = 2 * self.w @ (stirling(self.y) + stirling(self.bad) - stirling(trials))
        self.y, self.bad, self.w = self.y / trials, self.bad / trials, self.w * trials
        self.start_at(0)

    def loss(self, eta, t):
        return binomial_deviance(self.y, self.bad, eta) @ self.w

    def slopes(self, eta, t):
        return self.w * (self.bad * expit(eta) - self.y * expit(-eta))

    def information(self, eta, t):
        return self.w * expit(eta) * expit(-eta)

    def cone(self, z):
        return np.vstack([z[self.y > 0], -z[self.bad > 0]])

    def minus_two_loglik(self, value):
        return value + self.saturated


class NegativeBinomial(Power):
    def prepare(self, data):
        super().prepare(data)
        self.extra = int("theta" not in self.options)
        own = np.r_[np.log(1e-8), -12, -8, -6:12:1.5, 12:30:3, 50]
        self.grid = own if self.extra else np.log([self.options["theta"]])

    def loss(self, eta, t):
        return binomial_deviance(self.y, t, eta - np.log(t)) @ self.w

    def slopes(self, eta, t):
        return self.w * (t * expit(eta - np.log(t)) - self.y * expit(np.log(t) - eta))

    def information(self, eta, t):
        return self.w * t * expit(eta - np.log(t))

    def curvature(self, z, eta, t):
        return gram(z, self.information(eta, t) * (1 + self.y / t) * expit(np.log(t) - eta))

    def reported(self, loss, t):
        saturated = stirling(self.y) + stirling(t) - stirling(self.y + t) + np.log1p(self.y / t)
        return loss + 2 * saturated @ self.w

    def minus_two_loglik(self, value):
        return value


class Multinomial(Gaussian):
    extra, floor = 0, FLOOR

    def prepare(self, data):
        self.scale_sampling_weights()
        self.seen = dummies(self.y)
        # Orthonormal contrasts make the plain penalty that of the symmetric coefficients.
        self.contrast, self.live = helmert(self.seen.shape[1]).T, np.ones_like(self.seen)
        self.free, self.start = np.kron(self.base, self.contrast), 0 * self.contrast[0]

    def by_row(self, array):
        return array.reshape(len(array), self.n, -1, *array.shape[2:])

    def loss(self, eta, t):
        return -2 * (self.seen * log_softmax(self.by_row(eta), 2)).sum(2) @ self.w

    def slopes(self, eta, t):
        return (self.w[:, None] * (softmax(self.by_row(eta), 2) - self.seen)).reshape(eta.shape)

    def curvature(self, z, eta, t):
        shares = softmax(self.by_row(eta), 2)
        centred = self.by_row(z) - shares[:, :, None] @ self.by_row(z)
        return gram(centred.reshape(z.shape), (self.w[:, None] * shares).reshape(eta.shape))

    def cone(self, z):
        z = self.by_row(z[None])[0]
        return (self.seen[:, None] @ z - z).reshape(-1, z.shape[2])

    def minus_two_loglik(self, value):
        return value


class Ordinal(Multinomial):
    """A row's two linear predictors are the thresholds above and below it, less x'β."""

    def prepare(self, data):
        self.scale_sampling_weights()
        seen = dummies(self.y)
        self.free = np.stack([seen[:, :-1], seen[:, 1:]], 1).reshape(2 * self.n, -1)
        self.contrast, self.live = -np.ones((2, 1)), self.free.sum(1).reshape(-1, 2)
        self.start = logit(seen.mean(0).cumsum()[:-1]) + self.offset.mean()

    def ends(self, eta):
        return np.where(self.live, self.by_row(eta), [np.inf, -np.inf]).transpose(2, 0, 1)

    def loss(self, eta, t):
        above, below = self.ends(eta)
        return 2 * (softplus(-above) + softplus(below) - np.log(-np.expm1(below - above))) @ self.w

    def slopes(self, eta, t):
        above, below = self.ends(eta)
        apart = 1 / np.expm1(above - below)
        both = np.stack([-expit(-above) - apart, expit(below) + apart], 2)
        return (self.w[:, None] * both).reshape(eta.shape)

    def curvature(self, z, eta, t):
        apart = 1 / np.expm1(np.subtract(*self.ends(eta)))
        each = (self.w[:, None] * self.live).ravel() * expit(eta) * expit(-eta)
        return gram(z, each) + gram(z[:, ::2] - z[:, 1::2], self.w * apart * (1 + apart))

    def cone(self, z):
        return np.vstack([z[::2], -z[1::2]])


class Cox(Gaussian):
    """Efron's partial likelihood, from the matrix [event, row] of who is at risk."""

    extra, floor = 0, FLOOR

    def prepare(self, data):
        self.scale_sampling_weights()
        time, self.events = data["time"].to_numpy(), np.flatnonzero(self.y)
        stratum, at = np.asarray(data.get("s", 0 * time)), time[self.events, None]
        self.risk = (stratum == stratum[self.events, None]) & (time >= at)
        self.risk &= np.asarray(data.get("start", -np.inf)) < at
        tied = self.risk & (time == at) & (self.y > 0)
        earlier = (tied & (np.arange(self.n) < self.events[:, None])).sum(1, keepdims=True)
        self.counted = np.log(self.w * (self.risk - tied * earlier / tied.sum(1, keepdims=True)))
        self.mean_weight, self.first_tied = tied @ self.w / tied.sum(1), tied.argmax(1)
        self.dying = tied * self.w / (tied @ self.w)[:, None]
        # Only differences among rows that risk sets link have any effect.
        self.live = self.risk.any(0)[:, None] * 1.0
        linked = dummies(connected_components(self.risk.T @ self.risk)[1]) * self.live
        self.base, self.free, self.start = linked[:, linked.any(0)], np.zeros((self.n, 0)), []

    def shares(self, eta):
        shares = eta[:, None] - eta[:, self.events, None] + self.counted
        top = shares.max(2, keepdims=True)
        shares = np.exp(np.maximum(shares - top, -100, out=shares), out=shares)
        totals = shares.sum(2, keepdims=True)
        return np.divide(shares, totals, out=shares), top[..., 0], totals[..., 0]

    def loss(self, eta, t):
        _, top, totals = self.shares(eta)
        # Only differences of eta appear, so that rounding cannot pay for a shift.
        ahead = eta[:, self.events] - eta[:, self.first_tied]
        uneven = ahead @ (self.w[self.events] - self.mean_weight)
        return 2 * ((top + np.log(totals)) @ self.mean_weight - uneven)

    def slopes(self, eta, t):
        return self.mean_weight @ self.shares(eta)[0] - self.w * self.y

    def curvature(self, z, eta, t):
        shares = self.shares(eta)[0]
        squares = damped(gram(z, self.mean_weight @ shares))
        return squares - gram(shares @ z, self.mean_weight[None])

    def row_scores(self, z, eta, t):
        shares = self.shares(eta)[0][0]
        parts = self.mean_weight[:, None] * (shares - self.dying)
        return parts.sum(0)[:, None] * z - parts.T @ (shares @ z)

    def cone(self, z):
        event, row = np.nonzero(self.risk)
        return z[self.events[event]] - z[row]

    def minus_two_loglik(self, value):
        return value


def family_of(problem):
    classes = {"gaussian": Gaussian, "random_intercept": RandomIntercept, "cox": Cox}
    classes |= {"binomial": Binomial, "quasibinomial": Binomial, "negbinomial": NegativeBinomial}
    classes |= {"multinomial": Multinomial, "ordinal": Ordinal}
    return classes.get(problem.kind, classes.get(problem.family, Power))(problem)
