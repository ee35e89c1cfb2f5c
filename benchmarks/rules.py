"""Searches under rules: on real data, beside holiglm, and on wide data beside el0ps.

    python benchmarks/rules.py [--data FOLDER] [--el0ps ENV/bin/python]

--data has churn.csv, attrition.csv, chemyield.csv and diabetes64.csv, numeric and with the response
last; without it only the examples' chemyield.csv is searched. holiglm is timed if R has it, with
the free solver ECOS. el0ps takes a price for each coefficient, and is credited with the quickest of
several at which size ten wins. Each is on one thread, and times are wall-clock, for the whole call.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import RUNNERS, parser, show, timed
from peers import installed, run_script
from problems import EXAMPLES, load
from threadpoolctl import threadpool_limits

REAL = {"churn": "binomial", "attrition": "binomial", "chemyield": "gaussian"}
REAL |= {"diabetes64": "gaussian"}
SCORECARD = {"criterion": "aic", "signs": "marginal", "max_vif": 5, "max_pvalue": 0.05}
CAPS = {"ar80": 0.7, "factor": 0.4}  # on correlations, for each kind of synthetic problem
NARROW_SIZE, WIDE_SIZE, RIDGE, BOUND = 5, 10, 1.0, 2.0
PRICES = np.array([0.1, 0.2, 0.4, 0.6, 0.8])  # as shares of the rows


def ours(table, limit, **options):
    """After a short search, which loads the solver."""
    x, y = np.asfortranarray(table[:, :-1]), table[:, -1]
    timed(x, y, n_jobs=1, time_limit=0.1, **options)
    result, seconds = timed(x, y, n_jobs=1, time_limit=limit, **options)
    row = {"nodes": result.stats.nodes, "proven": result.stats.finished, "parsubset": seconds}
    return result.table, row


def real(name, args):
    table = load(name, args.data or EXAMPLES)
    found, row = ours(table, args.seconds, family=REAL[name], **SCORECARD)
    rows, columns = table[:, :-1].shape
    return {"problem": name, "n": rows, "k": columns, **found.loc[0, ["size", "aic"]], **row}


def beside_holiglm(kind, columns, has_peer, args):
    """holiglm holds coefficients to their signs, which finds the best model up to the size."""
    table = load(name := f"{kind}_500x{columns}_1")
    rules = {"signs": "marginal", "max_correlation": CAPS[kind], "max_size": NARROW_SIZE}
    found, row = ours(table, args.seconds, **rules)
    row, given = {"problem": name, **row}, f"{NARROW_SIZE},{CAPS[kind]}"
    if not has_peer:
        return row
    peer = run_script("Rscript", "holiglm.R", given, table, args.seconds)
    agree = peer and bool(np.isclose(peer.values[0], found["rss"].min(), 1e-4))
    return against(row, "holiglm", peer.seconds if peer else args.seconds, agree)


def beside_el0ps(rows, args):
    table = load(name := f"sparse50_{rows}x{rows}_1")
    table[:, :-1] = (table[:, :-1] - table[:, :-1].mean(axis=0)) / table[:, :-1].std(axis=0)
    options = {"ridge": RIDGE, "bounds": (-BOUND, BOUND), "intercept": False}
    found, row = ours(table, args.seconds, min_size=WIDE_SIZE, max_size=WIDE_SIZE, **options)
    row = {"problem": name, **row}
    if not args.el0ps:
        return row
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, table)
        prices = ",".join(map(str, rows * PRICES))
        given = [file.name, "gaussian", RIDGE, prices, args.seconds, BOUND]
        command = [args.el0ps, RUNNERS / "run_el0ps.py", *map(str, given)]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        runs = json.loads(subprocess.check_output(command, env=os.environ | threads))
    runs = [run for run in runs if run["finished"] and len(run["columns"]) == WIDE_SIZE]
    peer = min(runs, key=lambda run: run["seconds"], default=None)
    agree = peer and tuple(f"x{j}" for j in peer["columns"]) == found["predictors"][0]
    return against(row, "el0ps", peer["seconds"] if peer else args.seconds, agree)


def against(row, peer, seconds, agree):
    """A peer that did not finish has no answer, and its ratio is then only a lower bound."""
    ratio = seconds / row["parsubset"]
    return row | {peer: seconds, "finished": agree is not None, "agree": agree, "ratio": ratio}


def main():
    options = parser(__doc__)
    options.add_argument("--data", type=Path, help="a folder of the real CSV files")
    options.add_argument("--el0ps", metavar="PYTHON", help="an interpreter that has el0ps")
    options.add_argument("--seconds", type=float, default=60, help="the limit for one search")
    options.add_argument("--columns", nargs="*", type=int, default=[20, 30, 40], help="for holiglm")
    options.add_argument(
        "--rows", nargs="*", type=int, default=[1000, 3000, 8000], help="for el0ps"
    )
    args, has_holiglm = options.parse_args(), installed("holiglm")
    with threadpool_limits(1):
        found = [real(name, args) for name in (REAL if args.data else ["chemyield"])]
        show("Seconds by AIC, with marginal signs, max_vif=5 and max_pvalue=0.05", found)
        narrow = [beside_holiglm(kind, k, has_holiglm, args) for kind in CAPS for k in args.columns]
        show(f"Seconds up to size {NARROW_SIZE}, with marginal signs and max_correlation", narrow)
        wide = [beside_el0ps(rows, args) for rows in args.rows]
        show(f"Seconds for size {WIDE_SIZE}, with ridge={RIDGE:g} and bounds of ±{BOUND:g}", wide)
    if any(row.get("agree") is False for row in narrow + wide):
        sys.exit("Some answers disagree.")


if __name__ == "__main__":
    main()
