"""Synthetic problems and real data by name, as one table whose last column is the response."""

from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def half(rng, n, k, sigma=1.0):
    """Independent predictors; half of the coefficients are 1."""
    x, coef = rng.standard_normal((n, k)), np.zeros(k)
    coef[rng.permutation(k)[: k // 2]] = 1
    return x, x @ coef + sigma * rng.standard_normal(n)


def noise(rng, n, k):
    return rng.standard_normal((n, k)), rng.standard_normal(n)


def ar80(rng, n, k):
    """Neighbours correlate at 0.8; ten are true."""
    x, coef = chained(rng, n, k, 0.8), np.zeros(k)
    coef[np.linspace(0, k - 1, 10).astype(int)] = 1
    return x, noisy(rng, x @ coef)


def factor(rng, n, k):
    """Five common factors; decaying coefficients."""
    x = rng.standard_normal((n, k))
    x += rng.standard_normal((n, 5)) @ rng.standard_normal((5, k)) / np.sqrt(5)
    return x, noisy(rng, x @ (rng.choice([-1, 1], k) * 0.85 ** rng.permutation(k)))


def duplicates(rng, n, k):
    """The last three columns repeat true predictors."""
    x, y = ar80(rng, n, k - 3)
    return np.column_stack([x, x[:, 0], -2 * x[:, 0], x[:, -1]]), y


def dummies(rng, n, k):
    """The last four columns are all the dummies of one factor."""
    x, y = ar80(rng, n, k - 4)
    level = rng.integers(4, size=n)
    return np.column_stack([x, np.eye(4)[level]]), y + 1.5 * level


def shares(rng, n, k):
    """The last four columns are percentages that sum to 100 before rounding to 5 decimals."""
    x, y = ar80(rng, n, k - 4)
    parts = 100 * rng.dirichlet(np.ones(4), n)
    return np.column_stack([x, parts.round(5)]), y + parts @ [0.08, -0.05, 0.02, 0]


def twins(rng, n, k):
    """Two pairs of columns 1e-7 apart, whose differences carry signal."""
    x, y = ar80(rng, n, k - 2)
    gap = rng.standard_normal((n, 2))
    return np.column_stack([x, x[:, [1, 6]] + 1e-7 * gap]), y + gap @ [2.0, 0.7]


def surface(rng, n, k):
    """The last 14 columns are a quartic trend surface in raw degrees."""
    x, y = ar80(rng, n, k - 14)
    u, v = rng.uniform(-1, 1, (2, n))
    terms = [(35 + 5 * u) ** i * (115 + 5 * v) ** j for i in range(5) for j in range(5 - i)]
    return np.column_stack([x, *terms[1:]]), y + 9 * np.sin(3 * u) * np.cos(2 * v)


def precise(rng, n, k):
    return half(rng, n, k, sigma=1e-7)


def exact(rng, n, k):
    """No noise: every superset of the true model ties at zero."""
    return half(rng, n, k, sigma=0.0)


def sparse50(rng, n, k, rho=0.5):
    """Ten true predictors among many, at a signal-to-noise ratio of 5."""
    x = chained(rng, n, k, rho)
    signal = x[:, np.linspace(0, k - 1, 10).astype(int)].sum(axis=1)
    return x, signal + signal.std() / np.sqrt(5) * rng.standard_normal(n)


def sparse90(rng, n, k):
    return sparse50(rng, n, k, rho=0.9)


def events50(rng, n, k):
    x, y = sparse50(rng, n, k)
    return x, y > 0


def logit(rng, n, k, strength=1.0):
    x, signal = decaying(rng, n, k)
    return x, rng.binomial(1, 1 / (1 + np.exp(1 - 1.5 * strength * signal)))


def poisson(rng, n, k, strength=1.0):
    x, signal = decaying(rng, n, k)
    return x, rng.poisson(np.exp(0.6 * strength * signal))


def cox(rng, n, k, strength=1.0):
    """The response has two columns, so this has no name for `load`. Times are in whole days."""
    x, signal = decaying(rng, n, k)
    death, censoring = rng.exponential(365, (2, n)) / [np.exp(strength * signal), np.full(n, 0.5)]
    return x, np.column_stack([np.ceil(np.minimum(death, censoring)), death <= censoring])


def chained(rng, n, k, rho):
    """Columns whose neighbours correlate at rho."""
    x = rng.standard_normal((n, k))
    for j in range(1, k):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    return x


def decaying(rng, n, k):
    """Predictors, and a standardised signal whose coefficients decay."""
    x = chained(rng, n, k, 0.5)
    signal = x @ (rng.choice([-1, 1], k) * 0.85 ** rng.permutation(k))
    return x, signal / signal.std()


def noisy(rng, signal):
    """Add noise at a signal-to-noise ratio of 2."""
    return signal + signal.std() / np.sqrt(2) * rng.standard_normal(len(signal))


FAMILIES = {
    family.__name__: family
    for family in (
        *(half, noise, ar80, factor, sparse50, sparse90, events50, logit, poisson),
        *(duplicates, dummies, shares, twins, surface, precise, exact),
    )
}


def load(name, folder=EXAMPLES):
    """`chemyield` reads chemyield.csv in the folder; `ar80_500x60_1` is family, n x k and seed."""
    path = Path(folder) / f"{name}.csv"
    if path.exists():
        return np.loadtxt(path, delimiter=",", skiprows=1)
    family, shape, seed = name.split("_")
    rng = np.random.default_rng(int(seed))
    return np.column_stack(FAMILIES[family](rng, *map(int, shape.split("x"))))
