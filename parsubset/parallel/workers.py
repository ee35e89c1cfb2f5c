"""Where tasks run: Dask's threaded scheduler, or a distributed client."""

import sys
import uuid
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import dask.local
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task

from parsubset.errors import InputError
from parsubset.parallel.graph import batch_graph
from parsubset.parallel.planner import Batch, Pace
from parsubset.tree.sweep import Outcome

if TYPE_CHECKING:
    from distributed import Client


class Workers(Protocol):
    # How long the calling thread sweeps alone, in the hope that no task is needed.
    head_start: float

    def slots(self) -> int:
        """How many tasks can run at once, just now."""

    def pace(self) -> Pace: ...

    def submit(self, batch: Batch) -> None: ...

    def collect(self, seconds: float) -> list[tuple[Batch, Outcome | None]]:
        """Wait about so long for batches to end. A lost batch has no outcome."""

    def compute(self, graph: dict[str, Any], keys: list[str]) -> list[Any]: ...

    def close(self) -> None:
        """Abandon the batches that still run."""


class Threads:
    """Dask's local scheduler. It opens no port, and runs one batch at a time."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._submitted: list[Batch] = []
        self.head_start = 0.25 if count == 1 else 0.01

    def slots(self) -> int:
        return self._count

    def pace(self) -> Pace:
        # A stop waits for the running batch, so none is long.
        return Pace(shortest=0.005 * self._count**0.5, longest=0.4, batch_size=self._count)

    def submit(self, batch: Batch) -> None:
        self._submitted.append(batch)

    def collect(self, seconds: float) -> list[tuple[Batch, Outcome | None]]:
        batch = self._submitted.pop()
        graph, key = batch_graph(batch)
        return [(batch, *self.compute(graph, [key]))]

    def compute(self, graph: dict[str, Any], keys: list[str]) -> list[Any]:
        if self._count == 1:
            return list(dask.local.get_sync(graph, keys))
        return list(dask.threaded.get(graph, keys, num_workers=self._count))

    def close(self) -> None:
        self._submitted.clear()


def choose_workers(client: "Client | None", n_jobs: int | None) -> Workers:
    """The given client; else `n_jobs` threads; else the active client; else every core."""
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and (n_jobs >= 1 or n_jobs == -1)):
        raise InputError(f"n_jobs is {n_jobs!r}; give a number of threads, or None for every core")
    if client is None and n_jobs is None and "distributed" in sys.modules:
        client = _active_client()
    if client is None:
        return Threads(CPU_COUNT if n_jobs in (None, -1) else int(n_jobs))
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
    token = uuid.uuid4().hex
    keyed = {f"{name}-{token}-{number}": item for number, item in enumerate(items)}
    graph = {key: Task(key, function, DataNode(None, item)) for key, item in keyed.items()}
    return choose_workers(client, n_jobs).compute(graph, list(graph))
