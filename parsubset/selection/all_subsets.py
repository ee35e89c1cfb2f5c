"""Every regression, one at a time.

A subset's residuals come from its parent's by one orthogonal pivot, and no pivot is ever undone
(Furnival's rule), so rounding does not build up along the stream.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.data import rank
from parsubset.data.design import Design, prepare
from parsubset.data.terms import check_search_limit
from parsubset.errors import InputError
from parsubset.options import SearchOptions
from parsubset.results.criteria import rounding_level
from parsubset.solvers.stepwise.steps import check_forced

ORDERS = ("lexicographic", "natural")
# The stream holds a block of R for each level. This is 1 GB: every size of 500 predictors.
MOST_NUMBERS = 2**27


class Subset(NamedTuple):
    """One regression."""

    predictors: tuple[str, ...]
    rss: float


def all_subsets(
    X: Any,
    y: Any = None,
    *,
    order: str = "lexicographic",
    min_size: int = 1,
    max_size: int | None = None,
    **model: Any,
) -> Iterator[Subset]:
    """Stream the regression on every non-empty subset, in constant memory.

    Singular subsets, and those that break a constraint, are left out.

    Parameters
    ----------
    X, y
        The data or a formula, as for `best_subsets`.
    order : {"lexicographic", "natural"}
        As in a dictionary (1, 12, 123, 13, 2, 23, 3), or by size (1, 2, 3, 12, 13, 23, 123).
    min_size, max_size : int
        The sizes to give.
    **model
        `data`, `include`, `exclude`, `intercept`, `weights`, `groups`, `exclusive` and
        `hierarchy`, as for `best_subsets`.

    Returns
    -------
    iterator of Subset
        Named pairs of `predictors` and `rss`.

    Examples
    --------
    >>> for subset in all_subsets([[1, 5], [2, 3], [3, 8], [4, 1]], [3, 5, 7, 10]):
    ...     print(subset.predictors, round(subset.rss, 2))
    ('x0',) 0.3
    ('x0', 'x1') 0.1
    ('x1',) 22.82
    """
    if order not in ORDERS:
        raise InputError(f"unknown order {order!r}; choose from {', '.join(ORDERS)}")
    SearchOptions(min_size=min_size, max_size=max_size)  # checks the sizes
    design = prepare(X, y, **model)
    check_search_limit(len(design.encoding.names))
    reduction = design.reduction
    largest = min(len(design.encoding.names), reduction.n - reduction.intercept)
    if min_size > largest:
        raise InputError(f"min_size is {min_size}, but no model has more than {largest} predictors")
    smallest, largest = max(min_size, 1), largest if max_size is None else min(max_size, largest)
    if largest > (limit := MOST_NUMBERS // reduction.r.size):
        raise InputError(f"with this many predictors, all_subsets needs max_size <= {limit}")
    check_forced(reduction, design.constraints)
    tree = _Tree(design)
    if order == "lexicographic":
        return tree.subsets(smallest, largest)
    return chain.from_iterable(tree.subsets(size, size) for size in range(smallest, largest + 1))


class _Node(NamedTuple):
    columns: tuple[int, ...]
    members: int  # a bit for each column
    owed: int  # columns that the constraints call for, and that are not yet in
    residuals: Floats  # one row for each later column, and y last


class _Tree:
    """The subsets of a design, where a child adds one later column to its parent."""

    def __init__(self, design: Design) -> None:
        self.names, self.reduction = design.encoding.names, design.reduction
        self.needs = [_bits(row) for row in design.constraints.needs]
        self.conflicts = [_bits(row) for row in design.constraints.conflicts]
        self.root = _Node((), 0, _bits(design.constraints.forced), self.reduction.r.T.copy())
        self.regular = self._has_full_rank(tuple(range(len(self.names))))

    def subsets(self, smallest: int, largest: int) -> Iterator[Subset]:
        """The subsets of these sizes, in lexicographic order."""
        floor, total = rounding_level(self.reduction), float(self.reduction.scales[-1] ** 2)
        stack = [self._children(self.root, smallest, largest)]
        while stack:
            if (node := next(stack[-1], None)) is None:
                stack.pop()
                continue
            if len(node.columns) >= smallest and not node.owed:
                rss = float(node.residuals[-1] @ node.residuals[-1])
                names = tuple([self.names[column] for column in node.columns])
                yield Subset(names, rss * total if rss > floor else 0.0)
            if len(node.columns) < largest:
                stack.append(self._children(node, smallest, largest))

    def _children(self, parent: _Node, smallest: int, largest: int) -> Iterator[_Node]:
        k, size = len(self.names), len(parent.columns) + 1
        first = k + 1 - len(parent.residuals)
        for column in range(first, k - max(smallest - size, 0)):
            columns, members = (*parent.columns, column), parent.members | 1 << column
            owed = (parent.owed | self.needs[column]) & ~members
            passed_over = owed & ((1 << column) - 1)
            if passed_over or size + owed.bit_count() > largest or self.conflicts[column] & members:
                continue
            if self.regular or self._has_full_rank(columns):
                pivot = parent.residuals[column - first]
                rest = parent.residuals[-1 if size == largest else column - first + 1 :]
                multiples = rest @ pivot / (pivot @ pivot)
                yield _Node(columns, members, owed, rest - multiples[:, None] * pivot)

    def _has_full_rank(self, columns: tuple[int, ...]) -> bool:
        return rank.has_full_rank(self.reduction.r, self.reduction.tolerance, np.array(columns))


def _bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
