"""The models of a design: its constraints, and how its columns depend on one another."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.rank import Span, basis
from parsubset.search.constraints import NONE, Constraints
from parsubset.search.rules import RuleBook

# Columns are exchanged only if their dependence is this much tighter than the rank rule asks,
# so that the exchange changes no fit.
EXCHANGE_SHARE = 1e-3
# A longer circuit seldom has all but one of its columns in a model that is worth searching.
LONGEST_CIRCUIT = 12

Circuit = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class ModelSpace:
    """A model is a set of terms. It is named by the earliest columns that span them all."""

    constraints: Constraints
    rank: int  # the most columns that a model can have
    live: Bools  # False for a column that is determined in every model that holds its term
    independent: bool = True  # whether the live columns have full rank together
    # Free columns of which any one is determined by the rest, as a copy or a full set of dummies
    # is. Subsets that lack one of them have one span, so only the earliest is searched.
    circuits: list[Circuit] = field(default_factory=list)
    rules: RuleBook | None = None

    @classmethod
    def of(cls, constraints: Constraints, span: Span) -> "ModelSpace":
        """The models of the columns that `span` has analysed."""
        k = len(constraints.term_of)
        if len(span.basis) == k:
            return cls(constraints, k, np.ones(k, bool))
        live = _live_columns(constraints, span)
        independent = live.sum() == len(span.basis)
        circuits = [] if independent else _circuits(span, live & ~constraints.linked)
        return cls(constraints, span.rank, live, bool(independent), circuits)

    @property
    def k(self) -> int:
        return len(self.live)

    @cached_property
    def widths(self) -> Ints:
        """Each term's number of live columns."""
        return np.bincount(self.constraints.term_of, self.live).astype(np.int64)

    @property
    def forced(self) -> int:
        """The number of columns in every model."""
        return int(self.widths[list(self.constraints.forced)].sum())

    @property
    def term_counts(self) -> Ints:
        """By width, how many other terms may enter."""
        widths = self.widths.copy()
        widths[[*self.constraints.forced, *self.constraints.barred]] = 0
        return np.bincount(widths)

    @cached_property
    def overlapping(self) -> bool:
        """Whether a term's width can depend on the other terms of its model."""
        return not self.independent and self.constraints.links_columns

    def possible_sizes(self, largest: int) -> Bools:
        """For each size up to the largest, False if it surely has no model."""
        if self.overlapping or not self.constraints.linked.any():
            return np.ones(largest + 1, bool)
        return self.constraints.possible_sizes(self.widths, largest)


def _live_columns(constraints: Constraints, span: Span) -> Bools:
    """All but constant columns, and those determined by earlier ones that come with them."""
    live, suspect = span.varies.copy(), constraints.linked.copy()
    suspect[span.basis] = False
    for term in np.unique(constraints.term_of[suspect & live]).tolist():
        company = {term} | constraints.needs.get(term, NONE) | constraints.forced
        columns = np.flatnonzero(constraints.columns_of(company) & live)
        kept = columns[basis(span.r[:, [*columns, -1]], span.tolerance[columns])]
        own = columns[constraints.term_of[columns] == term]
        live[np.setdiff1d(own, kept)] = False
    return live


def _circuits(span: Span, free: Bools) -> list[Circuit]:
    circuits = _copies(span.r, span.tolerance, np.flatnonzero(free))
    if span.rank >= len(span.r) - 1:  # every column depends on a saturated set
        return circuits
    copies = {later for _, later in circuits}
    for column, sources in span.dependencies.items():
        circuit = sorted([*sources.tolist(), column])
        if 2 < len(circuit) <= LONGEST_CIRCUIT and column not in copies and free[circuit].all():
            _, values, directions = np.linalg.svd(span.r[:, circuit], full_matrices=False)
            # Each column must be determined well, by others that are far from dependent.
            left = values[-1] / (abs(directions[-1]).min() * values[-2])
            if left <= EXCHANGE_SHARE * span.tolerance[circuit].max():
                circuits.append(tuple(circuit))
    return circuits


def _copies(r: Floats, tolerance: Floats, columns: Ints) -> list[Circuit]:
    """Each column that a later one repeats up to scale and shift, with the first that does."""
    # Copies have the same projection on any direction, so sorting by one brings them together.
    projection = abs(np.sin(np.arange(1.0, len(r) + 1) ** 2) @ r)[columns]
    order = np.argsort(projection)
    apart = np.diff(projection[order]) > len(r) * EXCHANGE_SHARE * tolerance.max()
    pairs: list[Circuit] = []
    for near in [] if apart.all() else np.split(columns[order], np.flatnonzero(apart) + 1):
        near = np.sort(near)
        while len(near) > 1:
            block = r[:, near] * np.sign(r[:, near[0]] @ r[:, near])
            distance = np.linalg.norm(block - block[:, :1], axis=0)
            same = distance <= EXCHANGE_SHARE * np.maximum(tolerance[near], tolerance[near[0]])
            pairs += pairwise(near[same].tolist())
            near = near[~same]
    return pairs
