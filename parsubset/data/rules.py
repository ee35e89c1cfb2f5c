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
    labels: Sequence[tuple[int, str]] = ()  # of the groups that have a name: a column, and that

    def among(self, columns: Sequence[int]) -> "Rules":
        """The same rules where only these columns remain."""
        places = {column: place for place, column in enumerate(columns)}

        def moved(old: Columns) -> Columns:
            return tuple(places[column] for column in old if column in places)

        return Rules(
            moved(self.include),
            [group for group in map(moved, self.groups) if len(group) > 1],
            [(moved(a), moved(b)) for a, b in self.requires if moved(a) and moved(b)],
            [list(filter(None, map(moved, rivals))) for rivals in self.exclusive],
            [(places[column], label) for column, label in self.labels if column in places],
        )

    def check(self, k: int) -> None:
        """Raise ValueError unless every position is one of k columns."""
        lists = [*self.groups, *(c for pair in self.requires for c in pair)]
        lists += [columns for rivals in self.exclusive for columns in rivals]
        positions = [*self.include, *(j for j, _ in self.labels)]
        positions += [j for some in lists for j in some]
        if not all(lists) or not all(type(j) is int and 0 <= j < k for j in positions):
            raise ValueError("a rule names a column that does not exist")
