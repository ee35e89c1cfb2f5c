"""A task for all of a worker's threads. A planner of its own shares its chunk among them."""

import time
from collections.abc import Callable
from contextlib import closing

from parsubset.parallel.planner import LAST_SECONDS, Planner
from parsubset.parallel.stop import ABANDONED, POLL_SECONDS
from parsubset.parallel.tasks import SweepSettings
from parsubset.parallel.threads import Threads
from parsubset.search.solver import Outcome
from parsubset.search.subtrees import Subtrees

# Threads share their subtrees out again at least so often in a task.
TURNS = 3


def work_on_threads(count: int, settings: SweepSettings, chunk: Subtrees) -> Outcome:
    settings.solver.value.load()
    with closing(Threads(count)) as threads:
        return work_together(threads, settings, chunk)


def work_together(
    threads: Threads,
    settings: SweepSettings,
    chunk: Subtrees,
    clock: Callable[[], float] = time.perf_counter,
) -> Outcome:
    """As `work`. The outcome's seconds are those of the average thread.

    Every sweep that starts is waited for, so each is in the outcome exactly once.
    """
    started, budget, sizing = clock(), settings.budget, threads.sizing()
    sizing = sizing._replace(longest=min(sizing.longest, budget.seconds / TURNS))
    planner = Planner(settings.solver.value, settings.depth, budget.nodes)
    planner.incumbents, planner.waiting = settings.incumbents, chunk
    planner.gauge, planner.sweep_seconds = settings.gauge, budget.seconds
    cancelled, total = ABANDONED.get(), Outcome(settings.incumbents, chunk)
    while True:
        spent = clock() - started
        due, left = budget.seconds - spent, settings.seconds_left - spent
        goes_on = min(due, left) > LAST_SECONDS and total.nodes < budget.nodes
        may_start = (goes_on or not planner.tasks) and not cancelled()
        if may_start and (batch := planner.next_batch(sizing, left, due)):
            threads.submit(batch)
        elif planner.running:
            for batch, outcome in threads.collect(POLL_SECONDS):
                planner.absorb(batch, outcome)
                total = total.then(outcome)
        else:
            return total._replace(
                incumbents=planner.incumbents,
                unfinished=planner.waiting,
                seconds=total.seconds / sizing.slots,
            )
