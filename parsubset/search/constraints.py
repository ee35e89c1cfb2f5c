"""Which subsets of the columns may be models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from parsubset.arrays import Bools, Ints

Columns = Sequence[int]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Forced columns, and two relations between columns, closed under their consequences."""

    forced: Bools  # in every model
    needs: Bools  # [a, b]: a enters only with b; true on the diagonal
    conflicts: Bools  # [a, b]: never together; true on the diagonal where a can never enter

    @classmethod
    def build(
        cls,
        k: int,
        include: Columns = (),
        groups: Iterable[Columns] = (),
        requires: Iterable[tuple[Columns, Columns]] = (),
        exclusive: Iterable[Sequence[Columns]] = (),
    ) -> "Constraints":
        """Constraints on k columns, by position.

        `requires` holds pairs of a term and a term that it needs. Each entry of `exclusive`
        lists terms, of which at most one may have a column in a model.
        """
        needs, conflicts = np.eye(k, dtype=bool), np.zeros((k, k), bool)
        _relate(needs, [*((group, group) for group in groups), *requires])
        _relate(conflicts, [pair for terms in exclusive for pair in permutations(terms, 2)])
        if np.count_nonzero(needs) > k or conflicts.any():
            linked = (needs.sum(axis=0) > 1) | (needs.sum(axis=1) > 1) | conflicts.any(axis=0)
            block = np.ix_(linked, linked)
            reach, size = needs[block].astype(np.float32), 0
            while size < (size := int(reach.sum())):  # squaring doubles the chains followed
                reach = np.sign(reach @ reach)
            needs[block], conflicts[block] = reach > 0, reach @ conflicts[block] @ reach.T > 0
        forced = np.asarray(needs[list(include)].any(axis=0))
        return cls(forced, needs, conflicts)

    def allows(self, members: Bools) -> bool:
        """Whether the subset with these members meets every constraint."""
        missing = (self.forced | self.needs[members].any(axis=0)) & ~members
        return not (missing.any() or (self.conflicts[members] & members).any())

    @cached_property
    def links_columns(self) -> bool:
        """Whether deciding one column can decide another."""
        return bool(self.conflicts.any() or np.count_nonzero(self.needs) > len(self.needs))

    @cached_property
    def groups(self) -> Ints:
        """For each column, the first of those that enter and leave with it."""
        return (self.needs & self.needs.T).argmax(axis=1)

    def possible_sizes(self) -> Bools:
        """For each size, False if groups, conflicts or forced columns leave it without a subset."""
        k, fewest = len(self.forced), int(self.forced.sum())
        if not self.links_columns:
            return np.arange(k + 1) >= fewest
        barred = self.conflicts.diagonal() | self.conflicts[self.forced].any(axis=0)
        widths = np.bincount(self.groups[~self.forced & ~barred], minlength=k)
        reachable = 1 << fewest  # one bit a size
        left = (widths > 0) & self.conflicts.any(axis=0)
        for width in widths[(widths > 0) & ~left].tolist():
            reachable |= reachable << width
        while left.any():
            # At most one of a set of groups that all conflict can enter.
            rivals, before = left.copy(), reachable
            while rivals.any():
                group = rivals.argmax()
                reachable |= before << int(widths[group])
                left[group] = False
                rivals &= self.conflicts[group]
        return np.array([reachable >> size & 1 for size in range(k + 1)], bool)


def _relate(relation: Bools, pairs: list[tuple[Columns, Columns]]) -> None:
    """Relate each column of a pair's first term to each of its second."""
    cells = [a * len(relation) + b for one, other in pairs for a in one for b in other]
    relation.flat[cells] = True
