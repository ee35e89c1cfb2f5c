"""Keep the workers busy until the search is finished or has to stop."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache

from parsubset.errors import ClusterError
from parsubset.parallel.planner import Planner
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import POLL_SECONDS, Workers
from parsubset.solvers.least_squares.sweep import Budget, load_kernel

# Even the shortest time limit allows this long for a first model of each size.
DIVE_SECONDS = 1.0
DIVE_ROUNDS = 100
# Two steps in the calling thread serve only longer searches: when each is due, and its budget.
SEED_AFTER, SEED_SECONDS = 0.25, 0.5
ENDS_AFTER, ENDS_SECONDS = 2.0, 0.25
LAST_CHANCE = 1.5  # seconds before the time limit, when they are due regardless


@cache
def await_kernel() -> None:
    """Load the kernel in another thread, since Ctrl-C is held up or lost inside the compiler."""

    def load() -> None:
        with suppress(Exception):  # it is raised again below, where the caller sees it
            load_kernel()

    thread = threading.Thread(target=load, name="parsubset-compile", daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(POLL_SECONDS)
    load_kernel()


def begin(planner: Planner, head_start: float, stop: Stop) -> None:
    """The stages before any task: sweep a little, and seed and split what is left.

    The first sweep happens whatever the time limit, so every run of a chain makes progress.
    """
    planner.sweep_here(min(head_start, stop.seconds_left / 3), Budget().nodes if head_start else 1)
    if planner.finished:
        return
    dive_end = stop.elapsed + DIVE_SECONDS
    for _ in range(DIVE_ROUNDS):
        if planner.finished or planner.has_every_size() or stop.elapsed > dive_end:
            break
        planner.sweep_here(dive_end - stop.elapsed, 2 * planner.problem.k)
    if not planner.finished and stop.seconds_left:
        if not head_start:
            planner.seed(min(SEED_SECONDS, stop.seconds_left / 2))
        planner.split()


def drive(
    planner: Planner, workers: Workers, stop: Stop, watchers: Iterable[Callable[[], None]] = ()
) -> None:
    """Hand out batches and absorb their outcomes. Each watcher is called between steps."""
    steps = [(ENDS_AFTER, ENDS_SECONDS, planner.prove_ends)]
    if not planner.seeded:
        steps.insert(0, (SEED_AFTER, SEED_SECONDS, planner.seed))
    try:
        while not planner.finished and stop.seconds_left:
            while steps and (stop.elapsed >= steps[0][0] or stop.seconds_left < LAST_CHANCE):
                _, seconds, step = steps.pop(0)
                step(min(seconds, stop.seconds_left / 2))
            sizing = workers.sizing()
            while (left := stop.seconds_left) and (batch := planner.next_batch(sizing, left)):
                workers.submit(batch)
            for batch, outcome in workers.collect(min(POLL_SECONDS, stop.seconds_left)):
                if outcome is None:
                    planner.put_back(batch)
                else:
                    planner.absorb(batch, outcome)
            for watcher in watchers:
                watcher()
    except ClusterError:
        if not stop.interrupted:  # a batch system signals the scheduler and the workers too
            raise
    finally:
        workers.close()
