"""The workers of a distributed client.

Every exchange with the scheduler runs on the client's event loop, and the calling thread only
waits for it briefly. So a stop is never held up by a cluster that does not answer.
"""

import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from distributed import Client, Future, KilledWorker

from parsubset.dask_internals import (
    adaptive_range,
    is_inherited,
    leave_task_slot,
    run_on_loop,
    threads_for_task,
)
from parsubset.errors import ClusterError, InputError
from parsubset.parallel.cluster import monitor
from parsubset.parallel.cluster.channel import Channel
from parsubset.parallel.cluster.job_watch import raise_if_jobs_failed
from parsubset.parallel.cluster.monitor import Monitor, require_connection
from parsubset.parallel.cluster.serialize import on_bytes, serialize
from parsubset.parallel.crew import work_on_threads
from parsubset.parallel.graph import MERGE, SWEEP, Graph, Key, batch_graph, map_graph
from parsubset.parallel.planner import Batch, TaskSizing
from parsubset.parallel.pool import Completions
from parsubset.parallel.shared import Shared, Value
from parsubset.parallel.tasks import SweepSettings, work
from parsubset.search.solver import Outcome
from parsubset.search.subtrees import Subtrees

# Work is given up after this many losses in a row. Each means that several workers died on it.
MOST_LOSSES = 5
# An adaptive cluster grows only while each thread has over five seconds of tasks before it.
BACKLOG = 4
# A smaller value adds little to the cost of a task, so it travels with each.
LARGE_BYTES = 2**15


@dataclass
class _Pending:
    """Work that the scheduler has been given."""

    work: Any  # a batch, or the index of an item
    future: Future
    losses: int  # in a row, when it was sent
    host: str | None  # the worker whose threads it is meant for
    fetch_ticks: int = 0  # for how long its result has been ready, but has not arrived


