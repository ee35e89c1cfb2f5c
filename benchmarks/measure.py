"""What the benchmarks share: a timed search, and its memory in a fresh process."""

import argparse
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from problems import load
from threadpoolctl import threadpool_limits

import parsubset
from parsubset.api.reading import read
from parsubset.api.subsets import goal_for, problem_for
from parsubset.options.subsets import BestSubsets

RUNNERS = Path(__file__).with_name("runners")


def parser(description):
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def timed(x, y=None, **options):
    """The result, and the seconds of the whole call with its table."""
    start = time.perf_counter()
    result = parsubset.best_subsets(x, y, progress=False, **options)
    len(result.table)
    return result, time.perf_counter() - start


def solver_for(name, **keywords):
    """The solver of a named problem, loaded, for a benchmark that drives the planner itself."""
    table = load(name)
    options = BestSubsets(table[:, :-1], table[:, -1], **keywords)
    problem = problem_for(read(options), options)
    solver = problem.solver(goal_for(problem, options))
    solver.load()
    return solver


def show(title, rows):
    table = pd.DataFrame(rows).to_string(index=False, na_rep="-", float_format="{:.4g}".format)
    print(f"\n{title}\n{table}", flush=True)


def in_fresh_process(make, sizes, warm_sizes, **options):
    """The time of a search of `make(*sizes)`, and its peak memory beyond the imports and X."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, make, sizes, warm_sizes, options).result()


def _with_memory(make, sizes, warm_sizes, options):
    with threadpool_limits(1):
        timed(*make(*warm_sizes), n_jobs=1, **options | {"time_limit": 1})
        x, y = make(*sizes)
        before = psutil.Process().memory_info().rss
        result, seconds = timed(x, y, n_jobs=1, **options)
    # The peak that `resource` gives would be inherited from the parent.
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    figures = {"seconds": seconds, "nodes": result.stats.nodes, "X MB": np.asarray(x).nbytes / 1e6}
    return figures | {"further MB": (peak - before) / 1e6, "finished": result.stats.finished}
