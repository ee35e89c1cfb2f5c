"""Time parsubset beside R's lmSubsets and leaps in one run, and check that the answers agree.

    python benchmarks/peers.py [--data FOLDER] [--plot FILE] [--cluster FILE]

Real data comes first: the examples' chemyield.csv, or each numeric CSV file of --data with the
response last. Then each synthetic family grows until a solver needs more than --seconds, which
gives the largest k that each one solves. All sizes are searched, on one thread unless there is
a cluster. Times are wall-clock, for the whole call.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from problems import EXAMPLES, load
from threadpoolctl import threadpool_limits

import parsubset

PEERS = ["lmSubsets", "leaps"]
FAMILIES = ["half", "noise", "ar80", "factor"]
ROWS, FIRST_K = 500, 20
R_START_SECONDS = 1  # not part of a peer's time


class Run(NamedTuple):
    seconds: float
    rss: np.ndarray  # by size, from 1


def installed(peer):
    command = ["Rscript", "-e", f"library({peer}); library(jsonlite)"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def run_peer(peer, table, limit):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pd.DataFrame(table).to_csv(file.name, index=False)
        script, k = Path(__file__).with_name("peer.R"), table.shape[1] - 1
        try:
            command = ["Rscript", script, peer, file.name, str(k), "1"]
            found = json.loads(subprocess.check_output(command, timeout=limit + R_START_SECONDS))
        except subprocess.TimeoutExpired:
            return None
    seconds, rss = found["seconds"][0], [values[0] for values in found["rss"].values()]
    return Run(seconds, np.array(rss)) if seconds <= limit else None


def run_ours(table, limit, client):
    where = {"client": client} if client else {"n_jobs": 1}
    x, y = pd.DataFrame(table[:, :-1]).add_prefix("x"), table[:, -1]
    start = time.perf_counter()
    result = parsubset.best_subsets(x, y, time_limit=limit, progress=False, **where)
    rows, seconds = result.table, time.perf_counter() - start
    return Run(seconds, rows["rss"].to_numpy()[1:]) if result.stats.finished else None


def race(name, table, solvers, limit, client):
    """One row of the table. A solver that is not in it ran out of time."""
    runs = {
        s: run_ours(table, limit, client) if s == "parsubset" else run_peer(s, table, limit)
        for s in solvers
    }
    runs = {solver: run for solver, run in runs.items() if run}
    first, *others = [run.rss for run in runs.values()] or [None]
    agree = all(len(rss) == len(first) and np.allclose(rss, first, 1e-6, 0) for rss in others)
    row = {"problem": name, "k": table.shape[1] - 1, "agree": agree if others else None}
    row |= {solver: run.seconds for solver, run in runs.items()}
    print(row, file=sys.stderr, flush=True)
    return row


def grow(family, solvers, args, client):
    for k in count(FIRST_K, args.step):
        row = race(family, load(f"{family}_{ROWS}x{k}_{args.seed}"), solvers, args.seconds, client)
        if not (solvers := [solver for solver in solvers if solver in row]):
            return
        yield row


def plot(times, solvers, args):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(2.8 * len(args.families), 3.2), layout="constrained")
    panels = figure.subplots(1, len(args.families), sharey=True, squeeze=False)[0]
    for family, ax in zip(args.families, panels, strict=True):
        rows = times[times["problem"] == family]
        for solver in solvers:
            ax.semilogy(rows["k"], rows[solver], "o-", markersize=3, label=solver)
        ax.set(title=family, xlabel="predictors")
        ax.grid(alpha=0.3)
    panels[0].set_ylabel("seconds to prove every size")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(args.plot, dpi=130)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a folder of further CSV files")
    parser.add_argument("--families", nargs="+", default=FAMILIES)
    parser.add_argument("--seconds", type=float, default=60, help="the limit for one search")
    parser.add_argument("--step", type=int, default=5, help="predictors added at a time")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--cluster", help="a file as in cluster_configs/, for parsubset")
    parser.add_argument("--table", default="peers.csv", help="where to write all the times")
    parser.add_argument("--plot", default="peers.png")
    args = parser.parse_args()

    solvers = ["parsubset", *filter(installed, PEERS)]
    if missing := [peer for peer in PEERS if peer not in solvers]:
        print("Missing from R, and so not timed:", ", ".join(missing))
    files = sorted(args.data.glob("*.csv")) if args.data else [EXAMPLES / "chemyield.csv"]
    with threadpool_limits(1), parsubset.cluster(args.cluster) as client:
        run_ours(load("ar80_200x70_0"), args.seconds, client)  # loads the kernel and Dask
        rows = [race(f.stem, load(f.stem, f.parent), solvers, args.seconds, client) for f in files]
        rows += [row for family in args.families for row in grow(family, solvers, args, client)]

    times = pd.DataFrame(rows, columns=["problem", "k", *solvers, "agree"])
    times["ratio"] = times[solvers[1:]].min(axis=1) / times["parsubset"]
    times.to_csv(args.table, index=False)
    print(times.to_string(index=False, na_rep="-", float_format="{:.4g}".format))
    grown = times[times["problem"].isin(args.families)]
    largest = {s: grown.dropna(subset=s).groupby("problem")["k"].max() for s in solvers}
    print(f"\nThe largest k solved in {args.seconds:g} seconds:\n{pd.DataFrame(largest)}")
    plot(times, solvers, args)
    if times["agree"].eq(False).any():
        sys.exit("Some answers disagree.")


if __name__ == "__main__":
    main()