class Remote:
    head_start = 0.0

    def __init__(self, client: Client) -> None:
        _check(client)
        self._client = client
        self._reset()

    def _reset(self) -> None:
        self._cleanup = ExitStack()
        self._connection: tuple[Channel, Monitor] | None = None
        self._anchors: list[Future] = []
        self._unsent: list[tuple[Graph, dict[Key, Any]]] = []
        self._pending: dict[Key, _Pending] = {}
        self._fetches = Completions()
        self._losses = self._last_tick = 0

    def sizing(self) -> TaskSizing:
        # A task that waits makes an adaptive cluster start a worker, so there is always one slot.
        threads = self._watch().threads.values() or [1]
        least, most = adaptive_range(self._client)
        # Dask sizes an elastic cluster by its tasks for each thread, so those stay single.
        if least < most or max(threads) == 1:
            return TaskSizing.of_cluster(sum(threads) * (BACKLOG if len(threads) < most else 1))
        return TaskSizing.of_cluster(len(threads), -(-sum(threads) // len(threads)))

    def share(self, value: Value) -> Shared[Value]:
        pickled = serialize(value)
        if len(pickled) < LARGE_BYTES:
            return Shared(value)
        return self._connect()[0].upload(value, pickled)

    def submit(self, batch: Batch) -> None:
        if not self._anchors:
            # The scheduler keeps a record of each group of tasks that it has seen run empty.
            keys = [(name, uuid.uuid4().hex, 0) for name in (SWEEP, MERGE)]
            self._anchors = self._compute(dict.fromkeys(keys, (int,)), keys)
        graph, key = batch_graph(batch, on_bytes, serialize, _crew if batch.whole_worker else work)
        self._unsent.append((graph, {key: batch}))
        self._send(0)

    def collect(self, seconds: float) -> list[tuple[Batch, Any]]:
        return [(batch, result and pickle.loads(result)) for batch, result in self._ended(seconds)]

    def submit_items(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> None:
        if items:
            task = on_bytes(partial(_call, self.share(function)))
            self._item_graph = lambda some: map_graph(
                name, task, (serialize(items[i]) for i in some)
            )
            self._submit_items(list(range(len(items))))

    def collect_items(self, seconds: float) -> Iterator[tuple[int, Any]]:
        lost = []
        for index, result in self._ended(seconds):
            if result is None:
                lost.append(index)
            else:
                yield index, pickle.loads(result)
        if lost:
            self._submit_items(lost)

    def close(self) -> None:
        # Fetches end with their futures. To cancel one would break the client's other gathers.
        for future in (*self._anchors, *(pending.future for pending in self._pending.values())):
            future.release()
        self._cleanup.close()
        self._reset()

    def _connect(self) -> tuple[Channel, Monitor]:
        """Nothing is put on the scheduler before it is needed."""
        if self._connection is None:
            require_connection(self._client)
            # If the caller is a task on this cluster, its own tasks must not wait behind it.
            self._cleanup.enter_context(leave_task_slot())
            channel = Channel(self._client, monitor.PATIENCE_TICKS)
            self._cleanup.callback(channel.close)
            self._connection = channel, Monitor(self._client, channel.poll)
        return self._connection

    def _watch(self) -> Monitor:
        _, health = self._connect()
        health.update(lambda: list(self._pending))
        return health

    def _submit_items(self, indexes: list[int]) -> None:
        graph = self._item_graph(indexes)
        self._unsent.append((graph, dict(zip(graph, indexes, strict=True))))

    def _send(self, seconds: float) -> bool:
        """Give the scheduler the graphs, if it gets the values that they need within so long."""
        channel, health = self._connect()
        if self._unsent and not channel.await_uploads(seconds):
            return False
        for graph, wanted in self._unsent:
            workers = list(health.threads) if health.stalled else None
            host = self._idlest() if any(map(_is_for_a_crew, wanted.values())) else None
            sent = self._compute(graph, [*wanted], [host] if host else workers, bool(host))
            for key, future in zip(wanted, sent, strict=True):
                self._pending[key] = _Pending(wanted[key], future, self._losses, host)
                self._fetches.add(key, run_on_loop(self._client, _fetch(future)))
        self._unsent = []
        return True

    def _idlest(self) -> str | None:
        """Dask counts a task as one thread's work, so it might put two crews on one worker."""
        tasks = Counter(pending.host for pending in self._pending.values())
        return min(self._connect()[1].threads, key=tasks.__getitem__, default=None)

    def _compute(
        self,
        graph: dict[Key, Any],
        keys: list[Key],
        workers: list[str] | None = None,
        or_others: bool = False,
    ) -> list[Future]:
        require_connection(self._client)
        return self._client.get(
            graph, keys, workers=workers, allow_other_workers=or_others, sync=False
        )

    def _ended(self, seconds: float) -> Iterator[tuple[Any, bytes | None]]:
        """Wait about so long for work to end. It comes with its pickled result, or None if lost."""
        for key, fetch in self._fetches.wait(seconds if self._send(seconds) else 0):
            if key in self._pending:
                try:
                    yield self._settle(key, fetch.result())
                except ImportError as error:
                    raise ClusterError(str(error)) from None
        for key in self._overdue():
            yield self._settle(key, None)
        if self._losses >= MOST_LOSSES:
            raise ClusterError(
                f"the same work was lost {MOST_LOSSES} times, since its workers died or hung, or "
                "it was cancelled; see the workers' logs, and their limits on memory and time"
            )

    def _overdue(self) -> list[Key]:
        """The work that waits for a stalled worker, or whose result does not arrive."""
        health = self._watch()
        if health.ticks == self._last_tick:
            return []
        self._last_tick = health.ticks
        for pending in self._pending.values():
            pending.fetch_ticks += pending.future.done()
        return [
            key
            for key, pending in self._pending.items()
            if key in health.stuck or pending.fetch_ticks > monitor.PATIENCE_TICKS
        ]

    def _settle(self, key: Key, result: bytes | None) -> tuple[Any, bytes | None]:
        pending = self._pending.pop(key)
        pending.future.release()
        self._losses = 0 if result else max(self._losses, pending.losses + 1)
        return pending.work, result


def _check(client: Client) -> None:
    if not isinstance(client, Client):
        raise InputError(
            f"client is a {type(client).__name__}; give a distributed.Client, "
            "such as Client(cluster) or Client(address)"
        )
    if is_inherited(client):
        raise InputError("client was made before this process was forked; make a new one in it")
    if client.asynchronous:
        raise InputError("client is asynchronous; give one made without asynchronous=True")
    raise_if_jobs_failed(client.cluster)
    if client.status != "running":
        raise InputError(f"client is {client.status}; give one that is connected")


def _is_for_a_crew(work: Batch | int) -> bool:
    return isinstance(work, Batch) and work.whole_worker


def _crew(settings: SweepSettings, chunk: Subtrees) -> Outcome:
    return work_on_threads(threads_for_task(), settings, chunk)


def _call(function: Shared[Callable[[Any], Any]], item: Any) -> Any:
    return function.value(item)


async def _fetch(future: Future) -> bytes | None:
    """A task's value, or None if it was lost."""
    try:
        return await future
    except (KilledWorker, futures.CancelledError):
        return None
    except OSError:
        if future.status == "error":
            raise
        return None  # the connection broke
