"""Cut y and the weights into the blocks of a Dask X, so that each row keeps its own.

A shuffle orders rows differently each time that it runs. Dask's optimiser would give X and y a
shuffle each, of only their own columns, so their graphs are taken as they were written: a shuffle
that they share then runs once.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import isnan
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd

from parsubset.dask_internals import shuffle_names
from parsubset.data.blocks import Block, check_length
from parsubset.data.scheduling import compute
from parsubset.errors import InputError


class Paired(NamedTuple):
    parts: Sequence[tuple[Any, Any, Any]]  # X, y and weights of each block
    by_label: str | None  # "y" or "weights", if only the index ties its rows to X's


def pair(x: Any, y: Any, weights: Any, client: Any) -> Paired:
    """y and the weights may each be in Dask, in memory or None."""
    by_label = check_order(x, y, weights)
    pieces = _pieces("X", x, optimise=y is None and weights is None)
    ys = _cut_as(x, pieces, "y", y, client)
    ws = _cut_as(x, pieces, "weights", weights, client)
    return Paired(list(zip(pieces, ys, ws, strict=True)), by_label)


def check_order(x: Any, y: Any, weights: Any) -> str | None:
    """Refuse rows that were not shuffled together, unless a sorted index can pair them.

    Returns the role that depends on the index, for `check_labels`.
    """
    by_label = None
    for role, other in ("y", y), ("weights", weights):
        if other is not None and shuffle_names(x) != shuffle_names(other):
            if not (_has_known_index(x) and _has_known_index(other)):
                raise _unpaired(role)
            by_label = role
    return by_label


def check_labels(block: Block, by_label: str | None) -> None:
    """Sorting leaves the rows of one label in any order."""
    if by_label and block.x.index is not None and not block.x.index.is_unique:
        raise _unpaired(by_label)


def is_frame(data: Any) -> bool:
    """Whether this is a data frame or a series, of pandas or of Dask."""
    return hasattr(type(data), "reset_index")


def _has_known_index(data: Any) -> bool:
    return is_frame(data) and getattr(data, "known_divisions", True)


def _unpaired(role: str) -> InputError:
    return InputError(
        f"it cannot be known which rows of X and {role} go together: after a merge, shuffle or "
        "sort, Dask may order rows differently each time, and these do not share that step (arrays "
        f"that are made one by one never do); pass one Dask frame as X, with {role} as a column's "
        "name, or persist() the frame before you take columns or arrays from it"
    )


def _pieces(role: str, data: Any, optimise: bool = False) -> list[Any]:
    if is_frame(data):
        return data.to_delayed(optimize_graph=optimise)
    if (ndim := getattr(data, "ndim", 0)) not in (1, 2):
        raise InputError(f"{role} must be an array or a data frame, but it has {ndim} dimensions")
    whole_rows = data.rechunk({1: -1}) if ndim == 2 else data
    return list(whole_rows.to_delayed(optimize_graph=optimise).ravel())


def _known_lengths(data: Any) -> list[int] | None:
    return None if is_frame(data) or isnan(data.shape[0]) else list(data.chunks[0])


def _lengths(data: Any, pieces: list[Any], client: Any) -> list[int]:
    return _known_lengths(data) or list(compute(client, *map(dask.delayed(len), pieces)))


def _cut_as(x: Any, pieces: list[Any], role: str, other: Any, client: Any) -> list[Any]:
    if other is None:
        return [None] * len(pieces)
    if not dask.is_dask_collection(other):
        lengths = _lengths(x, pieces, client)
        check_length(role, len(other), sum(lengths))
        rows = other.iloc if is_frame(other) else np.asanyarray(other)
        return [rows[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]
    own = _pieces(role, other)
    if len(own) == len(pieces) and _known_lengths(x) == _known_lengths(other):
        return own  # each block then checks its lengths and index
    wanted, given = _lengths(x, pieces, client), _lengths(other, own, client)
    check_length(role, sum(given), sum(wanted))
    starts = np.cumsum([0, *given[:-1]])
    cut = []
    for start, stop in pairwise(accumulate(wanted, initial=0)):
        first = int(starts.searchsorted(start, "right")) - 1
        end = max(int(starts.searchsorted(stop)), first + 1)
        offset = int(starts[first])
        cut.append(dask.delayed(_rows)(start - offset, stop - offset, *own[first:end]))
    return cut


def _rows(start: int, stop: int, *pieces: Any) -> Any:
    """These rows of consecutive pieces."""
    if is_frame(pieces[0]):
        return pd.concat(pieces).iloc[start:stop]
    masked = any(map(np.ma.isMaskedArray, pieces))
    return (np.ma.concatenate if masked else np.concatenate)(pieces)[start:stop]
