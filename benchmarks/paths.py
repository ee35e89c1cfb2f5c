"""Time 100-λ paths beside glmnet (the lasso) and adelie (the group lasso), at equal accuracy.

    python benchmarks/paths.py --adelie ~/adelie-env/bin/python
    python benchmarks/paths.py --likelihoods

Every solver gets the same data, the same λ and one thread, and is timed over whole calls. Each is
run at ever tighter tolerances, and timed at the first whose objective is within --accuracy of the
best known at every λ. Our Gaussian lasso is exact; `default_seconds` is our time without a `tol`.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import RUNNERS
from scipy.special import expit, kl_div
from threadpoolctl import threadpool_limits

import parsubset

SHAPES = ["100x100", "10000x200", "500x5000"]
LIKELIHOODS, LIKELIHOOD_SHAPES = ["binomial", "poisson", "cox"], ["20000x70", "500x5000"]
GROUP_SIZE = 10
OUR_TOLERANCES = [10.0 ** (-power / 2) for power in range(6, 21)]  # the peers' are of squares
PEER_TOLERANCES = [10.0**-power for power in range(7, 21)]  # both peers' default is 1e-7


def simulate(n, p, correlation, family, seed):
    """Standardised, equally correlated columns, of which 20 matter."""
    random = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * random.normal(size=(n, p))
    x += np.sqrt(correlation) * random.normal(size=(n, 1))
    x = np.asfortranarray((x - x.mean(axis=0)) / x.std(axis=0))
    signal = x[:, :20] @ random.normal(size=min(p, 20))
    eta = signal / signal.std()
    if family == "gaussian":
        return x, signal + signal.std() / 3 * random.normal(size=n)
    if family == "binomial":
        return x, (2 * eta > random.logistic(size=n)).astype(float)
    if family == "poisson":
        return x, random.poisson(np.exp(eta)).astype(float)
    death, censoring = random.exponential(np.exp(-eta)), random.exponential(2, n)
    ranks = np.minimum(death, censoring).argsort().argsort()  # no two tie, even to rounding
    return x, np.column_stack([ranks + 1.0, death < censoring])


def mean_loss(family, y, eta):
    """Half the mean deviance of each row of η, at its best intercept."""
    if family == "gaussian":
        return (y - eta).var(axis=1) / 2
    if family == "cox":
        order = np.argsort(-y[:, 0])
        return (np.logaddexp.accumulate(eta[:, order], 1) - eta[:, order]) @ y[order, 1] / len(y)
    if family == "poisson":
        mean = np.exp(eta)
        return kl_div(y, mean * y.mean() / mean.mean(axis=1, keepdims=True)).mean(axis=1)
    for _ in range(10):
        mean = expit(eta)
        eta = eta + ((y - mean).sum(axis=1) / (mean * (1 - mean)).sum(axis=1))[:, None]
    return (np.logaddexp(0, eta) - y * eta).mean(axis=1)


def objective(x, y, family, size, lambdas, coef):
    """At each λ, with groups of `size` adjacent columns."""
    norms = np.linalg.norm(coef.reshape(len(coef), -1, size), axis=2)
    return mean_loss(family, y, coef @ x.T) + lambdas * np.sqrt(size) * norms.sum(axis=1)


def fit(x, y, family, size, lambdas=None, tol=None):
    options = {"family": family, "lambdas": lambdas, "standardize": False}
    options |= {"tol": tol} if tol else {}
    if size == 1:
        return parsubset.lasso(x, y, **options)
    return parsubset.group_lasso(x, y, groups=np.arange(x.shape[1]) // size, **options)


def ours(problem, tol, repeats):
    """The coefficients, and the least of `repeats` times on the processor."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        coef = fit(*problem, tol).coef
        seconds.append(time.process_time() - start)
    return coef.to_numpy(), min(seconds)


