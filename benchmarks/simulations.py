"""The three simulations of Xu and Luo (2021), beside their published figures.

    python benchmarks/simulations.py --replications 100 [--cluster cluster_configs/slurm.yaml]

Each replication is a Dask task. It draws new data, tunes each method by 10-fold cross-validation,
and scores it on 1,000 new rows. The group lassos are given the true groups; VPLasso finds its own.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

import parsubset
from parsubset.parallel.workers import map_tasks

ROWS, TEST_ROWS, CORRELATION = 100, 1000, 0.8
METRICS = ["yRMSE", "rcRMSE", "GS", "ASe", "ASp", "SGVR"]


class Simulation(NamedTuple):
    variances: list[float]  # of each Gaussian group; a further group is a factor's dummies
    coef: list[list[float]]  # by group
    published: dict[str, list[float]]  # the metrics over 200 replications
    published_ari: float = np.nan


# fmt: off
SIMULATIONS = {
    1: Simulation(
        [0.10 + 0.05 * g for g in range(10)],
        [[2, -1, 3.5, 3, -2.5, -2, 1.5, 1, 1, -1.5], [2] * 10,
         [3, 2, -2, 1.5, 1, -1.5, 1, -1, -3, 2], [2.5, 2.5, 2, 2, 1.5, 1.5, 1, 1, 0.5, 0.5],
         [0] * 10, [0] * 10, [2, 1.8, 1.6, 1.4, 1.2, 1, 0.8, 0.6, 0.4, 0.2],
         [1, 0.5, 2, 1.5, 1.5, 1, 1, 1, 0.5, 0.5], [2, 1.8, 1.5] + [0] * 7, [0] * 10],
        {"GL": [3.868, 0.843, 89.90, 1.00, 0.27, 1.00],
         "SGL": [16.806, 1.358, 8.32, 0.13, 1.00, 0.29],
         "VPLasso": [3.518, 0.831, 72.39, 0.90, 0.59, 1.00]},
        0.99,
    ),
    2: Simulation(
        [0.50 - 0.05 * g for g in range(9)],
        [[1, 0.5, 1, -0.5, -1], [-1, 0.5, 1, -0.5, 0, 1], [1.5, 0.5, 0, -0.5, 1, 0, -1],
         [1, -0.5, 1, 0.5, -1, -1.5, 0], [0.5, 1, 0, 0, 0, 1, -0.5, -1, 1, -1.5],
         [0] * 10, [0] * 15, [0] * 20, [0] * 20],
        {"GL": [1.367, 0.321, 65.48, 1.00, 0.48, 1.00],
         "SGL": [3.540, 0.469, 1.75, 0.06, 1.00, 0.20],
         "VPLasso": [2.229, 0.400, 27.28, 0.55, 0.80, 0.80]},
        0.79,
    ),
    3: Simulation(
        [0.10 + 0.05 * g for g in range(10)],
        [[2, -1, 1.5, -2, -1, -2, 1.5, 1, 1, -1.5], [2] * 10,
         [1, -2, 0.5, 1.5, -1, -1.5, 1, -1, -0.5, 2], [2] * 10,
         [0.5, 1, -1, 1.5, 0, 1, 0.5, -0.5, -1, -1.5], [1, 0.5, 2, 1.5, -1.5, 1, -1, 1, 0.5, 0.5],
         [0] * 10, [0] * 10, [0] * 10, [0] * 10, [2, 1.5, 1]],
        {"GL": [3.269, 0.797, 58.40, 0.93, 0.98, 0.71],
         "SGL": [12.177, 1.198, 8.34, 0.13, 1.00, 0.29],
         "VPLasso": [3.639, 0.782, 46.49, 0.70, 0.93, 0.86]},
    ),
}
# fmt: on


def draw(simulation, n, random):
    """X, y, and each column's true group."""
    blocks = []
    for variance, coef in zip(simulation.variances, simulation.coef, strict=False):
        places = np.arange(len(coef))
        covariance = variance * CORRELATION ** np.abs(places[:, None] - places)
        blocks.append(random.normal(size=(n, len(coef))) @ np.linalg.cholesky(covariance).T)
    for coef in simulation.coef[len(blocks) :]:
        blocks.append(np.eye(len(coef) + 1)[random.integers(len(coef) + 1, size=n), 1:])
    x = np.hstack(blocks)
    groups = np.repeat(np.arange(len(blocks)), [len(coef) for coef in simulation.coef])
    return x, x @ np.concatenate(simulation.coef) + random.normal(size=n), groups


def metrics(model, truth, groups, x, y):
    coef = np.zeros(len(truth))
    coef[model.columns] = model.coef[list(model.predictors)]
    found, real = coef != 0, truth != 0
    return [
        np.sqrt(np.mean((y - model.predict(x)) ** 2)),
        np.sqrt(np.mean((coef - truth) ** 2)),
        found.sum(),
        found[real].mean(),
        (~found[~real]).mean(),
        np.isin(np.unique(groups[real]), groups[found]).mean(),
    ]


def replicate(job):
    """One data set's metrics for each method, and the clustering's adjusted Rand index."""
    number, replication, seed = job
    simulation, random = SIMULATIONS[number], np.random.default_rng([seed, number, replication])
    x, y, groups = draw(simulation, ROWS, random)
    test = draw(simulation, TEST_ROWS, random)[:2]
    models = {
        name: parsubset.cross_validate(
            parsubset.group_lasso, x, y, groups=groups, l1_ratio=alpha, n_jobs=1
        ).best()
        for name, alpha in [("GL", 0.0), ("SGL", 0.95)]
    }
    path = parsubset.vp_lasso(x, y)
    models["VPLasso"] = path.best()
    truth = np.concatenate(simulation.coef)
    scores = {name: metrics(model, truth, groups, *test) for name, model in models.items()}
    return scores, adjusted_rand_score(groups, path.settings["groups"])


def summary(values):
    """The mean, and its standard error."""
    return f"{np.mean(values):.3f} ± {pd.Series(values).sem():.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n-jobs", type=int, help="local threads; the default is every core")
    parser.add_argument("--cluster", metavar="CONFIG", help="a cluster's configuration file")
    parser.add_argument("--scheduler-file", help="that of a running Dask scheduler")
    options = parser.parse_args()
    print("| Simulation | Method | " + " | ".join(METRICS) + " |\n" + "|-" * 8 + "|")
    recovery = []
    with parsubset.cluster(options.cluster, scheduler_file=options.scheduler_file) as client:
        for number, simulation in SIMULATIONS.items():
            jobs = [(number, each, options.seed) for each in range(options.replications)]
            where = {"client": client, "n_jobs": options.n_jobs}
            scores, indices = zip(
                *map_tasks(replicate, jobs, name="replicate", **where), strict=True
            )
            for method, published in simulation.published.items():
                found = np.array([score[method] for score in scores]).T
                cells = [f"{summary(v)} ({p:g})" for v, p in zip(found, published, strict=True)]
                print(f"| {number} | {method} | " + " | ".join(cells) + " |", flush=True)
            known = "" if np.isnan(simulation.published_ari) else f" ({simulation.published_ari})"
            recovery.append(f"Simulation {number}: adjusted Rand index {summary(indices)}{known}")
    print("\nMean ± standard error (published).", *recovery, sep="\n")


if __name__ == "__main__":
    main()
