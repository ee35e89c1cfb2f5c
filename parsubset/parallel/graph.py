"""Work as a Dask graph: a task for each sweep and a tree of merges, or a task for each item."""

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


class Packing:
    """How functions and their arguments travel. Between threads, as they are."""

    def function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def value(self, value: Any) -> Any:
        return value


def map_graph(
    name: str, function: Callable[[Any], Any], items: Iterable[Any], packing: Packing
) -> Graph:
    token, packed = uuid.uuid4().hex, packing.function(function)
    keyed = {(name, token, number): item for number, item in enumerate(items)}
    return {k: Task(k, packed, DataNode(None, packing.value(item))) for k, item in keyed.items()}


def batch_graph(batch: Batch, packing: Packing) -> tuple[Graph, Key]:
    """The graph, and the key of its merged outcome."""
    graph = map_graph(SWEEP, partial(work, batch.settings), batch.chunks, packing)
    layer, packed = list(graph), packing.function(merge)
    while len(layer) > 1:
        groups = [layer[first : first + FAN_IN] for first in range(0, len(layer), FAN_IN)]
        layer = [(MERGE, layer[0][1], len(graph) + number) for number in range(len(groups))]
        for key, group in zip(layer, groups, strict=True):
            graph[key] = Task(key, packed, *map(TaskRef, group))
    return graph, layer[0]
