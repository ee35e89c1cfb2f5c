"""Dask arrays and data frames as blocks of rows: one task a block, merged as a tree."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import dask
import numpy as np

from parsubset.data import pairing
from parsubset.data.blocks import Block, BlockResult, Source, T
from parsubset.data.scheduling import compute, planning
from parsubset.data.table import Table

FAN_IN = 8  # results that one task merges


@dataclass(frozen=True)
class DaskSource(Source):
    """Rows that Dask computes, on the client or else on its active scheduler."""

    paired: pairing.Paired
    client: Any

    def fold(self, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        checked = partial(_on_block, self.paired.by_label, function)
        apply = dask.delayed(partial(BlockResult.of, checked))
        join = dask.delayed(partial(_join, merge))
        level = [apply(*part, dask_key_name=_key("reduce")) for part in self.paired.parts]
        while len(level) > 1:
            groups = (level[j : j + FAN_IN] for j in range(0, len(level), FAN_IN))
            level = [join(*group, dask_key_name=_key("reduce-merge")) for group in groups]
        return compute(self.client, level[0])[0].result()

    def in_memory(self) -> Source:
        blocks, head = self.fold(_as_list, list.__add__), self.head
        x = Table.stack([block.x for block in blocks], head.x)
        y = weights = None
        if head.y is not head.x:
            y = Table.stack([block.y for block in blocks], head.y)
        if head.weights is not head.x:
            weights = Table.stack([block.weights for block in blocks], head.weights)
        return Source(Block(x, y, weights))


def dask_source(x: Any, y: Any, weights: Any, client: Any) -> Source:
    """The rows, where at least one of the three is in Dask. They stay there only if X is."""
    with planning(client, x, y, weights):
        if dask.is_dask_collection(x):
            head = Block(*map(_without_rows, (x, y, weights)))
            return DaskSource(head, pairing.pair(x, y, weights, client), client)
        by_label = pairing.check_order(x, y, weights)
        block = Block(x, *(compute(client, other)[0] for other in (y, weights)))
    pairing.check_labels(block, by_label)
    return Source(block)


def _on_block(by_label: str | None, function: Callable[[Block], T], block: Block) -> T:
    pairing.check_labels(block, by_label)
    return function(block)


def _as_list(block: Block) -> list[Block]:
    return [block]


def _key(stage: str) -> str:
    return f"{stage}-{uuid.uuid4().hex}"


def _join(merge: Callable[[Any, Any], Any], *results: BlockResult) -> BlockResult:
    return reduce(lambda one, later: one.join(later, merge), results)


def _without_rows(data: Any) -> Any:
    """The columns and types of the data."""
    if data is None:
        return None
    if not pairing.is_frame(data):
        return np.empty((0, *np.shape(data)[1:]), getattr(data, "dtype", float))
    if dask.is_dask_collection(data):
        from dask.dataframe.utils import make_meta

        data = make_meta(data)
    return data.iloc[:0].reset_index(drop=True)
