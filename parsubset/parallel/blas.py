"""BLAS needs one thread inside tasks, or each task would start a thread for every core."""

import os
import sys
import threading
from contextlib import ExitStack
from functools import lru_cache
from typing import Any


class _Limit:
    """Most builds have one setting for the process, so only the last task to end restores it."""

    def __init__(self) -> None:
        self._holders = 0
        self._usual: dict[str, tuple[Any, int]] = {}  # each library and its threads, by path
        self.renew_lock()

    def renew_lock(self) -> None:
        self._lock = threading.RLock()

    def hold(self) -> None:
        with self._lock:
            for library in _libraries(len(sys.modules)):
                self._usual.setdefault(library.filepath, (library, library.num_threads))
                _set_threads(library, 1)  # again, since other builds have one for each thread
            self._holders += 1

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            while self._usual and not self._holders:
                _, (library, threads) = self._usual.popitem()
                _set_threads(library, threads)


def _set_threads(library: Any, threads: int) -> None:
    library.set_num_threads(threads)
    # From version 3.8, threadpoolctl ignores all other threads until this one gives up control.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


@lru_cache(maxsize=1)
def _libraries(modules: int) -> list[Any]:
    """The BLAS libraries. They are sought again after an import, which may have loaded one more."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


_LIMIT = _Limit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LIMIT.renew_lock)


def one_blas_thread() -> ExitStack:
    """Hold BLAS to one thread from now on, or for a `with` block."""
    _LIMIT.hold()
    block = ExitStack()
    block.callback(_LIMIT.release)
    return block
