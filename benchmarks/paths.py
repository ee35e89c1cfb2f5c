"""Time 100-λ paths beside glmnet (the lasso) and adelie (the group lasso), at equal accuracy.

    python benchmarks/paths.py --adelie ~/adelie-env/bin/python

Every solver gets the same data, the same λ and one thread, and is timed over whole calls. Each is
run at ever tighter tolerances, and timed at the first whose objective is within --accuracy of the
best known at every λ. Our lasso is exact, and has no tolerance.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import RUNNERS
from threadpoolctl import threadpool_limits

import parsubset

SHAPES = ["100x100", "10000x200", "500x5000"]
GROUP_SIZE = 10
OUR_TOLERANCES = [10.0 ** (-power / 2) for power in range(6, 21)]  # the peers' are of squares
PEER_TOLERANCES = [10.0**-power for power in range(7, 21)]  # both peers' default is 1e-7


def simulate(n, p, correlation, seed):
    """Standardised, equally correlated columns, 20 of which explain 90% of y's variance."""
    random = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * random.normal(size=(n, p))
    x += np.sqrt(correlation) * random.normal(size=(n, 1))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = x[:, :20] @ random.normal(size=min(p, 20))
    return np.asfortranarray(x), signal + signal.std() / 3 * random.normal(size=n)


def objective(x, y, lambdas, coef, size):
    """At each λ, with groups of `size` adjacent columns. x is centred, so the intercept is ȳ."""
    rss = ((y - y.mean() - coef @ x.T) ** 2).sum(axis=1)
    norms = np.linalg.norm(coef.reshape(len(coef), -1, size), axis=2)
    return rss / (2 * len(y)) + lambdas * np.sqrt(size) * norms.sum(axis=1)


def fit(x, y, size, lambdas=None, tol=None):
    if size == 1:
        return parsubset.lasso(x, y, lambdas=lambdas, standardize=False)
    groups = np.arange(x.shape[1]) // size
    return parsubset.group_lasso(x, y, groups=groups, lambdas=lambdas, tol=tol, standardize=False)


def ours(x, y, lambdas, size, tol, repeats):
    """The coefficients, and the least of `repeats` times."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        coef = fit(x, y, size, lambdas, tol).coef
        seconds.append(time.perf_counter() - start)
    return coef.to_numpy(), min(seconds)


def peer(command, x, y, lambdas, size, tol, repeats):
    """The same from a peer's script, which times its own calls. Files hold raw doubles."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in ("x", x.T), ("y", y), ("lambdas", lambdas):
            values.tofile(folder / file)
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        arguments = [*command, folder, str(size), str(tol), str(repeats)]
        output = subprocess.check_output(arguments, env=os.environ | threads, text=True)
        return np.fromfile(folder / "coef").reshape(-1, x.shape[1]), json.loads(output)


def available(command, probe):
    found = command[0] and shutil.which(command[0])
    return found and not subprocess.run([command[0], *probe], capture_output=True).returncode


def at_accuracy(solve, tolerances, excess, options):
    """The time, tolerance and relative excess of the first run that is accurate enough."""
    for tol in tolerances:
        if (found := excess(solve(tol, 1)[0])) <= options.accuracy:
            return solve(tol, options.repeats)[1], tol, found
    return np.nan, tol, found


def measure(shape, correlation, size, command, options):
    x, y = simulate(*map(int, shape.split("x")), correlation, options.seed)
    tight = fit(x, y, size, tol=OUR_TOLERANCES[-1])
    problem = (x, y, tight.lambdas, size)
    best = objective(x, y, tight.lambdas, tight.coef.to_numpy(), size)

    def excess(coef):
        # Two-sided, so that a peer which beats our best shows as a disagreement.
        if len(coef) < len(best):
            return np.inf
        return np.abs(objective(x, y, tight.lambdas, coef, size) / best - 1).max()

    solvers = {"our": (lambda *run: ours(*problem, *run), OUR_TOLERANCES if size > 1 else [0.0])}
    if command:
        solvers["peer"] = (lambda *run: peer(command, *problem, *run), PEER_TOLERANCES)
    row = {"shape": shape, "correlation": correlation}
    for who, (solve, tolerances) in solvers.items():
        figures = at_accuracy(solve, tolerances, excess, options)
        row |= zip([f"{who}_seconds", f"{who}_tol", f"{who}_excess"], figures, strict=True)
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adelie", metavar="PYTHON", help="an interpreter that has adelie")
    parser.add_argument("--shapes", nargs="+", default=SHAPES, metavar="NxP")
    parser.add_argument("--correlations", nargs="+", type=float, default=[0.0, 0.5])
    parser.add_argument("--accuracy", type=float, default=1e-6, help="relative, of the objective")
    parser.add_argument("--repeats", type=int, default=5, help="the least time counts")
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
    for method, name, size, command, probe in contests:
        command = command if available(command, probe) else None
        print(f"{method} beside {name}" + ("" if command else f": {name} is missing"), flush=True)
        with threadpool_limits(1):
            table = pd.DataFrame(
                measure(shape, correlation, size, command, options)
                for shape in options.shapes
                for correlation in options.correlations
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
