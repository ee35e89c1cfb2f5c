"""Time one small and one large problem through every interface that users call.

    python benchmarks/interfaces.py [PROBLEM ...]

Each figure is the best of a few warm calls, in milliseconds of wall-clock time, on one thread
unless the row says otherwise. The command's rows include starting Python.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from problems import load
from scaling import processes
from threadpoolctl import threadpool_limits

import parsubset

PROBLEMS = ["factor_250x18_11", "ar80_20000x70_11"]
ONE = {"n_jobs": 1}


def calls(table, folder, client):
    x, y = table[:, :-1], table[:, -1]
    frame = pd.DataFrame(x).add_prefix("x")
    data, csv, saved = frame.assign(y=y), folder / "data.csv", folder / "result.json"
    data.to_csv(csv, index=False)
    result = parsubset.best_subsets(frame, y, top=10)
    result.save(saved)
    search = parsubset.best_subsets
    command = [Path(sys.executable).with_name("parsubset"), "search", csv, "--target", "y"]

    events, counts = y > np.median(y), np.random.default_rng(0).poisson(np.exp(y / y.std() / 3))
    times = np.column_stack([np.argsort(np.argsort(-y)) // 5 + 1, np.arange(len(y)) % 3 > 0])
    by_bic = ONE | {"criterion": "bic"}

    def run(*arguments):
        return lambda: subprocess.run(arguments, check=True, capture_output=True)

    return {
        "arrays": lambda: search(x, y, **ONE).table,
        "data frame": lambda: search(frame, y, **ONE).table,
        "formula": lambda: search("y ~ .", data=data, **ONE).table,
        "top=100": lambda: search(x, y, top=100, **ONE).table,
        "criterion": lambda: search(x, y, criterion="bic", **ONE).table,
        "within=2": lambda: search(x, y, within=2, **by_bic).table,
        "ridge, sizes to 10": lambda: search(x, y, ridge=0.1 * len(y), max_size=10, **ONE).table,
        "logistic, by BIC": lambda: search(x, events, family="binomial", **by_bic).table,
        "Poisson, by BIC": lambda: search(x, counts, family="poisson", **by_bic).table,
        "Cox, by BIC": lambda: search(x, times, family="cox", **by_bic).table,
        "every core": lambda: search(x, y, n_jobs=-1).table,
        "client of 2 processes": lambda: search(x, y, client=client).table,
        "estimator": lambda: parsubset.BestSubsetRegressor(**ONE).fit(x, y).predict(x),
        "10-fold cross-validation": lambda: parsubset.cross_validate(search, x, y, **ONE),
        "20 bootstrap searches": lambda: parsubset.selection_frequency(x, y, samples=20, **ONE),
        "infer, 50 splits": lambda: parsubset.infer(x, y, **ONE),
        "classifier": lambda: parsubset.BestSubsetClassifier(**ONE).fit(x, events).predict(x),
        "logistic stepwise": lambda: parsubset.stepwise(
            x, events, family="binomial", optimum=False
        ),
        "logistic lasso": lambda: parsubset.lasso(x, events, family="binomial").coef,
        "Cox lasso": lambda: parsubset.lasso(x, times, family="cox").coef,
        "stepwise": lambda: parsubset.stepwise(x, y, optimum=False).table,
        "lasso path": lambda: parsubset.lasso(x, y).coef,
        "ridge path": lambda: parsubset.ridge(x, y).coef,
        "save, top=10": lambda: result.save(saved),
        "load, top=10": lambda: parsubset.load(saved).table,
        "print, top=10": lambda: str(result),
        "ranking and average": lambda: (result.ranking("bic"), result.average("bic")),
        "importance": lambda: search(x, y, **ONE).importance("bic"),
        "report": lambda: result.report(folder / "report.html"),
        "predict": lambda: result.best("bic").predict(frame),
        "command": run(*command, "--n-jobs", "1"),
        "command --help": run(command[0], "--help"),
        "importing numba, pandas, dask": run(sys.executable, "-c", "import numba, pandas, dask"),
    }


def milliseconds(call):
    once = timeit.timeit(call, number=1)
    return 1000 * min(timeit.repeat(call, number=1, repeat=3 if once > 1 else 7))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    problems, times = parser.parse_args().problems, {}
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder, processes(2) as client:
        for problem in problems:
            named = calls(load(problem), Path(folder), client)
            times[problem] = {name: milliseconds(call) for name, call in named.items()}
    print(pd.DataFrame(times).to_string(float_format="{:.1f}".format))


if __name__ == "__main__":
    main()
