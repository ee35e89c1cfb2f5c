"""Where tasks run: Dask's threaded scheduler, or a distributed client."""

import sys
import threading
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

from parsubset.errors import InputError, Interrupted
from parsubset.parallel.planner import Batch, TaskSizing
from parsubset.parallel.stop import ABANDONED
from parsubset.search.solver import Outcome

if TYPE_CHECKING:
    from distributed import Client

# No wait is longer, so that a signal or a time limit is noticed.
POLL_SECONDS = 0.2


class Workers(Protocol):
    # How long the calling thread sweeps alone, in the hope that no task is needed.
    head_start: float

    def sizing(self) -> TaskSizing: ...

    def submit(self, batch: Batch) -> None: ...

    def collect(self, seconds: float) -> list[tuple[Batch, Outcome | None]]:
        """Wait about so long for batches to end. A lost batch has no outcome."""

    def map(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> list[Any]: ...

    def close(self) -> None:
        """Abandon the batches that still run."""


class Threads:
    """Dask's local scheduler. It opens no port, and runs one batch at a time.

    Dask is imported with the first task, which a small problem never reaches.
    """

    def __init__(self, count: int | None) -> None:
        self._asked = count
        self._submitted: list[Batch] = []
        self.head_start = 0.75 if count == 1 else 0.05

    @cached_property
    def _count(self) -> int:
        from dask.system import CPU_COUNT

        return self._asked or CPU_COUNT

    def sizing(self) -> TaskSizing:
        return TaskSizing.of_threads(self._count)

    def submit(self, batch: Batch) -> None:
        self._submitted.append(batch)

    def collect(self, seconds: float) -> list[tuple[Batch, Outcome | None]]:
        import dask.threaded

        from parsubset.parallel.graph import Packing, batch_graph

        if not self._submitted:
            return []
        batch = self._submitted.pop()
        get = dask.get if self._count == 1 else partial(dask.threaded.get, num_workers=self._count)
        return [(batch, get(*batch_graph(batch, Packing())))]

    def map(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        from multiprocessing.pool import ThreadPool

        import dask.threaded

        from parsubset.parallel.graph import Packing, map_graph

        over, outer = threading.Event(), ABANDONED.get()
        task = partial(as_task, lambda: over.is_set() or outer(), function)
        graph = map_graph(name, task, items, Packing())
        # Some builds of BLAS have one limit for the process, and others one for each thread.
        with one_blas_thread():
            if self._count == 1:
                return list(dask.get(graph, list(graph)))
            # Unlike Dask's own, these threads do not hold up the program's exit after Ctrl-C.
            with ThreadPool(min(self._count, len(items)), one_blas_thread) as pool:
                try:
                    return list(dask.threaded.get(graph, list(graph), pool=pool))
                finally:
                    over.set()

    def close(self) -> None:
        self._submitted.clear()


def one_blas_thread() -> Any:
    """Hold BLAS to one thread from now on, or for a `with` block."""
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def as_task(abandoned: Callable[[], bool], function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function. Searches inside it stop once `abandoned` says so."""
    token = ABANDONED.set(abandoned)
    try:
        return function(*arguments)
    finally:
        ABANDONED.reset(token)


def choose_workers(client: "Client | None", n_jobs: int | None) -> Workers:
    """The given client; else `n_jobs` threads; else the active client; else every core."""
    is_count = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (is_count and (n_jobs >= 1 or n_jobs == -1)):
        raise InputError(f"n_jobs is {n_jobs!r}; give a number of threads, or None for every core")
    if client is None and n_jobs is None and "distributed" in sys.modules:
        client = _active_client()
    if client is None:
        return Threads(None if n_jobs is None or n_jobs == -1 else int(n_jobs))
    from parsubset.parallel.remote import Remote

    return Remote(client)


def _active_client() -> "Client | None":
    from distributed import default_client

    try:
        return default_client()
    except ValueError:
        return None


def map_tasks(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    *,
    name: str,
    client: "Client | None" = None,
    n_jobs: int | None = None,
) -> list[Any]:
    """`function` of each item, each in a Dask task."""
    workers, items = choose_workers(client, n_jobs), list(items)
    try:
        return workers.map(name, function, items) if items else []
    except Interrupted:
        raise KeyboardInterrupt from None  # one item's result is not the caller's
    finally:
        workers.close()
