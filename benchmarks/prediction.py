"""Where ridge subsets predict better than plain subsets and the lasso, and where they do not.

    python benchmarks/prediction.py --replications 100

Each replication draws 80 rows of 100 predictors to fit, 80 more on which each method chooses its
size and penalty, and 2,000 to score it on. The noise has variance 1, so no error can be below 1.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from inference import correlated

import parsubset

ROWS, TEST_ROWS, COLUMNS, MAX_SIZE = 80, 2_000, 100, 5
RIDGES = ROWS * np.array([0.03, 0.1, 0.3, 1.0])


class Setting(NamedTuple):
    active: int  # predictors with a coefficient, all equal and evenly spaced
    correlation: float
    signal: float  # its variance


SETTINGS = [
    *(Setting(3, correlation, signal) for correlation in (0.3, 0.8) for signal in (0.3, 1, 6)),
    Setting(20, 0.3, 2),
]


def replicate(setting, random):
    """Each method's mean squared error on the test rows, and its model's size."""
    x = correlated(2 * ROWS + TEST_ROWS, COLUMNS, setting.correlation, random)
    signal = x[:, np.linspace(0, COLUMNS - 1, setting.active).astype(int)].sum(axis=1)
    y = signal * np.sqrt(setting.signal) / signal.std() + random.normal(size=len(x))
    fit, tune, test = np.split(np.arange(len(x)), [ROWS, 2 * ROWS])

    def subsets(ridge):
        result = parsubset.best_subsets(x[fit], y[fit], ridge=ridge, max_size=MAX_SIZE, n_jobs=1)
        return [result.model(size) for size in range(MAX_SIZE + 1)]

    def error(model, rows):
        return np.mean((y[rows] - model.predict(x[rows])) ** 2)

    path = parsubset.lasso(x[fit], y[fit])
    candidates = {
        "ridge subsets": [model for ridge in RIDGES for model in subsets(ridge)],
        "plain subsets": subsets(0),
        "lasso": [path.model(row) for row in range(len(path.lambdas))],
    }
    chosen = {name: min(some, key=lambda m: error(m, tune)) for name, some in candidates.items()}
    return {name: (error(model, test), model.size) for name, model in chosen.items()}


def cells(outcomes):
    """The others' errors are differences from that of ridge subsets on the same data."""
    frame = pd.DataFrame(outcomes)
    errors, sizes = frame.map(lambda pair: pair[0]), frame.map(lambda pair: pair[1]).mean()
    found = [f"{errors['ridge subsets'].mean():.3f}"]
    for name in "plain subsets", "lasso":
        difference = errors[name] - errors["ridge subsets"]
        found.append(f"{difference.mean():+.3f} ± {difference.sem():.3f}")
    return [*found, ", ".join(f"{size:.1f}" for size in sizes)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Active | ρ | Signal | Ridge subsets | Plain subsets | Lasso | Mean sizes |")
    print("|---" * 7 + "|")
    for number, setting in enumerate(SETTINGS):
        random = np.random.default_rng([options.seed, number])
        outcomes = [replicate(setting, random) for _ in range(options.replications)]
        print("|", " | ".join(map(str, [*setting, *cells(outcomes)])), "|", flush=True)


if __name__ == "__main__":
    main()
