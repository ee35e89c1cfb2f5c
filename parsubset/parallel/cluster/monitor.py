"""The client's view of a cluster's health, which puts an end to every wait."""

import logging
import time
from collections.abc import Awaitable, Callable
from concurrent import futures
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client

from parsubset.dask_internals import run_on_loop, trim_client_log
from parsubset.errors import ClusterError
from parsubset.parallel.cluster.batch_queue import State, job_states
from parsubset.parallel.cluster.job_watch import raise_if_jobs_failed
from parsubset.parallel.graph import Key
from parsubset.parallel.stop import POLL_SECONDS

# Waits are counted in ticks of this length, so that time spent suspended does not count.
TICK_SECONDS = 1.0
# How long a worker, a fetch or the scheduler may hang. Heartbeats come every few seconds at most.
PATIENCE_TICKS = 120
# Without a queue to ask, nothing shows whether workers are still to come.
NO_WORKERS_SETTING, NO_WORKERS_DEFAULT = "distributed.scheduler.no-workers-timeout", "1h"

WAITING = "parsubset is waiting for workers: the cluster has none at present."
QUEUED = "The workers' jobs are in the batch system's queue. parsubset waits while they are."


def require_connection(client: Client) -> None:
    raise_if_jobs_failed(client.cluster)
    if client.status != "running":
        raise ClusterError("the connection to the scheduler is lost; see the scheduler's log")


class Monitor:
    """Polls the scheduler once a tick, through a function that calls `SearchPlugin.poll`."""

    def __init__(self, client: Client, poll: Callable[[list[Key]], Awaitable[Any]]) -> None:
        self.ticks = 0
        self.threads: dict[str, int] = {}  # of each worker that works
        self.stalled: list[str] = []
        self.stuck: set[Key] = set()  # results that wait for stalled workers
        self._client, self._poll = client, poll
        self._next_tick = 0.0
        self._polling: futures.Future | None = None
        self._answered = 0  # the tick of the last answer
        self._empty_since: int | None = None  # the tick since which no worker has been in sight
        self._queued = False

    def update(self, pending: Callable[[], list[Key]]) -> None:
        """Call this often. It raises ClusterError once there is no point in waiting."""
        require_connection(self._client)
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            self.ticks += 1
            self._polling = self._polling or run_on_loop(self._client, self._ask(pending()))
            if self.ticks == 1:  # the first batches should suit the workers
                futures.wait([self._polling], POLL_SECONDS)
        if self._polling is not None and self._polling.done():
            polling, self._polling = self._polling, None
            if answer := polling.result():
                self._read(answer)
        if self.ticks - self._answered > PATIENCE_TICKS:
            raise ClusterError(f"the scheduler has not answered for {_patience()}; see its log")

    async def _ask(self, keys: list[Key]) -> Any:
        trim_client_log(self._client)
        try:
            answer = await self._poll(keys)
        except OSError:
            return None
        if answer and not answer["threads"]:
            answer["jobs"] = list(job_states(self._client.cluster).values())
        return answer

    def _read(self, answer: dict[str, Any]) -> None:
        self._answered = self.ticks
        self.threads, self.stalled = answer["threads"], list(answer["stalled"])
        self.stuck = set(answer["stuck"])
        if self.threads:
            self._empty_since, self._queued = None, False
        elif self.stalled:
            raise ClusterError(
                f"no worker has worked for {_patience()}: {', '.join(self.stalled[:3])} may be "
                "frozen, cut off, or paused for lack of memory; see the workers' logs"
            )
        else:
            self._wait_for_workers(answer["jobs"])

    def _wait_for_workers(self, jobs: list[State | None]) -> None:
        queued = any(state and not state.ended for state in jobs)
        if self._empty_since is None:
            logging.getLogger("parsubset").warning(WAITING)
        if queued and not self._queued:
            logging.getLogger("parsubset").warning(QUEUED)
        if self._empty_since is None or queued:
            self._empty_since = self.ticks
        self._queued, waited = queued, self.ticks - self._empty_since
        if jobs and all(jobs) and waited > PATIENCE_TICKS:
            raise ClusterError("the workers' jobs have all left the queue; see their logs")
        limit = dask.config.get(NO_WORKERS_SETTING, None) or NO_WORKERS_DEFAULT
        if waited * TICK_SECONDS > parse_timedelta(limit):
            raise ClusterError(
                f"the cluster has had no worker for {limit}; see the workers' logs, or wait "
                f"longer by setting {NO_WORKERS_SETTING} in Dask's configuration"
            )


def _patience() -> str:
    return f"{PATIENCE_TICKS * TICK_SECONDS:g} seconds"
