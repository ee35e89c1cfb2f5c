"""All use of what Dask does not document. `test_dask_internals.py` shows what an upgrade breaks.

The functions that take a scheduler are sent to it as code, so this module uses no other of ours.
"""

import asyncio
import logging
import os
import re
import uuid
from collections.abc import Callable, Coroutine, Iterable
from concurrent import futures
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import Any

import dask.threaded
from dask.base import get_scheduler
from dask.utils import get_default_shuffle_method
from distributed import (
    Client,
    Security,
    Status,
    Worker,
    default_client,
    get_worker,
    rejoin,
    rpc,
    secede,
)
from distributed.utils import silence_logging_cmgr

SHUFFLE_TASK = re.compile(r"((disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin)-")
UUID_LENGTH, UUID_CLOCK_VALUES = 36, 2**14


# Clients and workers


def is_inherited(client: Client) -> bool:
    """Whether a parent process made it before a fork. Its id holds the low bits of that pid."""
    return uuid.UUID(client.id[-UUID_LENGTH:]).clock_seq != os.getpid() % UUID_CLOCK_VALUES


def active_client() -> Client | None:
    """The default client, if it works in this process."""
    with suppress(ValueError):
        if not is_inherited(client := default_client()):
            return client
    return None


def on_worker() -> bool:
    """Whether this is a Dask task, or a thread that would take its worker's client as default."""
    with suppress(ValueError):
        return bool(get_worker())
    return active_client() in Worker._initialized_clients


def leave_task_slot() -> ExitStack:
    """If this is a task, let others use its slot until the returned stack is closed."""
    stack = ExitStack()
    # Dask raises these outside a worker, outside a task's own thread, and if the slot is free.
    with suppress(ValueError, AttributeError, KeyError):
        secede()
        stack.callback(rejoin)
    return stack


def cancellation_check() -> Callable[[], bool]:
    """A function that says whether the running task was cancelled, which does not stop it."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled"


def threads_for_task() -> int:
    """The running task's equal share of its worker's threads, among the tasks that run there."""
    state = get_worker().state
    return max(state.nthreads // max(state.executing_count, 1), 1)


def run_on_loop(owner: Any, coroutine: Coroutine[Any, Any, Any]) -> futures.Future:
    """Start a coroutine on the event loop of a client, worker or cluster."""
    return asyncio.run_coroutine_threadsafe(coroutine, owner.loop.asyncio_loop)


async def ask_scheduler(owner: Any, handler: str, **arguments: Any) -> Any:
    """Call a handler from a client or worker. The answer is None if there is no such handler."""
    return await getattr(owner.scheduler, handler)(**arguments)


async def server_type(address: str) -> str:
    """The class of the Dask server at an address, reached with the keys in Dask's settings."""
    async with rpc(address, connection_args=Security().get_connection_args("client")) as server:
        return (await server.identity())["type"]


def quiet_logs() -> AbstractContextManager:
    return silence_logging_cmgr(logging.CRITICAL)


def on_message(worker: Worker, operation: str, handler: Callable[..., None]) -> None:
    """Have a worker handle what `tell_worker` sends."""
    worker.stream_handlers[operation] = handler


def adaptive_range(client: Client) -> tuple[float, float]:
    """The fewest and the most workers of the client's cluster, or zeros if it does not adapt."""
    adaptive = getattr(client.cluster, "_adaptive", None)
    return (0, 0) if adaptive is None else (adaptive.minimum, adaptive.maximum)


def trim_client_log(client: Client) -> None:
    """Drop the copies of recent messages, and so of their graphs, that Dask keeps for debugging."""
    if client.scheduler_comm is not None:
        client.scheduler_comm.recent_message_log.clear()


# Clusters of jobs


def submitted_jobs(cluster: Any) -> dict[str, Any]:
    """The jobs of a dask-jobqueue cluster by name. Other clusters have none."""
    return dict(cluster.workers) if hasattr(cluster, "job_cls") else {}


def registered_names(cluster: Any) -> set[str]:
    return {str(worker.name) for worker in cluster.scheduler.workers.values()}


async def submit_jobs(cluster: Any, more: int = 0) -> None:
    """Submit so many more jobs, and any that Dask has dropped. Unlike `scale`, this waits."""
    for _ in range(more):
        cluster.worker_spec.update(cluster.new_worker_spec())
    await cluster


# On the scheduler


def set_handler(scheduler: Any, name: str, handler: Callable[..., Any] | None) -> None:
    """Add a handler for `ask_scheduler`, or remove it."""
    if handler is None:
        del scheduler.handlers[name]
    else:
        scheduler.handlers[name] = handler
    # Dask 2027.1 caches each handler at its first call, which would keep it alive for ever.
    getattr(scheduler, "_get_handler_cache", {}).pop(name, None)


def tell_worker(scheduler: Any, address: str, operation: str, **arguments: Any) -> None:
    """Send a message without waiting for the worker, which may be frozen or gone."""
    if address in scheduler.workers:
        scheduler.worker_send(address, {"op": operation, **arguments})


def worker_activity(scheduler: Any) -> dict[str, tuple[int, float, bool, set[Any]]]:
    """Each worker's threads, last heartbeat, whether it is paused, and tasks if it runs none."""
    return {
        address: (
            worker.nthreads,
            worker.last_seen,
            worker.status != Status.running,
            set() if worker.executing else {task.key for task in worker.processing},
        )
        for address, worker in scheduler.workers.items()
    }


def waits_for(scheduler: Any, key: Any, addresses: Iterable[str]) -> bool:
    """Whether a task's result depends on these workers, or on chosen workers that have gone."""
    workers = {scheduler.workers[address] for address in addresses}

    def waits(task: Any) -> bool:
        return bool(
            task.processing_on in workers
            or (task.who_has and task.who_has <= workers)
            or (task.state == "no-worker" and task.worker_restrictions)
            or any(map(waits, task.dependencies))
        )

    return key in scheduler.tasks and waits(scheduler.tasks[key])


# Collections


def shuffle_names(data: Any) -> set[str]:
    """The shuffles and joins in a graph. Only the names of Dask's own tasks show them."""
    if not dask.is_dask_collection(data):
        return set()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()}
    return set(filter(SHUFFLE_TASK.match, names))


def shuffle_method(on_cluster: bool) -> str:
    """Dask would plan a shuffle for its default client, or else for this machine's disk."""
    return get_default_shuffle_method().replace("disk" if on_cluster else "p2p", "tasks")


def active_scheduler() -> Any:
    """The one that the user chose, unless a fork may have left it without its threads."""
    with suppress(ValueError):  # there is no default client
        if is_inherited(default_client()):
            return None
    scheduler = get_scheduler()
    return None if scheduler is dask.threaded.get else scheduler
