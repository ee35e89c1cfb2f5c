"""How often progress gives a forecast, and how often that is within a factor of three.

    python benchmarks/forecast.py [PROBLEM ...] [--cores 2]

Each search runs to its end on one thread, by that thread's CPU time, and dives for the share of the
time that so many cores would. The forecast is read after each sweep from a tenth of the nodes on.
"""

import argparse
import time

import numpy as np
from measure import solver_for

from parsubset.parallel.forecast import Forecast
from parsubset.parallel.planner import Planner
from parsubset.parallel.run import begin, drive
from parsubset.parallel.stop import Stop
from parsubset.parallel.threads import Threads

PROBLEMS = {
    "half_500x130_1": {},
    "factor_500x145_2": {},
    "ar80_300x112_3": {"top": 5},
    "noise_200x106_4": {"criterion": "aic"},
    "logit_300x68_5": {"family": "binomial", "criterion": "aic"},
    "poisson_300x58_6": {"family": "poisson"},
    "sparse90_100x400_7": {"max_size": 4, "ridge": 3.0},
}


def readings(solver, cores):
    """The seconds, the nodes, and the forecasts of those left, after each sweep."""
    planner, stop, seen = Planner(solver), Stop(clock=time.thread_time), []
    forecast = Forecast(planner, stop, watched=True)

    def read():
        forecast.keep_up(cores)
        left = forecast.nodes() or np.nan
        seen.append((stop.elapsed, planner.nodes, forecast.seconds(left), left))

    begin(planner, 0.0, stop)
    drive(planner, Threads(1), stop, [read], forecast)
    return np.array(seen)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--cores", type=int, default=2)
    arguments = parser.parse_args()
    print("problem             seconds      nodes  readings  given  right: seconds  nodes")
    for name in arguments.problems:
        seen = readings(solver_for(name, **PROBLEMS.get(name, {})), arguments.cores)
        end, due = seen[-1, :2], seen[:-1][seen[:-1, 1] >= seen[-1, 1] / 10]
        given = due[np.isfinite(due[:, 3])]
        ratios = given[:, 2:] / (end - given[:, :2])
        by_seconds, by_nodes = ((ratios >= 1 / 3) & (ratios <= 3)).sum(axis=0)
        print(
            f"{name:19} {end[0]:7.1f} {end[1]:10,.0f} {len(due):9} {len(given):6} "
            f"{by_seconds:15} {by_nodes:6}",
            flush=True,
        )


if __name__ == "__main__":
    main()
