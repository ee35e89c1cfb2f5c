"""Time `average_models` on the growth data, beside R's BAS and BMS in one run.

    python benchmarks/averaging.py [--columns 22] [--tolerance 0.001] [--seconds 300] [--plots DIR]

BAS enumerates the first columns. All 41 are then proven to the tolerance, which gives the truth
for sampling: BMS draws four times as many each time, until its worst error is 0.01 or a run takes
more than --seconds. Ratios are to our first time limit from which on the error stays that low.
Each of these is on one thread.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from measure import parser, show
from peers import installed, run_script
from problems import EXAMPLES
from threadpoolctl import threadpool_limits

import parsubset

G, WORST_ERROR, FIRST_DRAWS = 41**2, 0.01, 100_000
TIME_LIMITS = (0.1, 0.2, 0.4, 0.8, 1.6, None)


def averaged(table, **options):
    start = time.perf_counter()
    found = parsubset.average_models(table, "y", g=G, progress=False, **options)
    return found, time.perf_counter() - start


def enumeration(table, limit):
    found, seconds = min(
        (averaged(table, tolerance=0, n_jobs=1) for _ in range(3)), key=lambda x: x[1]
    )
    row = {"columns": table.shape[1] - 1, "parsubset s": seconds}
    if installed("BAS") and (peer := run_script("Rscript", "averaging.R", f"{G},0", table, limit)):
        np.testing.assert_allclose(peer.values, found.table["probability"], atol=1e-6)
        row |= {"BAS s": peer.seconds, "ratio": peer.seconds / seconds}
    show("Enumeration", [row])


def sampling(table, truth, limit):
    def row(method, seconds, values):
        error = abs(np.asarray(values) - truth["probability"]).max()
        return {"method": method, "seconds": seconds, "worst error": error}

    averaged(table)  # compiles the chains
    rows, draws = [], FIRST_DRAWS
    for time_limit in TIME_LIMITS:
        found, seconds = averaged(table, time_limit=time_limit)
        rows.append(row(f"parsubset, limit {time_limit}", seconds, found.table["probability"]))
    missed = [place for place, one in enumerate(rows) if one["worst error"] > WORST_ERROR]
    seconds = rows[min(max(missed, default=-1) + 1, len(rows) - 1)]["seconds"]
    while installed("BMS") and (draws == FIRST_DRAWS or rows[-1]["worst error"] > WORST_ERROR):
        if draws > FIRST_DRAWS and 4 * rows[-1]["seconds"] > limit:
            break
        peer = run_script("Rscript", "averaging.R", f"{G},{draws}", table, 2 * limit)
        rows.append(row(f"BMS, {draws:,} draws", peer.seconds, peer.values))
        draws *= 4
    show("Sampling", [one | {"ratio": one["seconds"] / seconds} for one in rows])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--columns", type=int, default=22)
    arguments.add_argument("--tolerance", type=float, default=0.001)
    arguments.add_argument("--seconds", type=float, default=300)
    arguments.add_argument("--plots", type=Path, help="a folder for the manual's two pictures")
    given = arguments.parse_args()
    growth = pd.read_csv(EXAMPLES / "growth.csv")
    enumeration(growth.iloc[:, [*range(given.columns), -1]], given.seconds)
    proven, seconds = averaged(growth, tolerance=given.tolerance, n_jobs=1)
    width = (proven.table["high"] - proven.table["low"]).max()
    show("Proof", [{"widest bounds": width, "nodes": proven.stats.nodes, "seconds": seconds}])
    if given.plots:
        proven.plot().figure.savefig(given.plots / "growth.png", dpi=90)
        proven.plot("sizes").figure.savefig(given.plots / "growth-sizes.png", dpi=90)
    sampling(growth, proven.table, given.seconds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
