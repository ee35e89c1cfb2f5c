"""Run any solver's search: keep the workers busy until it is finished or has to stop."""

import math
import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from typing import Any

from parsubset.errors import ClusterError
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.forecast import Forecast
from parsubset.parallel.planner import Planner
from parsubset.parallel.progress import CLUSTER, WAYS, Display, Progress, advice
from parsubset.parallel.stop import POLL_SECONDS, Stop
from parsubset.parallel.threads import Threads
from parsubset.parallel.workers import Workers
from parsubset.search import incumbents as heaps
from parsubset.search.ranked import Stats
from parsubset.search.solver import UNLIMITED, Budget, Solver

# Even the shortest time limit allows this long for a first model of each size, and a longer one
# gives half of itself, up to the second number.
DIVE_SECONDS, FILL_SECONDS = 1.0, 10.0
DIVE_ROUNDS = 100
SPLIT_SECONDS = 0.25
# Many workers that start from weak models all waste their time, so these nodes come first.
SCOUTING_NODES = 300
# The heuristic serves only longer searches: when it is due, and its budget.
IMPROVE_AFTER, IMPROVE_SECONDS = 0.25, 0.5
# Any long search gives this span of its time to the easiest sizes, in case it is stopped.
# Many workers reach them anyway, and in that span would take every band apart.
EASIEST_FROM, EASIEST_UNTIL, FEW_SLOTS = 2.0, 2.25, 16
# Under a time limit they come first for good once the search cannot end. That order is slower,
# so a rough forecast, at each of these shares of the limit, must exceed the time left severalfold.
FORECAST_SHARES, HOPELESS = (0.1, 0.5, 0.75), 2.0
LAST_SHARE = 0.9  # from which they come first whatever the forecast
FORECAST_BUDGET_SHARE = 0.01
# A worker that runs out of work waits for another's task, so none takes more of the time left.
LAST_TASKS = 3
_loaded: set[type] = set()


def run_search(
    planner: Planner,
    workers: Workers,
    stop: Stop,
    progress: bool | None = None,
    checkpoint: Checkpoint | None = None,
    watchers: Iterable[Callable[[], None]] = (),
    renew: Callable[[], Any] = bool,
    options: object = None,
) -> Stats:
    """Search until the planner is finished or `stop` says so. The planner keeps what was found.

    `renew` may give a finished planner another pass over the tree, and says whether it did.
    Advice names only those of the `options` that are not set.
    """
    load(planner.solver)
    with checkpoint.opened() if checkpoint else nullcontext(), stop.on_signals():
        forecast = Forecast(planner, stop, watched=progress is not False)
        ways = [*planner.solver.advice.split(", "), *WAYS]
        ways += [CLUSTER] * isinstance(workers, Threads)
        display = Progress(planner, forecast, Display(progress, advice(ways, options)))
        try:
            begin(planner, workers.head_start, stop)
            while renew() and stop.seconds_left:
                begin(planner, workers.head_start, stop)
            watchers = [lambda: forecast.forget() if renew() else None, *watchers, display]
            drive(planner, workers, stop, [*watchers, *filter(None, [checkpoint])], forecast)
        finally:
            workers.close()
            if checkpoint:
                checkpoint.save()
            display.close()
    seconds = stop.elapsed + (checkpoint.earlier_seconds if checkpoint else 0.0)
    return Stats(planner.nodes, planner.tasks, seconds, planner.finished)


def load(solver: Solver) -> None:
    """Load a solver in another thread, since Ctrl-C is held up or lost inside the compiler."""

    def quietly() -> None:
        with suppress(Exception):  # it is raised again below, where the caller sees it
            solver.load()

    if type(solver) not in _loaded:
        thread = threading.Thread(target=quietly, name="parsubset-compile", daemon=True)
        thread.start()
        while thread.is_alive():
            thread.join(POLL_SECONDS)
        _loaded.add(type(solver))
    solver.load()


