"""The user's constraints, by the positions of columns."""

from collections.abc import Sequence
from typing import NamedTuple

Columns = tuple[int, ...]


class Rules(NamedTuple):
    """Each term of several columns is a group."""

    include: Columns = ()
    groups: Sequence[Columns] = ()
    requires: Sequence[tuple[Columns, Columns]] = ()  # a term, and one that it needs
    exclusive: Sequence[Sequence[Columns]] = ()
    labels: Sequence[
        tuple[int, str]
    ] = ()  # a column of each group that the user named, and the name

    def check(self, k: int) -> None:
        """Raise ValueError unless every position is one of k columns."""
        lists = [*self.groups, *(c for pair in self.requires for c in pair)]
        lists += [columns for rivals in self.exclusive for columns in rivals]
        positions = [
            *self.include,
            *(j for j, _ in self.labels),
            *(j for some in lists for j in some),
        ]
        if not all(lists) or not all(type(j) is int and 0 <= j < k for j in positions):
            raise ValueError("a rule names a column that does not exist")
