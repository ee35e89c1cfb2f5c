"""Keep the workers busy until the search is finished or has to stop."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from parsubset.parallel.planner import Planner
from parsubset.parallel.workers import Workers

POLL_SECONDS = 0.2
# Even the shortest time limit allows this long for a first model of each size.
DIVE_SECONDS = 0.01
DIVE_ROUNDS = 100
SEED_SECONDS = 0.5


@dataclass
class Stop:
    """When a search must stop."""

    deadline: float  # by time.perf_counter
    interrupted: bool = False

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else max(self.deadline - time.perf_counter(), 0.0)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM ask for a stop between two steps. A second one acts as usual."""

        def restore() -> None:
            for number, handler in usual.items():
                signal.signal(number, handler)

        def ask(number: int, frame: object) -> None:
            self.interrupted = True
            if number == signal.SIGINT:  # schedulers and wrappers often repeat a SIGTERM
                signal.signal(number, usual[signal.SIGINT])

        is_main = threading.current_thread() is threading.main_thread()
        usual = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM) if is_main}
        usual = {
            n: handler for n, handler in usual.items() if handler not in (None, signal.SIG_IGN)
        }
        for number in usual:
            signal.signal(number, ask)
        try:
            yield
        finally:
            restore()


def begin(planner: Planner, head_start: float, stop: Stop) -> None:
    """The stages before any task: sweep a little, and seed and split what is left."""
    if head_start:
        planner.sweep_here(min(head_start, stop.seconds_left))
    else:
        planner.split()
    for _ in range(DIVE_ROUNDS):
        if planner.finished or planner.has_every_size():
            break
        planner.sweep_here(DIVE_SECONDS)
    if not planner.finished:
        planner.seed(min(SEED_SECONDS, stop.seconds_left / 2))


def drive(
    planner: Planner, workers: Workers, stop: Stop, watchers: Iterable[Callable[[], None]] = ()
) -> None:
    """Hand out batches and absorb their outcomes. Each watcher is called between steps."""
    try:
        while not planner.finished and (seconds_left := stop.seconds_left):
            slots, pace = workers.slots(), workers.pace()
            while batch := planner.next_batch(slots, pace, seconds_left):
                workers.submit(batch)
            if planner.finished:
                break
            for batch, outcome in workers.collect(min(POLL_SECONDS, seconds_left)):
                if outcome is None:
                    planner.put_back(batch)
                else:
                    planner.absorb(batch, outcome)
            for watcher in watchers:
                watcher()
    finally:
        workers.close()