def begin(planner: Planner, head_start: float, stop: Stop) -> None:
    """The stages before any task: sweep a little, and find a model of each size.

    The first sweep happens whatever the time limit, so every run of a chain makes progress.
    """
    dive_end = stop.elapsed + DIVE_SECONDS

    def too_late() -> bool:
        return not stop.seconds_left and stop.elapsed > dive_end

    if not planner.tasks or planner.sizes_without_a_model().any():  # unless it is resumed
        first = planner.solver.first_models(
            Budget((DIVE_SECONDS + min(DIVE_SECONDS, stop.seconds_left)) / 4)
        )
        planner.incumbents = heaps.merge(planner.incumbents, first)
    if planner.finished:
        return
    head_start = min(head_start, stop.seconds_left / 3) if planner.starts_alone else 0.0
    planner.sweep_here(
        Budget(min(head_start, IMPROVE_AFTER), UNLIMITED if head_start else 1, too_late)
    )
    _fill_sizes(planner, stop, dive_end, too_late)
    if not planner.finished and stop.seconds_left and not 0 < head_start < IMPROVE_AFTER:
        planner.improve(_budget(IMPROVE_SECONDS, stop))
    if not planner.finished and stop.seconds_left and head_start > IMPROVE_AFTER:
        planner.sweep_here(_budget(head_start, stop))


def _fill_sizes(planner: Planner, stop: Stop, end: float, too_late: Callable[[], bool]) -> None:
    """One node at a time while each gives more sizes a model, as the root of a band does."""
    spare = min(stop.seconds_left / 2, FILL_SECONDS) if stop.seconds_left < math.inf else 0.0
    last, lacked = max(end, stop.elapsed + spare), math.inf
    for _ in range(DIVE_ROUNDS):
        if planner.finished or not (lacking := planner.sizes_without_a_model()).any():
            return
        nodes, until = (1, last) if lacking.sum() < lacked else (2 * planner.solver.goal.k, end)
        if (left := until - stop.elapsed) <= 0:
            return
        lacked = lacking.sum()
        planner.sweep_here(Budget(left, nodes, too_late), lacking)


def drive(
    planner: Planner,
    workers: Workers,
    stop: Stop,
    watchers: Iterable[Callable[[], None]] = (),
    forecast: Forecast | None = None,
) -> None:
    """Hand out batches and absorb their outcomes. Each watcher is called between steps."""
    if planner.finished or not stop.seconds_left:
        return
    forecast = forecast or Forecast(planner, stop)
    hurry, planner.handle = _Hurry(planner, stop, forecast), workers.share(planner.solver)
    try:
        cores = workers.sizing().cores
        if cores > FEW_SLOTS and planner.starts_alone and planner.nodes < SCOUTING_NODES:
            planner.sweep_here(_budget(IMPROVE_SECONDS, stop)._replace(nodes=SCOUTING_NODES))
        planner.split(_budget(SPLIT_SECONDS, stop), cores)
        if planner.finished:  # a watcher may have another pass
            for watcher in watchers:
                watcher()
        while not planner.finished and stop.seconds_left:
            if not planner.improved and (
                stop.elapsed > IMPROVE_AFTER or stop.seconds_left < IMPROVE_AFTER
            ):
                planner.improve(_budget(IMPROVE_SECONDS, stop))
            sizing = workers.sizing()
            planner.easiest_first = hurry.is_needed(sizing.cores)
            if sizing.threads > 1 and planner.gauge:
                near_end = forecast.seconds(forecast.rough_nodes()) / LAST_TASKS
                longest = min(sizing.longest, max(sizing.shortest, near_end))
                sizing = sizing._replace(longest=longest)
            while (left := stop.seconds_left) and (batch := planner.next_batch(sizing, left)):
                workers.submit(batch)
            forecast.keep_up(sizing.cores)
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


class _Hurry:
    """Decides when the easiest sizes go first."""

    def __init__(self, planner: Planner, stop: Stop, forecast: Forecast) -> None:
        self._stop, self._limit = stop, stop.elapsed + stop.seconds_left
        self._forecast, self._from = forecast, LAST_SHARE * self._limit
        shares = () if planner.solver.goal.ranking else FORECAST_SHARES
        self._due = [share * self._limit for share in shares]

    def is_needed(self, slots: int) -> bool:
        elapsed, forecast = self._stop.elapsed, self._forecast
        if self._due and self._due[0] <= elapsed < self._from:
            del self._due[0]
            forecast.dive(min(FORECAST_BUDGET_SHARE * self._limit, 1.0))
            if forecast.seconds(forecast.rough_nodes()) > HOPELESS * self._stop.seconds_left:
                self._from = elapsed
        in_span = EASIEST_FROM <= elapsed < EASIEST_UNTIL
        return elapsed >= self._from or (in_span and slots <= FEW_SLOTS)


def _budget(seconds: float, stop: Stop) -> Budget:
    return Budget(min(seconds, stop.seconds_left / 2), abandoned=lambda: not stop.seconds_left)
