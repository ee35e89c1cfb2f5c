"""The slow, obvious twin of the other families and of the ridge penalty, from their definitions."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import expit, logsumexp, xlogy

FAMILIES = ["binomial", "poisson", "cox"]


@dataclass
class Data:
    family: str
    x: np.ndarray
    y: np.ndarray  # for Cox, times and events
    weights: np.ndarray
    offset: np.ndarray
    intercept: bool = True
    ridge: float = 0.0

    @property
    def options(self):
        names = ("family", "weights", "offset", "intercept", "ridge")
        return {name: getattr(self, name) for name in names} | {"weights_are": "counts"}

    @cached_property
    def _risk_sets(self):
        """By Efron's rule: a row of masses for each event, and that event's own mass."""
        (time, event), sets, masses = self.y.T, [], []
        for moment in np.unique(time[event > 0]):
            tied = (time == moment) & (event > 0)
            for place in range(tied.sum()):
                sets.append(self.weights * ((time >= moment) - tied * place / tied.sum()))
                masses.append(self.weights[tied].mean())
        return np.array(sets), np.array(masses)

    def _derivatives(self, eta, x):
        """The deviance, and the gradient and Hessian of half of it."""
        y, w = self.y, self.weights
        if self.family == "cox":
            (sets, masses), events = self._risk_sets, w * y[:, 1]
            with np.errstate(divide="ignore"):
                logs = np.log(sets) + eta
            totals = logsumexp(logs, axis=1)
            shares = np.exp(logs - totals[:, None])
            means, expected = shares @ x, masses @ shares
            hessian = x.T @ (x * expected[:, None]) - means.T @ (means * masses[:, None])
            return 2 * (masses @ totals - events @ eta), x.T @ (expected - events), hessian
        if self.family == "binomial":
            mean, variance = expit(eta), expit(eta) * expit(-eta)
            loss = y * np.logaddexp(0, -eta) + (1 - y) * np.logaddexp(0, eta)
        elif self.family == "poisson":
            mean = variance = np.exp(eta.clip(max=600))
            loss = xlogy(y, y) - y * eta - y + mean
        else:
            mean, variance, loss = eta, 1.0, (y - eta) ** 2 / 2
        return 2 * w @ loss, x.T @ (w * (mean - y)), x.T @ (x * (w * variance)[:, None])

    def objective(self, columns):
        """The infimum of the deviance and the penalty; None for dependent columns without one."""
        x, cox = self.x[:, list(columns)], self.family == "cox"
        if cox and not self.ridge:
            seen = self._risk_sets[0].any(axis=0)
            x = (x - x[seen].mean(axis=0)) * seen[:, None]
        elif self.intercept:
            x = x - np.average(x, 0, self.weights)
        spreads = np.sqrt(np.average(x**2, 0, self.weights))
        if (spreads < 1e-12).any():
            return None
        lead = int(self.intercept and not cox)
        x = np.column_stack([np.ones((len(x), lead)), x / spreads])
        if not self.ridge and x.shape[1]:
            if np.linalg.matrix_rank(x, 1e-9) < x.shape[1]:
                return None
            x = np.linalg.qr(x)[0] * len(x) ** 0.5
        penalties = self.ridge * self.weights.mean() * (np.arange(x.shape[1]) >= lead)
        return self._minimum(x, penalties)

    def _minimum(self, x, penalties):
        def at(beta):
            deviance, gradient, hessian = self._derivatives(x @ beta + self.offset, x)
            return deviance + penalties @ beta**2, gradient + penalties * beta, hessian

        beta = np.zeros(x.shape[1])
        value, gradient, hessian = at(beta)
        for _ in range(300):
            step = np.linalg.solve(
                hessian + np.diag(penalties + 1e-13 + 1e-15 * hessian.trace()), -gradient
            )
            while not (trial := at(beta + step))[0] <= value + 1e-13 * abs(value):
                step /= 2
            gain, beta = value - trial[0], beta + step
            value, gradient, hessian = trial
            if gain < 1e-11:
                break
        return value

    def every_model(self, largest=None):
        """{columns: objective}"""
        k = self.x.shape[1]
        subsets = (s for size in range((largest or k) + 1) for s in combinations(range(k), size))
        found = {subset: self.objective(subset) for subset in subsets}
        return {subset: value for subset, value in found.items() if value is not None}


def rare(rng, x, eta):
    """A column that is 1 in two rows of the same extreme outcome, which separates them."""
    x[:, rng.integers(x.shape[1])] = marked = np.argsort(rng.random(len(x))) < 2
    eta[marked] = -30


def separated(rng, x, eta):
    eta *= 1 + 30 * (eta < 0)


def repeated(rng, x, eta):
    one, other = rng.choice(x.shape[1], 2, replace=False)
    x[:, one] = x[:, other] * rng.choice([1, -2])


def twin(rng, x, eta):
    one, other = rng.choice(x.shape[1], 2, replace=False)
    x[:, one] = x[:, other] + 1e-4 * rng.standard_normal(len(x))


def skewed(rng, x, eta):
    x[:, rng.integers(x.shape[1])] = np.exp(2 * rng.standard_normal(len(x)))


def large(rng, x, eta):
    """Huge counts, or events that are nearly certain."""
    eta += rng.choice([2, 9])


FAULTS = [rare, separated, repeated, twin, skewed, large]


def make(seed, family, n, k, faults=(), ridge=0.0, plain=False):
    """Correlated predictors and a response. Survival times have many ties."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, k)) + rng.uniform(0, 1) * rng.standard_normal((n, 1))
    eta = x @ (0.5 * rng.standard_normal(k) * (rng.random(k) < 5 / max(k, 10)))
    for fault in faults:
        fault(rng, x, eta)
    if family == "binomial":
        y = np.append([0.0, 1.0], (rng.random(n) < expit(eta))[2:])
    elif family == "poisson":
        y = np.append([0.0, 1.0], rng.poisson(np.exp(eta.clip(max=12)))[2:])
    elif family == "cox":
        time = np.ceil(4 * np.log1p(rng.exponential(size=n) / np.exp(eta.clip(-20, 20))))
        y = np.column_stack([time, (rng.random(n) < 0.7) | (np.arange(n) < 2)])
    else:
        y = eta + rng.standard_normal(n)
    weighted, shifted, through_zero = rng.random(3) < (0 if plain else 0.3)
    weights = rng.uniform(0.5, 3, n) if weighted else np.ones(n)
    offset = rng.normal(0, 0.3, n) * shifted
    return Data(family, x, y, weights, offset, bool(family == "cox" or not through_zero), ridge)
