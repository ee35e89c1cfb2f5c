"""Where tasks run: on local threads, or on the workers of a distributed client."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

from parsubset.errors import ClusterError, InputError, Interrupted
from parsubset.parallel.planner import Batch, TaskSizing
from parsubset.parallel.shared import Shared, Value
from parsubset.parallel.stop import POLL_SECONDS, Stop
from parsubset.parallel.threads import Threads, core_count

if TYPE_CHECKING:
    from distributed import Client


class Workers(Protocol):
    """Threads or a cluster. They serve either the batches of a search or the items of a map."""

    # How many seconds the calling thread should work alone, in the hope that no task is needed.
    head_start: float

    def sizing(self) -> TaskSizing:
        """Task length and batch size for the current workers."""

    def share(self, value: Value) -> Shared[Value]:
        """A small handle for a value that many tasks need, which each worker then gets once.

        Its `.value` is the object, here and in tasks. Tasks can read it until `close`.
        """

    def submit(self, batch: Batch) -> None:
        """Have each chunk worked on, and the outcomes merged."""

    def collect(self, seconds: float) -> list[tuple[Batch, Any]]:
        """Wait about so long for batches to end. Each has its outcome, or None if it was lost."""

    def submit_items(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> None:
        """Have the function called on each item."""

    def collect_items(self, seconds: float) -> Iterator[tuple[int, Any]]:
        """Wait about so long for items to end, and give the index and value of each."""

    def close(self) -> None:
        """Abandon the tasks that still run, and remove shared values from the cluster."""


def choose_workers(client: "Client | None", n_jobs: int | None) -> Workers:
    """The given client; else `n_jobs` threads; else the active client; else every core.

    As in scikit-learn, `n_jobs=-1` is every core, -2 all but one, and so on. Inside a Dask task
    the default is one thread, since the worker's other cores have tasks of their own.
    """
    count = _thread_count(n_jobs)
    if client is None and n_jobs is None and "distributed" in sys.modules:
        from parsubset.dask_internals import active_client, on_worker

        if on_worker():
            return Threads(1)
        client = active_client()
    if client is None:
        return Threads(count)
    from parsubset.parallel.cluster.remote import Remote

    return Remote(client)


def _thread_count(n_jobs: int | None) -> int | None:
    """None stands for every core, which spares a small problem the import of Dask."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise InputError(
            f"n_jobs is {n_jobs!r}; give a number of threads, -1 for every core, "
            "or -2 for all but one"
        )
    if n_jobs == -1:
        return None
    return int(n_jobs) if n_jobs > 0 else max(core_count() + 1 + int(n_jobs), 1)


def map_tasks(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    *,
    name: str,
    client: "Client | None" = None,
    n_jobs: int | None = None,
    on_wait: Callable[[int], object] | None = None,
) -> list[Any]:
    """Call a function on each item, each in a task of its own.

    Parameters
    ----------
    function
        Each worker of a cluster gets it once, so it may hold the rows.
    items
        Its arguments.
    name
        The tasks' name on a scheduler.
    client, n_jobs
        As in `choose_workers`.
    on_wait
        Called with the number of finished items, about every `POLL_SECONDS` and at the end.

    Returns
    -------
    list
        The values, in the order of the items.

    Raises
    ------
    Interrupted
        On Ctrl-C, SIGTERM or SIGHUP. Its `result` is that list, with None for unfinished items.

    Examples
    --------
    >>> map_tasks(abs, [-2, 3], name="abs", n_jobs=2)
    [2, 3]
    """
    items, stop, values = list(items), Stop(), dict[int, Any]()
    next_report = POLL_SECONDS
    try:
        with stop.on_signals(), closing(choose_workers(client, n_jobs)) as workers:
            workers.submit_items(name, function, items)
            # Items are cut short only as the workers close, so no partial value is collected.
            while len(values) < len(items) and not stop.interrupted:
                values.update(workers.collect_items(POLL_SECONDS))
                if on_wait and (stop.elapsed >= next_report or len(values) == len(items)):
                    next_report = stop.elapsed + POLL_SECONDS
                    on_wait(len(values))
            if len(values) < len(items):
                values.update(workers.collect_items(0))
        if not stop.interrupted:
            return [values[index] for index in range(len(items))]
    except KeyboardInterrupt:
        pass
    except ClusterError:
        if not stop.interrupted:  # a batch system signals the scheduler and the workers too
            raise
    raise Interrupted([values.get(index) for index in range(len(items))])
