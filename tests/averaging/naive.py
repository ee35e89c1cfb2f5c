"""Every model's weight by plain least squares, with no code of the product's."""

from itertools import product
from math import comb, log

import numpy as np
import pandas as pd


def problem(seed, terms=None, rows=None):
    """A frame with factors, near copies and sometimes exact dependences, and options for it."""
    rng = np.random.default_rng(seed)
    count, n = terms or rng.integers(2, 10), rows or rng.choice([25, 60, 400])
    x = rng.normal(size=(n, count)) + rng.choice([0, 1.5]) * rng.normal(size=(n, 1))
    for j in range(1, count):
        if rng.random() < 0.2:
            x[:, j] = x[:, j - 1] + rng.choice([0.2, 0.01, 1e-6, 0]) * x[:, j]
    y = x @ (rng.normal(size=count) * (rng.random(count) < 0.4)) + rng.normal(size=n) + 3
    frame = pd.DataFrame(x + rng.normal(size=count)).add_prefix("x")
    for name in rng.choice(frame.columns, rng.integers(3), replace=False):
        frame[name] = pd.qcut(frame[name], 3, labels=list("abc"))
    names = list(frame)
    numeric = list(frame.select_dtypes(float))
    options = [{"criterion": "aic"}, {"criterion": "bic"}, {"criterion": "aicc"}, {"g": n}][
        seed % 4
    ]
    choices = {
        "model_prior": dict(zip(names, rng.uniform(0.05, 0.9, count), strict=True)),
        "max_size": int(rng.integers(3, 8)),
        "min_size": 1,
        "requires": {names[0]: [names[-1]]},
        "exclusive": [names[-2:]],
        "signs": dict.fromkeys(numeric[:2], 1),
    }
    options |= {name: value for name, value in choices.items() if rng.random() < 0.2}
    if len(numeric) == count and rng.random() < 0.5:
        options["model_prior"] = "beta-binomial"
    return frame, y, options


def every_model(frame, y, criterion=None, g=None, model_prior="uniform", **rules):
    """A row a model: its terms, size, probability, coefficients and their variances."""
    blocks = {name: pd.get_dummies(frame[[name]], drop_first=True, dtype=float) for name in frame}
    whole = pd.concat([pd.Series(1.0, frame.index), *blocks.values()], axis=1).to_numpy()
    owners = np.array(["", *(name for name, block in blocks.items() for _ in block)])
    n, total, found = len(y), ((y - y.mean()) ** 2).sum(), []
    means = whole.mean(axis=0)
    for chosen in product([False, True], repeat=frame.shape[1]):
        terms = {name for name, is_in in zip(frame, chosen, strict=True) if is_in}
        if any(a in terms and not terms >= set(b) for a, b in rules.get("requires", {}).items()):
            continue
        if any(len(terms & set(rivals)) > 1 for rivals in rules.get("exclusive", [])):
            continue
        if len(terms) > rules.get("max_size", n):
            continue
        own = np.flatnonzero(np.isin(owners, list(terms)))
        size, x = len(own), (whole - means)[:, own]
        if not rules.get("min_size", 0) <= size <= rules.get("max_size", n - 2):
            continue
        if size and np.linalg.matrix_rank(x, 1e-10) < size:
            if x.shape[1] > len(terms):
                return None  # a factor that overlaps other terms has a test of its own
            continue
        inverse = np.linalg.pinv(x, 1e-14)
        slopes = inverse @ (y - y.mean())
        rss = ((y - y.mean() - x @ slopes) ** 2).sum()
        if any(
            b * rules.get("signs", {}).get(a, 0) < 0
            for a, b in zip(owners[own], slopes, strict=True)
        ):
            continue
        if g:
            left = rss + (total - rss) / (1 + g)
            weight = -size / 2 * log(1 + g) - (n - 1) / 2 * log(left)
            shrink, variance = g / (1 + g), left / (n - 3)
        else:
            p = size + 2
            penalty = {"aic": 2 * p, "bic": log(n) * p, "aicc": 2 * p * n / (n - p - 1)}[criterion]
            weight, shrink, variance = -(n * log(rss) + penalty) / 2, 1, rss / (n - size - 1)
        if model_prior == "beta-binomial":
            weight -= log(comb(frame.shape[1], size))
        elif model_prior != "uniform":
            weight += sum(log(p if a in terms else 1 - p) for a, p in model_prior.items())
        coef, variances = np.zeros((2, len(owners)))
        coef[own], variances[own] = shrink * slopes, shrink * variance * (inverse**2).sum(axis=1)
        coef[0] = y.mean() - means @ coef
        variances[0] = variance * (1 / n + shrink * ((means[own] @ inverse) ** 2).sum())
        found.append((terms, size, weight, coef, variances))
    table = pd.DataFrame(found, columns=["terms", "size", "probability", "coef", "variances"])
    weights = np.exp(table["probability"] - table["probability"].max())
    return table.assign(probability=weights / weights.sum())


def probabilities(table, names):
    return np.array([table["probability"][[a in b for b in table["terms"]]].sum() for a in names])


def moments(table):
    weights, coef = table["probability"].to_numpy(), np.stack(table["coef"])
    mean = weights @ coef
    return mean, np.sqrt(weights @ (np.stack(table["variances"]) + (coef - mean) ** 2))


def by_doubling(x, y, criterion=None, g=None, model_prior="uniform"):
    """Each plain column's probability, from the RSS of all subsets at once."""
    n, k = x.shape
    products, held = np.cov(np.column_stack([y, x]).T)[None], np.zeros((1, 0), bool)
    total = products[0, 0, 0]
    for _ in range(k):
        rest, last = products[:, :-1, :-1], products[:, -1]
        taken = rest - last[:, :-1, None] * last[:, None, :-1] / last[:, -1, None, None]
        products = np.vstack([rest, taken])
        held = np.column_stack([np.arange(2 * len(held)) >= len(held), np.vstack([held, held])])
    left, size = products[:, 0, 0] / total, held.sum(axis=1)
    if g:
        logs = -size / 2 * log(1 + g) - (n - 1) / 2 * np.log(1 - (1 - left) * g / (1 + g))
    else:
        p = size + 2
        logs = (
            -(n * np.log(left) + (log(n) * p if criterion == "bic" else 2 * p * n / (n - p - 1)))
            / 2
        )
    if model_prior == "beta-binomial":
        logs -= np.log([comb(k, one) for one in range(k + 1)])[size]
    weights = np.exp(logs - logs.max())
    return weights @ held / weights.sum()
