"""The workers of a distributed client."""

import time
from contextlib import suppress
from typing import Any

from distributed import Client, Future, wait

from parsubset.parallel.graph import batch_graph
from parsubset.parallel.planner import Batch, Pace
from parsubset.tree.sweep import Outcome


class Remote:
    head_start = 0.0

    def __init__(self, client: Client) -> None:
        self._client = client
        self._running: dict[Future, Batch] = {}

    def slots(self) -> int:
        return sum(self._client.nthreads().values())

    def pace(self) -> Pace:
        return Pace(shortest=0.05, longest=2.0, batch_size=min(16, max(2, self.slots() // 8)))

    def submit(self, batch: Batch) -> None:
        graph, key = batch_graph(batch)
        self._running[self._client.get(graph, key, sync=False)] = batch

    def collect(self, seconds: float) -> list[tuple[Batch, Outcome | None]]:
        if not self._running:
            time.sleep(seconds)
            return []
        with suppress(TimeoutError):
            wait(list(self._running), seconds, return_when="FIRST_COMPLETED")
        done = [future for future in self._running if future.done()]
        return [(self._running.pop(future), future.result()) for future in done]

    def compute(self, graph: dict[str, Any], keys: list[str]) -> list[Any]:
        return list(self._client.get(graph, keys))

    def close(self) -> None:
        self._client.cancel(list(self._running))
        self._running.clear()
