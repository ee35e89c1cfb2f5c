"""The reference solutions, and the optimality conditions written out the slow way."""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit, softmax


def load(name):
    return json.loads(
        (Path(__file__).parent / "reference" / f"{name}.json").read_text(encoding="utf-8")
    )


def cases(name):
    return load(name)["cases"]


def problem(case):
    data = load(case["data"])
    return np.array(data["X"]), np.array(data[case.get("response", "y")])


def awkward(seed, n, p, correlation=0.5):
    """Correlated columns of unequal scale, with one constant and one repeated, and a signal."""
    random = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * random.normal(size=(n, p))
    x += np.sqrt(correlation) * random.normal(size=(n, 1))
    signal = x[:, :4] @ [2, -1, 1, -1.5]
    x = x * random.uniform(0.2, 5, p) + random.normal(size=p)
    x[:, -1], x[:, -2] = 0.1, x[:, 0]
    return x, signal, random


def slopes(path):
    """[λ, predictor, output]."""
    return path.coef.to_numpy().reshape(len(path.lambdas), -1, len(path.names)).transpose(0, 2, 1)


def intercepts(path):
    """[λ, output]."""
    return path.intercept.to_numpy().reshape(len(path.lambdas), -1)


def residuals(family, y, eta):
    """Minus the loss's gradient in η. Cox's y holds times without ties, and events."""
    if family == "cox":
        at_risk = y[:, :1] >= y[:, 0]
        shares = at_risk * np.exp(eta - eta.max())
        return y[:, 1:] - (shares / shares.sum(axis=0)) @ y[:, 1:]
    mean = {"binomial": expit, "poisson": np.exp, "multinomial": lambda e: softmax(e, axis=1)}
    return y - mean.get(family, np.array)(eta)


def violation(path, x, y, l1=1.0, ridge=0.0, groups=None, standardize=True, extra=None, offset=0):
    """The largest distance, over the path, from the gradient to the penalty's subdifferential.

    `groups` pairs a mask over [predictor, output] with the weight of its norm. `l1` may be a
    column, with a weight for each predictor.
    """
    family = path._design.family.name
    y = np.eye(y.max() + 1)[y] if family == "multinomial" else y.reshape(len(y), -1)
    scales = (
        np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1) if standardize else np.ones(x.shape[1])
    )
    worst = 0.0
    for lam, coef, intercept in zip(path.lambdas, slopes(path), intercepts(path), strict=True):
        residual = residuals(family, y, intercept + x @ coef + np.reshape(offset, (-1, 1)))
        b = coef * scales[:, None]
        slope = ((x - x.mean(axis=0)) / scales).T @ residual / len(x) - lam * ridge * b
        if extra is not None:
            slope -= extra @ b
        left = np.where(b, slope - lam * l1 * np.sign(b), np.maximum(abs(slope) - lam * l1, 0))
        for mask, weight in groups or []:
            if size := np.linalg.norm(b[mask]):
                left[mask] -= lam * weight * b[mask] / size
            else:
                left[mask] = max(np.linalg.norm(left[mask]) - lam * weight, 0)
        worst = max(worst, abs(left).max(), abs(residual.mean(axis=0)).max())
    return worst
