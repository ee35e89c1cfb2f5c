"""Workers that are threads of this process. They open no port."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any

from parsubset.parallel.blas import one_blas_thread
from parsubset.parallel.planner import Batch, TaskSizing
from parsubset.parallel.pool import Completions, Pool
from parsubset.parallel.shared import Shared, Value
from parsubset.parallel.stop import ABANDONED, as_task
from parsubset.parallel.tasks import work


class Threads:
    """Each thread takes new work as it ends the last. A small problem starts none.

    `count` is that of the threads, or None for one on every core.
    """

    def __init__(self, count: int | None) -> None:
        self.head_start = 0.75 if count == 1 else 0.05
        self._count = count
        self._pool: Pool | None = None
        self._ended: list[tuple[Batch, Any]] = []
        self._items = Completions()
        self._cleanup = ExitStack()

    def sizing(self) -> TaskSizing:
        self._count = self._count or core_count()
        return TaskSizing.of_threads(self._count)

    def share(self, value: Value) -> Shared[Value]:
        return Shared(value)

    def submit(self, batch: Batch) -> None:
        (chunk,), pool, outer = batch.chunks, self._open_pool(), ABANDONED.get()
        if pool.size == 1:
            self._ended.append((batch, work(batch.settings, chunk)))
        else:
            sweep = pool.submit(_run, lambda: pool.closed or outer(), work, batch.settings, chunk)
            self._items.add(batch, sweep)

    def collect(self, seconds: float) -> list[tuple[Batch, Any]]:
        ended, self._ended = self._ended, []
        return ended or [(batch, sweep.result()) for batch, sweep in self._items.wait(seconds)]

    def submit_items(self, name: str, function: Callable[[Any], Any], items: list[Any]) -> None:
        # Even a single thread is the pool's, so that the caller is free to see a signal.
        pool = self._open_pool()
        for index, item in enumerate(items):
            self._items.add(index, pool.submit(_run, lambda: pool.closed, function, item))

    def collect_items(self, seconds: float) -> Iterator[tuple[int, Any]]:
        for index, future in self._items.wait(seconds):
            yield index, future.result()

    def close(self) -> None:
        self._cleanup.close()
        self._pool, self._ended, self._items = None, [], Completions()

    def _open_pool(self) -> Pool:
        if self._pool is None:
            self._pool = Pool(self.sizing().slots)
            self._cleanup.callback(self._pool.close)
            # If the caller has set a limit of its own, only its thread can change that.
            self._cleanup.enter_context(one_blas_thread())
        return self._pool


def core_count() -> int:
    """The cores that this process may use, by its affinity and its control group."""
    from dask.system import cpu_count

    return cpu_count()


def _run(abandoned: Callable[[], bool], function: Callable[..., Any], *arguments: Any) -> Any:
    with one_blas_thread():
        return as_task(abandoned, function, *arguments)
