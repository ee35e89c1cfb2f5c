"""A batch as a Dask graph: a task for each chunk, and a tree of merges."""

import uuid
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef

from parsubset.parallel.planner import Batch
from parsubset.parallel.tasks import merge, work

FAN_IN = 8
SWEEP, MERGE = "sweep", "merge"

# A scheduler keeps statistics for each first part of a key, so the unique part comes second.
Key = tuple[str, str, int]
Graph = dict[Key, Task]


def _unchanged(value: Any) -> Any:
    return value


def map_graph(name: str, function: Callable[[Any], Any], items: Iterable[Any]) -> Graph:
    """A task for each item."""
    token = uuid.uuid4().hex
    keyed = {(name, token, number): item for number, item in enumerate(items)}
    return {key: Task(key, function, DataNode(None, item)) for key, item in keyed.items()}


def batch_graph(
    batch: Batch,
    wrap_function: Callable[[Any], Any] = _unchanged,
    wrap_chunk: Callable[[Any], Any] = _unchanged,
    task: Callable[..., Any] = work,
) -> tuple[Graph, Key]:
    """The graph, and the key of its merged outcome. The wrappers prepare it for a cluster."""
    sweep = wrap_function(partial(task, batch.settings))
    graph = map_graph(SWEEP, sweep, map(wrap_chunk, batch.chunks))
    layer, wrapped_merge = list(graph), wrap_function(merge)
    while len(layer) > 1:
        groups = [layer[first : first + FAN_IN] for first in range(0, len(layer), FAN_IN)]
        layer = [(MERGE, layer[0][1], len(graph) + number) for number in range(len(groups))]
        for key, group in zip(layer, groups, strict=True):
            graph[key] = Task(key, wrapped_merge, *map(TaskRef, group))
    return graph, layer[0]
