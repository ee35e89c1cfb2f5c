"""Where Dask data is computed, so that neither a forked child nor a Dask task waits for ever."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import dask
from dask.system import CPU_COUNT

from parsubset.dask_internals import active_scheduler, shuffle_method


def compute(client: Any, *values: Any) -> tuple[Any, ...]:
    """The values of some collections: on the client, or else wherever it is safe."""
    with _scheduler(client, values) as scheduler:
        return dask.compute(*values, traverse=False, scheduler=scheduler)


@contextmanager
def planning(client: Any, *values: Any) -> Iterator[None]:
    """Have Dask make graphs for where `compute` will run them. Making one may compute, too."""
    collections = list(filter(dask.is_dask_collection, values))
    with _scheduler(client, collections) as scheduler:
        settings = {}
        if scheduler is not None:
            method = shuffle_method(on_cluster=hasattr(scheduler, "scheduler_info"))
            settings = {"scheduler": scheduler, "dataframe.shuffle.method": method}
        with dask.config.set(settings):
            yield


@contextmanager
def _scheduler(client: Any, values: Sequence[Any]) -> Iterator[Any]:
    """None leaves the choice to Dask."""
    if _is_task():
        from distributed import futures_of, worker_client

        if client is None and not futures_of(values):  # only the cluster has persisted data
            yield "synchronous"
        else:
            with worker_client() as own:  # frees this task's slot for those that it waits for
                yield client or own
    elif client is not None or active_scheduler() is not None:
        yield client
    else:
        with ThreadPoolExecutor(dask.config.get("num_workers", None) or CPU_COUNT) as pool:
            yield pool


def _is_task() -> bool:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return bool(distributed.get_worker())
    return False
