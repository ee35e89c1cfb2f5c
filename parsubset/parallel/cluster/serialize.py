"""Functions and values cross a cluster as bytes, which only a task on a worker unpickles.

A process that cannot import what Dask sends it drops its connection, and the cause is lost. This
way the scheduler needs no parsubset, and a worker without the right one says so.
"""

import hashlib
import pickle
import socket
import sys
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from parsubset.dask_internals import cancellation_check
from parsubset.parallel.blas import one_blas_thread
from parsubset.parallel.stop import as_task
from parsubset.version import __version__

PACKAGE = Path(__file__).parents[2]


@cache
def source_digest() -> str:
    """A hash of the package's source, since two commits can share a version."""
    digest = hashlib.sha256()
    names = (path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    for name in sorted(name for name in names if "/." not in f"/{name}"):
        source = (PACKAGE / name).read_bytes().replace(b"\r\n", b"\n")
        digest.update(name.encode() + b"\0" + source + b"\0")
    return digest.hexdigest()[:12]


def serialize(value: Any) -> bytes:
    return cloudpickle.dumps(value)


def on_bytes(function: Callable[..., Any]) -> Callable[..., bytes]:
    """The function as a task that takes and returns pickles, and first checks its worker."""
    pickled, version, digest = serialize(function), __version__, source_digest()

    # A nested function is sent as code, so it runs where this module is missing.
    def run(*arguments):  # type: ignore[no-untyped-def]
        where = f"a worker on {socket.gethostname()} ({sys.executable})"
        advice = f"install the client's parsubset ({version}, source {digest}) on every worker"
        found = None
        try:
            found = getattr(import_module("parsubset"), "__version__", "of no version")
            theirs = import_module(__name__)
        except ImportError as error:
            fault = f"has another parsubset ({found})" if found else "cannot import parsubset"
            raise ImportError(f"{where} {fault}: {error}; {advice}") from None
        if theirs.source_digest() != digest:
            fault = f"has parsubset {found} with other source ({theirs.source_digest()})"
            raise ImportError(f"{where} {fault}; {advice}")
        return theirs.run_pickled(pickled, *arguments)

    return run


def run_pickled(*pickles: bytes) -> bytes:
    """Call the function in the first pickle on the values in the others."""
    function, *arguments = map(pickle.loads, pickles)
    cancelled = cancellation_check()
    try:
        with one_blas_thread():
            return serialize(as_task(cancelled, function, *arguments))
    except KeyboardInterrupt:  # from a search that was abandoned; it would shut the worker down
        raise CancelledError from None
