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
        for term, needed in [*((group, group) for group in groups), *requires]:
            needs[np.ix_(term, needed)] = True
        for terms in exclusive:
            for one, other in permutations(terms, 2):
                conflicts[np.ix_(one, other)] = True
        for through in np.flatnonzero(needs.sum(axis=1) > 1):  # Warshall's closure
            needs[needs[:, through]] |= needs[through]
        if conflicts.any():
            reach = needs.astype(np.float32)
            conflicts = reach @ conflicts @ reach.T > 0
        return cls(needs[list(include)].any(axis=0), needs, conflicts)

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
        left, reachable = widths > 0, 1 << fewest  # one bit a size
        while left.any():
            # At most one of a set of groups that all conflict can enter.
            rivals, before = left.copy(), reachable
            while rivals.any():
                group = rivals.argmax()
                reachable |= before << int(widths[group])
                left[group] = False
                rivals &= self.conflicts[group]
        return np.array([reachable >> size & 1 for size in range(k + 1)], bool)
