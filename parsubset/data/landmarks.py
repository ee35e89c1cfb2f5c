"""A few values of each raw column, along which its effect can be drawn."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats
from parsubset.data.table import Table

MOST_VALUES, MOST_ROWS = 41, 10_000
TAIL = 0.01  # the share of the rows beyond each end


class Landmarks(NamedTuple):
    """Each was observed, so that every transform can take it."""

    values: list[Any]
    quartiles: list[Any]  # of labels, the first

    @classmethod
    def of(cls, cells: Floats) -> "Landmarks":
        cells = cells[:: len(cells) // MOST_ROWS + 1]
        if not len(values := np.unique(cells := cells[~np.isnan(cells)])):
            return cls([np.nan], [np.nan] * 3)
        low, *quartiles, high = np.quantile(
            cells, [TAIL, 0.25, 0.5, 0.75, 1 - TAIL], method="lower"
        )
        if len(values) > MOST_VALUES:
            values = np.unique(values[np.searchsorted(values, np.linspace(low, high, MOST_VALUES))])
        return cls(values.tolist(), list(map(float, quartiles)))


def landmarks_of(table: Table, names: Iterable[str]) -> dict[str, Landmarks]:
    found = {}
    for name in names:
        if name in table.non_numeric:
            labels = sorted(map(str, table.factorized(name)[1]))[:MOST_VALUES]
            found[name] = Landmarks(labels, labels[:1] * 3)
        else:
            found[name] = Landmarks.of(table.cells(name).to_numpy(float, na_value=np.nan))
    return found
