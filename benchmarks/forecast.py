"""How often progress gives a forecast, and how often that is within a factor of three.

    python benchmarks/forecast.py [PROBLEM ...] [--dive 0.1]

Each search runs to its end on one thread, by that thread's CPU time. After each sweep it dives for
`--dive` more seconds, so that a search of seconds has the dives of one of a minute or two. The
forecast is read after each sweep from a tenth of the nodes on. Those extra dives make the pace
uneven, so `--dive 0` on a longer search is the fair test of its seconds.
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

OPTIONS = {
    "ar80": {"top": 5},
    "noise": {"criterion": "aic"},
    "logit": {"family": "binomial", "criterion": "aic"},
    "poisson": {"family": "poisson"},
    "sparse90": {"max_size": 4, "ridge": 3.0},
}
PROBLEMS = [
    *("half_500x116_2", "factor_500x135_2", "factor_500x130_3", "ar80_300x88_3"),
    *("noise_200x100_5", "logit_300x50_5", "poisson_300x52_6", "sparse90_100x300_7"),
]


def readings(solver, dive):
    """The seconds, the nodes, and the forecasts of those left, after each sweep."""
    planner, stop, seen = Planner(solver), Stop(clock=time.thread_time), []
    forecast = Forecast(planner, stop, watched=True)

    def read():
        forecast.dive(dive)
        left = forecast.nodes() or np.nan
        seen.append((stop.elapsed, planner.nodes, forecast.seconds(left), left))

    begin(planner, 0.0, stop)
    drive(planner, Threads(1), stop, [read], forecast)
    return np.array(seen)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--dive", type=float, default=0.1)
    arguments = parser.parse_args()
    print("problem             seconds      nodes  readings  given  right: seconds  nodes")
    for name in arguments.problems:
        seen = readings(solver_for(name, **OPTIONS.get(name.split("_")[0], {})), arguments.dive)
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
