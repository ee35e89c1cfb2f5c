"""How work travels through a cluster: as bytes, which only a task on a worker opens.

A process that cannot import what Dask sends it drops its connection, and the cause is lost. This
way the scheduler needs no parsubset, and a worker without the right one says so.
"""

import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

import cloudpickle
from distributed import get_worker

from parsubset.errors import Interrupted
from parsubset.parallel.graph import Packing
from parsubset.parallel.workers import as_task, one_blas_thread
from parsubset.version import __version__


class Parcels(Packing):
    def value(self, value: Any) -> bytes:
        return cloudpickle.dumps(value)

    def function(self, function: Callable[..., Any]) -> Callable[..., bytes]:
        parcel, wanted = self.value(function), __version__

        # A nested function is sent as code, so it runs where this module is missing.
        def run(*arguments):  # type: ignore[no-untyped-def]
            import socket
            import sys

            where = f"a worker on {socket.gethostname()} ({sys.executable})"
            try:
                import parsubset

                if (found := getattr(parsubset, "__version__", "of no version")) == wanted:
                    from parsubset.parallel.parcels import open_and_run
            except ImportError as error:
                raise ImportError(f"{where} cannot import parsubset: {error}") from None
            if found != wanted:
                raise ImportError(f"{where} has parsubset {found}")
            return open_and_run(parcel, *arguments)

        return run


def open_and_run(*parcels: bytes) -> bytes:
    """Call the function in the first parcel on the values in the others."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    try:
        with one_blas_thread():
            value = as_task(lambda: task.state == "cancelled", *map(pickle.loads, parcels))
    except Interrupted:  # a KeyboardInterrupt would shut the worker down
        raise CancelledError from None
    return cloudpickle.dumps(value)
