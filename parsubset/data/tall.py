"""Dask arrays and data frames as blocks of rows: one task a block, merged as a tree."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate, pairwise
from math import isnan
from typing import Any

import dask
import numpy as np

from parsubset.data.blocks import Block, Outcome, Source, T, check_length
from parsubset.errors import InputError

FAN_IN = 8  # outcomes that one task merges


@dataclass(frozen=True)
class Partitions(Source):
    """Rows that Dask computes, on its active scheduler."""

    parts: Sequence[tuple[Any, Any, Any]]  # X, y and weights of each block

    def fold(self, function: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        apply = dask.delayed(partial(Outcome.of, partial(_named, self.head, function)))
        join = dask.delayed(partial(_join, merge))
        level = [apply(*part, dask_key_name=_key("reduce")) for part in self.parts]
        while len(level) > 1:
            groups = (level[j : j + FAN_IN] for j in range(0, len(level), FAN_IN))
            level = [join(*group, dask_key_name=_key("reduce-merge")) for group in groups]
        return level[0].compute().result()


def partition(x: Any, y: Any, weights: Any) -> Partitions:
    """Cut y and the weights, in Dask or in memory, as X is cut."""
    pieces = _pieces("X", x)
    others = [_matching(x, pieces, "y", y), _matching(x, pieces, "weights", weights)]
    return Partitions(Block(*map(_empty, (x, y, weights))), list(zip(pieces, *others, strict=True)))


def _named(head: Block, function: Callable[[Block], T], block: Block) -> T:
    """A series loses its name when it is cut again as an array."""
    for table, shown in (block.y, head.y), (block.weights, head.weights):
        if not table.labelled:
            table.rename(shown.names)
    return function(block)


def _key(stage: str) -> str:
    return f"{stage}-{uuid.uuid4().hex}"


def _join(merge: Callable[[Any, Any], Any], *outcomes: Outcome) -> Outcome:
    return reduce(lambda one, later: one.join(later, merge), outcomes)


def _is_array(data: Any) -> bool:
    return hasattr(type(data), "rechunk")


def _pieces(role: str, data: Any) -> list[Any]:
    if not _is_array(data):
        return data.to_delayed()
    if data.ndim not in (1, 2):
        raise InputError(
            f"{role} must be an array or a data frame, but it has {data.ndim} dimensions"
        )
    return list((data.rechunk({1: -1}) if data.ndim == 2 else data).to_delayed().ravel())


def _lengths(data: Any) -> list[int] | None:
    """The rows of each block, where they are known without computing."""
    return list(data.chunks[0]) if _is_array(data) and not isnan(data.shape[0]) else None


def _matching(x: Any, pieces: list[Any], role: str, other: Any) -> list[Any]:
    if other is None:
        return [None] * len(pieces)
    lazy, lengths = dask.is_dask_collection(other), _lengths(x)
    if lazy and _lengths(other) is None:
        if lengths is None and len(own := _pieces(role, other)) == len(pieces):
            return own  # each block then checks its lengths and index
        if not _is_array(x) and not _is_array(other):
            raise InputError(
                f"X and {role} are partitioned differently; make {role} a column of X, and name it"
            )
        other = (
            other.copy().compute_chunk_sizes() if _is_array(other) else other.to_dask_array(True)
        )
    lengths = lengths or list(dask.compute(*map(dask.delayed(len), pieces)))
    check_length(role, len(other), sum(lengths))
    if lazy:
        return _pieces(role, other.rechunk({0: tuple(lengths)}))
    rows = other.iloc if hasattr(other, "iloc") else np.asanyarray(other)
    return [rows[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]


def _empty(data: Any) -> Any:
    """No rows, with the columns and types of the data."""
    if data is None:
        return None
    if hasattr(type(data), "iloc"):
        frame = data._meta if dask.is_dask_collection(data) else data.iloc[:0]
        return frame.reset_index(drop=True)
    return np.empty((0, *np.shape(data)[1:]), getattr(data, "dtype", float))
