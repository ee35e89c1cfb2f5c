"""The workers of a distributed client.

Every exchange with the scheduler runs on the client's event loop, and the calling thread only
waits for it briefly. So a stop is never held up by a cluster that does not answer.
"""

import asyncio
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Coroutine
from concurrent import futures
from typing import Any, NamedTuple

from distributed import Client, Future, KilledWorker

from parsubset.errors import ClusterError, InputError
from parsubset.parallel.graph import MERGE, SWEEP, Graph, Key, batch_graph, map_graph
from parsubset.parallel.parcels import Parcels
from parsubset.parallel.planner import Batch, TaskSizing
from parsubset.parallel.workers import POLL_SECONDS
from parsubset.version import __version__

CENSUS_SECONDS = 1.0
# Work is given up after this many losses in a row. Each means that several workers died on it.
MOST_LOSSES = 5
# An adaptive cluster grows only while each thread has over five seconds of tasks before it.
BACKLOG = 4
TIDY_BATCHES = 50
WAITING = "parsubset is waiting for workers: the cluster has none at present."


class _Sent(NamedTuple):
    work: Any  # a batch, or the place of an item
    future: Future
    losses: int  # in a row, when it was sent


class Remote:
    head_start = 0.0

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise InputError(
                f"client is a {type(client).__name__}; give a distributed.Client, "
                "such as Client(cluster) or Client(address)"
            )
        if client.asynchronous:
            raise InputError("client is asynchronous; give one made without asynchronous=True")
        if client.status != "running":
            raise InputError(f"client is {client.status}; give one that is connected")
        self._client = client
        self._sent: dict[futures.Future, _Sent] = {}
        self._anchors: list[Future] = []
        self._batches = self._losses = 0
        self._threads: list[int] | None = None  # of each worker
        self._census: futures.Future | None = None
        self._next_census = 0.0

    def sizing(self) -> TaskSizing:
        self._watch()
        threads = self._threads or [1]  # a waiting task makes an adaptive cluster start a worker
        adaptive = getattr(self._client.cluster, "_adaptive", None)
        may_grow = adaptive is not None and len(threads) < adaptive.maximum
        return TaskSizing.of_cluster(sum(threads) * (BACKLOG if may_grow else 1))

    def submit(self, batch: Batch) -> None:
        graph, key = batch_graph(batch, Parcels())
        if not self._anchors:
            # The scheduler keeps a record of each group of tasks that it has seen run empty.
            keys = [(name, uuid.uuid4().hex, 0) for name in (SWEEP, MERGE)]
            self._anchors = self._futures(dict.fromkeys(keys, (int,)), keys)
        self._batches += 1
        if self._batches % TIDY_BATCHES == 0:
            self._start(_tidy(self._client))
        self._send(graph, {key: batch})

    def collect(self, seconds: float) -> list[tuple[Any, Any]]:
        done = futures.wait(self._sent, seconds, futures.FIRST_COMPLETED).done
        ended = []
        for fetch in done:
            sent = self._sent.pop(fetch)
            try:
                parcel = fetch.result()
            except ImportError as error:
                raise ClusterError(
                    f"{error}; install parsubset {__version__}, as the client has, on every worker"
                ) from None
            self._losses = 0 if parcel else max(self._losses, sent.losses + 1)
            ended.append((sent.work, parcel and pickle.loads(parcel)))
        if self._losses >= MOST_LOSSES:
            self._require_scheduler()
            raise ClusterError(
                f"the same work was lost {MOST_LOSSES} times, since its workers died or it was "
                "cancelled; see the workers' logs, and their limits on memory and time"
            )
        return ended

    def map(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        # A value is boxed, to tell None from a loss.
        boxed, values = lambda item: [function(item)], dict[int, Any]()
        missing = list(range(len(items)))
        while len(values) < len(items):
            if missing:
                graph = map_graph(name, boxed, [items[place] for place in missing], Parcels())
                self._send(graph, dict(zip(graph, missing, strict=True)))
            self._watch()
            ended = self.collect(POLL_SECONDS)
            values |= {place: box[0] for place, box in ended if box}
            missing = [place for place, box in ended if not box]
        return [values[place] for place in range(len(items))]

    def close(self) -> None:
        for fetch, sent in self._sent.items():
            fetch.cancel()
            sent.future.release()
        self._sent, self._anchors = {}, []

    def _send(self, graph: Graph, wanted: dict[Key, Any]) -> None:
        for work, future in zip(wanted.values(), self._futures(graph, list(wanted)), strict=True):
            self._sent[self._start(_fetch(future))] = _Sent(work, future, self._losses)

    def _futures(self, graph: dict[Key, Any], keys: list[Key]) -> list[Future]:
        self._require_scheduler()
        return self._client.get(graph, keys, sync=False)

    def _start(self, coroutine: Coroutine[Any, Any, Any]) -> futures.Future:
        loop: Any = self._client.loop
        return asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)

    def _watch(self) -> None:
        """Keep count of the workers, and say so when there is none."""
        self._require_scheduler()
        if self._census is None and time.monotonic() >= self._next_census:
            self._next_census = time.monotonic() + CENSUS_SECONDS
            self._census = self._start(_count_threads(self._client))
            if self._threads is None:
                futures.wait([self._census], POLL_SECONDS)
        if self._census is not None and self._census.done():
            census, self._census = self._census, None
            if census.exception() is None:
                if not census.result() and self._threads != []:
                    logging.getLogger("parsubset").warning(WAITING)
                self._threads = census.result()

    def _require_scheduler(self) -> None:
        if self._client.status != "running":
            raise ClusterError("the connection to the scheduler is lost; see the scheduler's log")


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


async def _count_threads(client: Client) -> list[int]:
    return list((await client.nthreads()).values())


async def _tidy(client: Client) -> None:
    """Drop what Dask keeps for debugging: a note of every graph, and copies of recent messages."""
    group = SWEEP

    def trim(dask_scheduler):  # type: ignore[no-untyped-def]
        for stream in dask_scheduler.stream_comms.values():
            stream.recent_message_log.clear()
        spans, tasks = dask_scheduler.extensions.get("spans"), dask_scheduler.task_groups.get(group)
        if spans and tasks and (metadata := spans.spans[tasks.span_id].metadata):
            notes = metadata["collections"]
            notes[:] = [note for note in notes if note != {"type": "low-level-graph"}]

    client.scheduler_comm.recent_message_log.clear()
    await client.run_on_scheduler(trim)
