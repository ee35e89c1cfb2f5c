"""A pool of threads for one search or map, and a way to wait for futures as they end."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import Empty, Queue, SimpleQueue
from typing import Any


class Pool:
    """Threads that start as they are needed. Tasks see their caller's context variables.

    A forked child would inherit Dask's global pool without its threads, and those of a
    ThreadPoolExecutor would hold up the program's exit after Ctrl-C.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.closed = False
        self._started = 0
        self._queue: SimpleQueue[tuple[Future, Callable[[], Any]] | None] = SimpleQueue()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        if self._started < self.size:
            self._started += 1
            threading.Thread(target=self._serve, name="parsubset-task", daemon=True).start()
        future: Future = Future()
        self._queue.put((future, partial(copy_context().run, function, *arguments)))
        return future

    def close(self) -> None:
        """Start no more tasks. This does not wait for those that run."""
        self.closed = True
        for _ in range(self._started):
            self._queue.put(None)

    def _serve(self) -> None:
        while (task := self._queue.get()) and not self.closed:
            future, call = task
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)


class Completions:
    """Futures in the order that they end. A wait costs the same however many are pending."""

    def __init__(self) -> None:
        # A SimpleQueue waits for ever if a signal's handler ends after the timeout.
        self._ended: Queue[tuple[Any, Future]] = Queue()

    def add(self, label: Any, future: Future) -> None:
        future.add_done_callback(lambda _: self._ended.put((label, future)))

    def wait(self, seconds: float) -> Iterator[tuple[Any, Future]]:
        """Wait at most so long for one to end, and give all that have, with their labels."""
        with suppress(Empty):
            yield self._ended.get(timeout=seconds)
            for _ in range(self._ended.qsize()):
                yield self._ended.get()
