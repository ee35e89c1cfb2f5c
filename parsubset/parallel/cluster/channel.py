"""The client's end of a `SearchPlugin`: it installs one, uploads to it, polls it and ends it."""

import asyncio
import uuid
from concurrent import futures
from contextlib import suppress
from typing import Any

from distributed import Client

from parsubset.dask_internals import ask_scheduler, run_on_loop, trim_client_log
from parsubset.errors import ClusterError
from parsubset.parallel.cluster.plugin import SearchPlugin
from parsubset.parallel.cluster.transfer import PIECE_BYTES, Uploaded
from parsubset.parallel.graph import Key
from parsubset.parallel.shared import Value
from parsubset.parallel.stop import POLL_SECONDS


class Channel:
    def __init__(self, client: Client, patience: int) -> None:
        self._client, self._name = client, f"parsubset-{uuid.uuid4().hex}"
        self._closed = False
        self._installed = run_on_loop(client, self._install(patience))
        self._uploads: list[futures.Future] = []

    def upload(self, value: Value, pickled: bytes) -> Uploaded[Value]:
        """Start to send a value, without waiting."""
        number = len(self._uploads)
        self._uploads.append(run_on_loop(self._client, self._upload(number, pickled)))
        return Uploaded(self._name, number, value)

    def await_uploads(self, seconds: float) -> bool:
        """Whether the scheduler has every value, after a wait of at most so long."""
        done, pending = futures.wait(self._uploads, seconds)
        for error in filter(None, (upload.exception() for upload in done)):
            raise ClusterError(f"cannot send the data to the scheduler: {error}") from error
        return not pending

    async def poll(self, keys: list[Key]) -> Any:
        return await self._request("poll", keys=keys)

    def close(self) -> None:
        """Remove the plugin. If the client is gone, the plugin has removed itself."""
        self._closed = True
        if self._client.status == "running":
            futures.wait([run_on_loop(self._client, self._end())], POLL_SECONDS)

    async def _install(self, patience: int) -> None:
        plugin = SearchPlugin(self._name, self._client.id, patience)
        try:
            await self._client.register_plugin(plugin)
        except Exception as error:
            raise ClusterError(f"the scheduler did not take parsubset's plugin: {error}") from error

    async def _request(self, request: str, **arguments: Any) -> Any:
        await asyncio.wrap_future(self._installed)
        return await ask_scheduler(self._client, self._name, request=request, **arguments)

    async def _upload(self, number: int, pickled: bytes) -> None:
        for piece, start in enumerate(range(0, len(pickled), PIECE_BYTES)):
            if not self._closed:
                content = pickled[start : start + PIECE_BYTES]
                await self._request("put", value=number, piece=piece, content=content)

    async def _end(self) -> None:
        await asyncio.gather(*map(asyncio.wrap_future, self._uploads), return_exceptions=True)
        trim_client_log(self._client)
        with suppress(ClusterError, OSError):
            await self._request("end")
