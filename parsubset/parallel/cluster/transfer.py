"""How a large value gets from the scheduler to each worker, once.

It is no dependency of the tasks, since Dask would then favour the workers that have it, and drop
the copies of those that are idle for a moment. A worker asks for it when a task first needs it.

Nor is it a WorkerPlugin, which the scheduler copies for all workers at once: to send 200 MB to
eight, it took 2,000 MB and twice the time, against 220 MB here.
"""

import io
import pickle
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Worker, get_worker

from parsubset.dask_internals import ask_scheduler, on_message, run_on_loop
from parsubset.parallel.cluster.plugin import FORGET
from parsubset.parallel.shared import Shared, Value

# A value travels in pieces, so that no message holds up the scheduler or doubles a worker's memory.
PIECE_BYTES = 2**22
# Even a scheduler that serves a thousand workers at once sends a piece sooner.
PIECE_SECONDS = 120

_ELSEWHERE: Any = object()


class Uploaded(Shared[Value]):
    """A handle that is pickled without its value, which a plugin on the scheduler holds."""

    def __init__(self, plugin: str, number: int, value: Value = _ELSEWHERE) -> None:
        super().__init__(value)
        self._plugin, self._number = plugin, number

    def __reduce__(self) -> tuple[Any, ...]:
        return Uploaded, (self._plugin, self._number)

    @property
    def value(self) -> Value:
        if self._value is _ELSEWHERE:
            self._value = _load_once(get_worker(), self._plugin, self._number)
        return self._value


@dataclass
class _Copy:
    value: Any = _ELSEWHERE
    lock: threading.Lock = field(default_factory=threading.Lock)


# Each worker's copies, by plugin and number. A process may have several workers.
_COPIES: WeakKeyDictionary[Worker, dict[str, dict[int, _Copy]]] = WeakKeyDictionary()


def _load_once(worker: Worker, plugin: str, number: int) -> Any:
    copies = _COPIES.setdefault(worker, {})

    def forget(plugin: str) -> None:
        copies.pop(plugin, None)

    on_message(worker, FORGET, forget)
    copy = copies.setdefault(plugin, {}).setdefault(number, _Copy())
    with copy.lock:
        if copy.value is _ELSEWHERE:
            copy.value = pickle.load(io.BufferedReader(_Download(worker, plugin, number)))
    return copy.value


class _Download(io.RawIOBase):
    """A value's pickle as a file."""

    def __init__(self, worker: Worker, plugin: str, number: int) -> None:
        self._worker, self._plugin, self._number = worker, plugin, number
        self._pieces, self._unread = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._next_piece())
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    def _next_piece(self) -> bytes:
        which = {"value": self._number, "piece": self._pieces, "worker": self._worker.address}
        request = ask_scheduler(self._worker, self._plugin, request="get", **which)
        try:
            content = run_on_loop(self._worker, request).result(PIECE_SECONDS)
        except OSError as error:  # a time-out too; the client counts this task as lost
            raise CancelledError(f"the scheduler did not send a shared value: {error!r}") from None
        if content is None:
            raise CancelledError("a shared value was read after its search had ended")
        self._pieces += 1
        return content
