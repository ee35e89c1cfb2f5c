"""Run searches in worker processes, and end those that hang."""

import itertools
import multiprocessing
import time
import traceback
from collections import Counter
from multiprocessing.connection import wait
from typing import NamedTuple

import numpy as np
from numba.core import event
from threadpoolctl import threadpool_limits

from tests.stress.drawing import draw_problem, draw_search
from tests.stress.judging import Wrong, judge
from tests.stress.oracle import Oracle

SEARCHES_A_PROBLEM = 10
SLOW_WORK = 600  # seconds for starting, compiling or enumerating


class Case(NamedTuple):
    kind: str
    seed: int
    index: int
    solver: str
    rules: int

    def __str__(self):
        return ",".join(map(str, self))

    def describe(self):
        problem = draw_problem(self.kind, self.seed)
        options, wide = draw_search(problem, *self[1:])
        rows = f"{len(problem.data)} rows with {', '.join(problem.features)}"
        return f"{rows}: {problem.formula}, {problem.options | options}{', wide' * bool(wide)}"


def draw_jobs(searches, seed, kinds, solver, rules):
    """Lists of cases that share a problem."""
    for number, first in enumerate(range(0, searches, SEARCHES_A_PROBLEM)):
        kind, count = kinds[number % len(kinds)], min(SEARCHES_A_PROBLEM, searches - first)
        yield [Case(kind, seed * 10**6 + number, i, solver, int(rules)) for i in range(count)]


class Compiling(event.Listener):
    """Stops the watchdog's clock while Numba compiles."""

    def __init__(self, pipe, patience):
        self.pipe, self.patience, self.depth = pipe, patience, 0

    def on_start(self, event):
        self.depth += 1
        self.pipe.send(SLOW_WORK)

    def on_end(self, event):
        self.depth -= 1
        self.pipe.send(SLOW_WORK if self.depth else self.patience)


def work(pipe, patience, show):
    """Send the seconds that the next step may take, or a search's notes and fault."""
    event.register("numba:compiler_lock", Compiling(pipe, patience))
    threadpool_limits(1)
    np.seterr(all="ignore")
    while job := pipe.recv():
        problem = draw_problem(*job[0][:2])
        oracle = Oracle(problem)
        for case in job:
            notes, fault = set(), None
            pipe.send(patience)
            try:
                judge(oracle, *draw_search(problem, *case[1:]), notes, show)
            except Wrong as wrong:
                fault = wrong.args
            except Exception as error:
                fault = f"{type(error).__name__} was raised", traceback.format_exc(-3)
            pipe.send((notes, fault))


class Worker:
    def __init__(self, patience, show):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=work, args=(theirs, patience, show), daemon=True)
        self.process.start()
        theirs.close()
        self.job, self.deadline = [], np.inf

    def give(self, job):
        self.job, self.deadline = list(job), time.monotonic() + SLOW_WORK
        self.pipe.send(job)

    def end(self):
        self.process.kill()
        self.process.join()


def run(jobs, processes=1, patience=20.0, show=False):
    """Print each failure. Return the counts of searches, wrong and unfinished ones, and notes."""
    counts, jobs = Counter(searches=0, wrong=0, unfinished=0), iter(jobs)

    def record(case, notes, fault, outcome="wrong"):
        counts.update(["searches", *notes])
        if fault:
            counts.update([outcome, f"{outcome}: {case.kind}: {fault[0]}"])
            print(f"--replay {case}: {fault[0]}: {fault[1]}\n    {case.describe()}", flush=True)

    workers = [Worker(patience, show) for _ in range(processes)]
    try:
        while True:
            for worker, job in zip([w for w in workers if not w.job], jobs, strict=False):
                worker.give(job)
            if not (busy := [worker for worker in workers if worker.job]):
                return counts
            ready = wait([worker.pipe for worker in busy], 1)
            for worker in busy:
                try:
                    if worker.pipe in ready:
                        message = worker.pipe.recv()
                        if isinstance(message, tuple):
                            record(worker.job.pop(0), *message)
                        else:
                            worker.deadline = time.monotonic() + message
                    elif time.monotonic() > worker.deadline:
                        raise TimeoutError
                except (EOFError, OSError) as error:
                    worker.end()
                    what = "it hung" if isinstance(error, TimeoutError) else "its process died"
                    record(worker.job.pop(0), (), (what, worker.process.exitcode), "unfinished")
                    jobs = itertools.chain([worker.job] if worker.job else [], jobs)
                    workers[workers.index(worker)] = Worker(patience, show)
    finally:
        for worker in workers:
            worker.end()
