"""Time parsubset beside its peers in one run, and check that the answers agree.

    python benchmarks/peers.py [--data FOLDER] [--release FOLDER] [--cluster FILE] [--plot FILE]

Real data comes first: the examples' chemyield.csv, or each numeric CSV file of --data with the
response last. Then each synthetic family grows until a solver needs more than --seconds on two of
three draws, which gives the largest k that it solves. Least squares searches every size, beside
lmSubsets and leaps; `logit` and `poisson` search by AIC, beside BranchGLM. Each is on one thread
unless there is a cluster. Times are wall-clock, for the whole call.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import RUNNERS, parser, show, timed
from problems import EXAMPLES, load
from threadpoolctl import threadpool_limits

import parsubset

LINEAR, GLMS = ["half", "noise", "ar80", "factor"], {"logit": "binomial", "poisson": "poisson"}
ROWS, GLM_ROWS, DRAWS = 500, 1000, 3
START_SECONDS = 3  # not part of a peer's time


class Run(NamedTuple):
    seconds: float
    values: np.ndarray  # the RSS by size from 1, or the least AIC


def installed(peer):
    command = ["Rscript", "-e", f"library({peer}); library(jsonlite)"]
    found = shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode
    if not found:
        print(f"{peer} is missing from R, and so is not timed.")
    return found


def run_script(interpreter, script, argument, table, limit):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.DataFrame(table).to_csv(file.name, index=False)
        command = [interpreter, RUNNERS / script, file.name, argument]
        threads = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        try:
            reply = subprocess.check_output(command, timeout=limit + START_SECONDS, env=threads)
        except subprocess.TimeoutExpired:
            return None
    found = json.loads(reply)
    return Run(found["seconds"][0], found["values"]) if found["seconds"][0] <= limit else None


def run_ours(options, table, limit):
    x, y = pd.DataFrame(table[:, :-1]).add_prefix("x"), table[:, -1]
    result, seconds = timed(x, y, time_limit=limit, **options)
    values = result.table["aic"] if "criterion" in options else result.table["rss"][1:]
    return Run(seconds, values) if result.stats.finished else None


def options_of(family):
    return {"family": GLMS[family], "criterion": "aic"} if family in GLMS else {}


def solvers_for(family, args, client):
    """By name, a function of a table and a time limit."""
    options = options_of(family) | ({"client": client} if client else {"n_jobs": 1})
    if family in GLMS:
        scripts = {"BranchGLM": ("BranchGLM.R", GLMS[family])}
    else:
        scripts = {peer: ("least_squares.R", peer) for peer in ("lmSubsets", "leaps")}
    solvers = {"parsubset": partial(run_ours, options)}
    solvers["parsubset"](load(f"{family}_200x30_0"), args.seconds)  # loads the kernel
    if args.release:
        call = json.dumps([args.release, options_of(family)])
        solvers["release"] = partial(run_script, sys.executable, "other_release.py", call)
    peers = filter(installed, [] if args.alone else scripts)
    return solvers | {peer: partial(run_script, "Rscript", *scripts[peer]) for peer in peers}


def race(name, table, solvers, limit):
    """One row of the table. A solver that is not in it ran out of time."""
    runs = {solver: run for solver in solvers if (run := solvers[solver](table, limit))}
    first, *others = [run.values for run in runs.values()] or [None]
    agree = all(len(found) == len(first) and np.allclose(found, first, 1e-6, 0) for found in others)
    row = {"problem": name, "k": table.shape[1] - 1, "agree": agree if others else None}
    row |= {solver: run.seconds for solver, run in runs.items()}
    print(row, file=sys.stderr, flush=True)
    return row


def grow(family, solvers, args):
    """A row for each k, with each solver's median time."""
    rows = GLM_ROWS if family in GLMS else ROWS
    for k in count(args.first, args.step):
        races, misses = [], Counter()
        for seed in range(args.seed, args.seed + DRAWS):
            races.append(race(family, load(f"{family}_{rows}x{k}_{seed}"), solvers, args.seconds))
            misses.update(solvers.keys() - races[-1].keys())
            solvers = {name: one for name, one in solvers.items() if 2 * misses[name] < DRAWS}
        if not solvers:
            return
        row = {"problem": family, "k": k, "agree": all(one["agree"] is not False for one in races)}
        yield row | {name: median(one.get(name, np.inf) for one in races) for name in solvers}


def plot(times, solvers, args):
    from matplotlib.figure import Figure

    across = min(len(args.families), 3)
    down = -(-len(args.families) // across)
    figure = Figure(figsize=(3.2 * across, 2.8 * down + 0.4), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for family, ax in zip(args.families, panels.flat, strict=False):
        rows = times[times["problem"] == family]
        for solver in solvers:
            label = args.release_name if solver == "release" else solver
            ax.semilogy(rows["k"], rows[solver], "o-", markersize=3, label=label)
        ax.set(
            title=f"{family}, {'by AIC' if family in GLMS else 'every size'}", xlabel="predictors"
        )
        ax.grid(alpha=0.3)
    for ax in panels[:, 0]:
        ax.set_ylabel("seconds to a proof")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=len(solvers))
    figure.savefig(args.plot, dpi=110)


def main():
    options = parser(__doc__)
    options.add_argument("--data", type=Path, help="a folder of further CSV files")
    options.add_argument("--families", nargs="+", default=[*LINEAR, *GLMS])
    options.add_argument("--seconds", type=float, default=60, help="the limit for one search")
    options.add_argument("--first", type=int, default=20, help="the first number of predictors")
    options.add_argument("--step", type=int, default=5, help="predictors added at a time")
    options.add_argument("--seed", type=int, default=7)
    options.add_argument("--release", help="a checkout of another version, to time too")
    options.add_argument("--release-name", default="another version", help="for the plot")
    options.add_argument("--alone", action="store_true", help="leave out the peers")
    options.add_argument("--cluster", help="a file as in cluster_configs/, for parsubset")
    options.add_argument("--table", default="peers.csv", help="where to write all the times")
    options.add_argument("--plot", default="peers.png")
    args = options.parse_args()

    files = sorted(args.data.glob("*.csv")) if args.data else [EXAMPLES / "chemyield.csv"]
    with threadpool_limits(1), parsubset.cluster(args.cluster) as client:
        linear = solvers_for(LINEAR[0], args, client)
        rows = [
            race(file.stem, load(file.stem, file.parent), linear, args.seconds) for file in files
        ]
        for family in args.families:
            rows += grow(family, solvers_for(family, args, client), args)

    times = pd.DataFrame(rows)
    solvers = list(times.columns[3:])
    peers = [name for name in solvers if name not in ("parsubset", "release")]
    times["ratio"] = times[peers].min(axis=1) / times["parsubset"]
    times.to_csv(args.table, index=False)
    show("Seconds, and the fastest peer's over ours", times)
    grown = times[times["problem"].isin(args.families)]
    largest = {name: grown.dropna(subset=name).groupby("problem")["k"].max() for name in solvers}
    show(f"The largest k solved in {args.seconds:g} seconds", pd.DataFrame(largest).reset_index())
    plot(times, solvers, args)
    if times["agree"].eq(False).any():
        sys.exit("Some answers disagree.")


if __name__ == "__main__":
    main()
