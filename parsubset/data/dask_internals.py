"""What reading Dask data needs to know, and Dask does not document."""

import os
import re
import sys
import uuid
from contextlib import suppress
from typing import Any

import dask.threaded
from dask.base import get_scheduler
from dask.utils import get_default_shuffle_method

SHUFFLE_TASK = re.compile(r"((disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin)-")
UUID_LENGTH, UUID_CLOCK_VALUES = 36, 2**14


def shuffle_names(data: Any) -> set[str]:
    """The shuffles and joins in a graph. Only the names of Dask's own tasks show them."""
    if not dask.is_dask_collection(data):
        return set()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in data.__dask_graph__()}
    return set(filter(SHUFFLE_TASK.match, names))


def shuffle_method(on_cluster: bool) -> str:
    """Dask would plan a shuffle for its default client, or else for this machine's disk."""
    return get_default_shuffle_method().replace("disk" if on_cluster else "p2p", "tasks")


def active_scheduler() -> Any:
    """The one that the user chose, unless a fork may have left it without its threads."""
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # there is no default client
            # A client's id holds the low bits of the process that made it.
            maker = uuid.UUID(distributed.default_client().id[-UUID_LENGTH:]).clock_seq
            if maker != os.getpid() % UUID_CLOCK_VALUES:
                return None
    scheduler = get_scheduler()
    return None if scheduler is dask.threaded.get else scheduler
