"""A batch as a Dask graph: one task for each sweep, then a tree of merges."""

import uuid

from dask.task_spec import Task, TaskRef

from parsubset.parallel.planner import Batch
from parsubset.tree.sweep import merge, sweep

FAN_IN = 8


def batch_graph(batch: Batch) -> tuple[dict[str, Task], str]:
    """The graph, and the key of its merged outcome."""
    token, graph = uuid.uuid4().hex, dict[str, Task]()

    def add(name: str, function: object, *arguments: object) -> TaskRef:
        key = f"{name}-{token}-{len(graph)}"
        graph[key] = Task(key, function, *arguments)  # type: ignore[arg-type]
        return TaskRef(key)

    layer = [add("sweep", sweep, batch.problem, batch.heaps, h, batch.budget) for h in batch.hands]
    while len(layer) > 1:
        layer = [add("merge", merge, *layer[i : i + FAN_IN]) for i in range(0, len(layer), FAN_IN)]
    return graph, next(reversed(graph))
