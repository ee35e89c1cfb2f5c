"""The user's constraints, by the positions of columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Columns = tuple[int, ...]
EVERY = -1  # in place of a column: each numeric one
MARGINAL = 0  # in place of a sign: that which the column has alone
FIT_RULES = ("signs", "bounds", "max_vif", "max_correlation", "max_pvalue")


class Rules(NamedTuple):
    """Each term of several columns is a group."""

    include: Columns = ()
    groups: Sequence[Columns] = ()
    requires: Sequence[tuple[Columns, Columns]] = ()  # a term, and one that it needs
    exclusive: Sequence[Sequence[Columns]] = ()
    labels: Sequence[tuple[int, str]] = ()  # of the groups that have a name: a column, and that
    signs: Sequence[tuple[int, int]] = ()
    bounds: Sequence[tuple[int, float | None, float | None]] = ()
    max_vif: float | None = None
    max_correlation: float | None = None
    max_pvalue: float | None = None

    @property
    def on_fit(self) -> dict[str, Any]:
        """Those that a model's own fit must keep."""
        return {
            name: rule
            for name in FIT_RULES
            if (rule := getattr(self, name)) is not None and rule not in ((), [])
        }

    def only(self, *kept: str) -> "Rules":
        """With just these of the rules on a fit."""
        return self._replace(**{n: self._field_defaults[n] for n in FIT_RULES if n not in kept})

    def among(self, columns: Sequence[int]) -> "Rules":
        """The same rules where only these columns remain, but for those on a fit."""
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
        positions += list({*dict(self.signs), *(j for j, _, _ in self.bounds)} - {EVERY})
        positions += [j for some in lists for j in some]
        if not all(lists) or not all(type(j) is int and 0 <= j < k for j in positions):
            raise ValueError("a rule names a column that does not exist")
