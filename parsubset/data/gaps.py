"""Which columns' gaps cost which rows."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from parsubset.arrays import Bools

MOST_CELLS = 100_000  # of the patterns that are kept, the commonest first


@dataclass(frozen=True)
class Gaps:
    """Counts of the rows that were dropped."""

    by_column: Counter[str] = field(default_factory=Counter)
    by_pattern: Counter[tuple[str, ...]] = field(default_factory=Counter)  # all that a row lacks

    @classmethod
    def of(cls, missing: Mapping[str, Bools], dropped: Bools) -> "Gaps":
        if not dropped.any():
            return cls()
        names = np.array(list(missing), object)
        cells = np.column_stack([rows[dropped] for rows in missing.values()])
        packed = np.packbits(cells, axis=1)
        _, first, counts = np.unique(
            packed.view(f"V{packed.shape[1]}"), return_index=True, return_counts=True
        )
        order = np.argsort(-counts, kind="stable")
        order = order[cells[first[order]].sum(axis=1).cumsum() <= MOST_CELLS]
        return cls(
            +Counter(dict(zip(names, cells.sum(axis=0).tolist(), strict=True))),
            Counter({tuple(names[cells[first[j]]]): int(counts[j]) for j in order}),
        )

    def __add__(self, other: "Gaps") -> "Gaps":
        return Gaps(self.by_column + other.by_column, self.by_pattern + other.by_pattern)

    def worst_first(self) -> dict[str, int]:
        return dict(sorted(self.by_column.items(), key=lambda pair: (-pair[1], pair[0])))

    def complete_in(self, columns: Collection[str]) -> int:
        """How many of the rows have all these."""
        needed = set(columns)
        return sum(rows for lacking, rows in self.by_pattern.items() if needed.isdisjoint(lacking))
