"""Ridge subsets among many columns: beside el0ps, and as the columns grow to a million.

    python benchmarks/wide.py [--el0ps ENV/bin/python]

We prove the best model of one size. el0ps takes a price for each coefficient, and is given the one
at which that size wins. Both get standardised columns, no intercept and one thread.
"""

import json
import os
import subprocess
import sys
import tempfile

import numpy as np
from measure import RUNNERS, in_fresh_process, parser, show, timed
from problems import load
from threadpoolctl import threadpool_limits

SIZE, ROWS = 10, 500
# A problem, and the penalty as a share of its rows.
RACES = {
    "gaussian": [
        ("sparse50_500x2000_3", 0.1),
        ("sparse50_500x2000_3", 0.03),
        ("sparse90_500x5000_3", 0.1),
        ("sparse50_1000x20000_3", 0.1),
    ],
    "binomial": [
        ("events50_500x2000_3", 0.1),
        ("events50_1000x5000_3", 0.03),
        ("events50_1000x20000_3", 0.05),
    ],
}
GROWING_COLUMNS = [10_000, 100_000, 1_000_000]


def race(name, share, family, arguments):
    table = load(name)
    table[:, :-1] = (table[:, :-1] - table[:, :-1].mean(axis=0)) / table[:, :-1].std(axis=0)
    x, y = np.asfortranarray(table[:, :-1]), table[:, -1]
    options = {"family": family, "ridge": share * len(y), "intercept": False, "n_jobs": 1}
    near = timed(x, y, min_size=SIZE - 1, max_size=SIZE + 1, time_limit=5, **options)[0].table
    price = (near["objective"].iloc[0] - near["objective"].iloc[-1]) / 2
    result, seconds = timed(x, y, min_size=SIZE, max_size=SIZE, **options)
    row = {"problem": name, "share": share, "nodes": result.stats.nodes, "parsubset": seconds}
    if not arguments.el0ps:
        return row
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, table)
        given = [file.name, family, options["ridge"], price, arguments.seconds]
        command = [arguments.el0ps, RUNNERS / "run_el0ps.py", *map(str, given)]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        (peer,) = json.loads(subprocess.check_output(command, env=os.environ | threads))
    agree = tuple(f"x{j}" for j in peer["columns"]) == result.table["predictors"][0]
    row |= {"el0ps": peer["seconds"], "finished": peer["finished"], "agree": agree}
    return row | {"ratio": peer["seconds"] / seconds}


def independent(columns, precision):
    """Made in place, so that X is the only large thing in memory."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((ROWS, columns), precision)
    return x, x[:, :: columns // SIZE].sum(axis=1) + rng.standard_normal(ROWS)


def growth(precision, columns, **options):
    found = in_fresh_process(independent, (columns, precision), (6_000, precision), **options)
    return {"type": precision.__name__, "columns": columns, **found}


def main():
    options = parser(__doc__)
    options.add_argument("--el0ps", metavar="PYTHON", help="an interpreter that has el0ps")
    options.add_argument("--seconds", type=float, default=60, help="el0ps's limit")
    arguments, rows = options.parse_args(), []
    with threadpool_limits(1):
        for family, cases in RACES.items():
            rows += [race(*case, family, arguments) for case in cases]
    show(f"Seconds to prove size {SIZE}", rows)
    if arguments.el0ps:
        print(f"Geometric mean: {np.exp(np.mean([np.log(row['ratio']) for row in rows])):.0f}")
    one_size = {"ridge": 0.3 * ROWS, "min_size": SIZE, "max_size": SIZE}
    types = (np.float64, np.float32)
    show(f"{ROWS} rows", [growth(t, k, **one_size) for t in types for k in GROWING_COLUMNS])
    hopeless = {"max_size": 30, "time_limit": 5}
    limited = [{"ridge": r} | growth(np.float32, 10**6, ridge=r, **hopeless) for r in (0, 1)]
    show("Sizes to 30, with a time limit of 5 seconds", limited)
    if any(row.get("finished") and not row["agree"] for row in rows):
        sys.exit("Some answers disagree.")


if __name__ == "__main__":
    main()