def peer(command, problem, tol, repeats):
    """The same from a peer's script, which times its own calls. Files hold raw doubles."""
    x, y, family, size, lambdas = problem
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in ("x", x.T), ("y", y.T), ("lambdas", lambdas):
            values.tofile(folder / file)
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        arguments = [*command, folder, str(size), str(tol), str(repeats), family]
        output = subprocess.check_output(arguments, env=os.environ | threads, text=True)
        return np.fromfile(folder / "coef").reshape(-1, x.shape[1]), json.loads(output)


def available(command, probe):
    found = command[0] and shutil.which(command[0])
    return found and not subprocess.run([command[0], *probe], capture_output=True).returncode


def at_accuracy(solve, tolerances, excess, options):
    """The time, tolerance and relative excess of the first run that is accurate enough.

    A run that takes longer than --patience ends the series, so its time is a lower bound.
    """
    for tol in tolerances:
        coef, seconds = solve(tol, 1)
        found = excess(coef)
        if seconds > options.patience:
            return seconds, tol, found
        if found <= options.accuracy:
            return solve(tol, options.repeats)[1], tol, found
    return np.nan, tol, found


def measure(family, shape, correlation, size, command, options):
    x, y = simulate(*map(int, shape.split("x")), correlation, family, options.seed)
    tight = fit(x, y, family, size, tol=OUR_TOLERANCES[-1])
    problem = (x, y, family, size, tight.lambdas)
    best = objective(*problem, tight.coef.to_numpy())

    def excess(coef):
        # Two-sided, so that a peer which beats our best shows as a disagreement.
        if len(coef) < len(best):
            return np.inf
        return np.abs(objective(*problem, coef) / best - 1).max()

    is_exact = size == 1 and family == "gaussian"
    solvers = {"our": (partial(ours, problem), [None] if is_exact else OUR_TOLERANCES)}
    if command:
        solvers["peer"] = (partial(peer, command, problem), PEER_TOLERANCES)
    row = {"family": family, "shape": shape, "correlation": correlation}
    row["default_seconds"] = ours(problem, None, options.repeats)[1]
    for who, (solve, tolerances) in solvers.items():
        figures = at_accuracy(solve, tolerances, excess, options)
        row |= zip([f"{who}_seconds", f"{who}_tol", f"{who}_excess"], figures, strict=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie")
    parser.add_argument("--likelihoods", nargs="*", choices=LIKELIHOODS, help="these, or all")
    parser.add_argument("--shapes", nargs="+", metavar="NxP")
    parser.add_argument("--correlations", nargs="+", type=float)
    parser.add_argument("--accuracy", type=float, default=1e-6, help="relative, of the objective")
    parser.add_argument("--repeats", type=int, default=5, help="the least time counts")
    parser.add_argument("--patience", type=float, default=5, help="seconds for one run")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    contests = [
        ("Lasso", "glmnet", 1, ["Rscript", RUNNERS / "glmnet.R"], ["-e", "library(glmnet)"]),
        (
            "Group lasso",
            "adelie",
            GROUP_SIZE,
            [options.adelie, RUNNERS / "run_adelie.py"],
            ["-c", "import adelie"],
        ),
    ]
    families, shapes, correlations = ["gaussian"], SHAPES, [0.0, 0.5]
    if options.likelihoods is not None:
        families, shapes = options.likelihoods or LIKELIHOODS, LIKELIHOOD_SHAPES
        correlations, contests = [0.25], contests[:1]
    for method, name, size, command, probe in contests:
        command = command if available(command, probe) else None
        print(f"{method} beside {name}" + ("" if command else f": {name} is missing"), flush=True)
        with threadpool_limits(1):
            table = pd.DataFrame(
                measure(family, shape, correlation, size, command, options)
                for family in families
                for shape in options.shapes or shapes
                for correlation in options.correlations or correlations
            )
        if command:
            table["speedup"] = table["peer_seconds"] / table["our_seconds"]
        print(table.to_string(index=False, float_format="{:.3g}".format, na_rep="not reached"))
        if command:
            mean = np.exp(np.log(table["speedup"]).mean())
            print(f"Speed-up: {mean:.2f} in geometric mean, {table['speedup'].min():.2f} at least")
        print()


if __name__ == "__main__":
    main()
