"""What a search keeps on the scheduler: its shared values, and which workers have stalled.

This module is sent as code, so the scheduler needs no parsubset.
"""

import sys
from typing import Any

import cloudpickle
from distributed import SchedulerPlugin

from parsubset import dask_internals
from parsubset.dask_internals import set_handler, tell_worker, waits_for, worker_activity

FORGET = "parsubset-forget"


class SearchPlugin(SchedulerPlugin):
    """Answers requests under its name, until it is told to end or its client disconnects.

    A worker has stalled once it has been silent, paused or unable to start its tasks for
    `patience` polls in a row. Counting polls, not seconds, excuses a scheduler that was suspended.
    """

    def __init__(self, name: str, client: str, patience: int) -> None:
        self.name, self._client, self._patience = name, client, patience
        self._pieces: dict[tuple[int, int], bytes] = {}  # by the numbers of value and piece
        self._readers: set[str] = set()
        self._history: dict[str, tuple[float, set[Any], int]] = {}  # by worker, at the last poll

    async def start(self, scheduler: Any) -> None:
        self._scheduler = scheduler
        set_handler(scheduler, self.name, self._answer)

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            self.end()

    def _answer(self, request: str, **arguments: Any) -> Any:
        return getattr(self, request)(**arguments)

    def put(self, value: int, piece: int, content: bytes) -> None:
        self._pieces[value, piece] = content

    def get(self, value: int, piece: int, worker: str) -> bytes | None:
        self._readers.add(worker)
        return self._pieces.get((value, piece))

    def poll(self, keys: list[Any]) -> dict[str, Any]:
        """The threads of each working worker, the stalled workers, and the keys that they hold."""
        threads, stalled, history = {}, [], {}
        for address, (count, seen, paused, unstarted) in worker_activity(self._scheduler).items():
            last_seen, last_unstarted, polls = self._history.get(address, (0.0, set(), 0))
            polls = polls + 1 if seen == last_seen or paused or unstarted & last_unstarted else 0
            history[address] = seen, unstarted, polls
            if polls < self._patience:
                threads[address] = count
            else:
                stalled.append(address)
        self._history = history
        stuck = [key for key in keys if waits_for(self._scheduler, key, stalled)]
        return {"threads": threads, "stalled": stalled, "stuck": stuck}

    def end(self) -> None:
        """Leave nothing of the search on the scheduler or the workers."""
        self._pieces.clear()
        for address in self._readers:
            tell_worker(self._scheduler, address, FORGET, plugin=self.name)
        set_handler(self._scheduler, self.name, None)
        self._scheduler.remove_plugin(self.name)


cloudpickle.register_pickle_by_value(sys.modules[__name__])
cloudpickle.register_pickle_by_value(dask_internals)
