"""Columns less their fit by factors of any number of levels, which are never expanded."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from parsubset.arrays import Floats, Ints
from parsubset.data import rank, reduce
from parsubset.errors import InputError

FEW_LEVELS = 1_000  # beside those of the largest factor; their equations are then solved directly
STEPS = 300  # of conjugate gradients. Loosely linked levels need more, and factorise cheaply.
SETTLED = 1e-26  # of a column's squared length
ABSORBED = 1e-9  # a column with a smaller share of its length left has nothing but rounding
COLUMNS_AT_ONCE = 16


class Projection(NamedTuple):
    residuals: Floats
    effects: list[Floats]  # by factor: [level, column]
    rank: int  # of the factors' dummies


class Grouping(NamedTuple):
    """[X y] about its means, split into the factors' effects and what is left within."""

    within: reduce.Triangle
    effects: list[Floats]
    totals: Floats  # of the weights, in the first factor's levels
    rank: int
    lengths: Floats  # of the columns before the split
    centred: bool

    @classmethod
    def of(cls, table: Floats, codes: Ints, weights: Floats, centred: bool) -> "Grouping":
        means = np.average(table, axis=0, weights=weights) * centred
        table = table - means
        lengths = np.sqrt(weights @ table**2)
        left, effects, count = project(codes, weights, table)
        left[:, np.sqrt(weights @ left**2) <= ABSORBED * lengths] = 0
        within = reduce.triangulate(left[:, :-1], left[:, -1], weights, False)._replace(
            origin=means
        )
        totals = np.bincount(codes[:, 0], weights).astype(float)
        return cls(within, effects, totals, count, lengths, centred)

    def only(self, columns: Ints) -> "Grouping":
        kept, within = np.append(columns, -1), self.within
        r = reduce.upper(within.r[:, kept])
        within = within._replace(r=r, origin=within.origin[kept], offset=within.offset[kept])
        effects = [part[:, kept] for part in self.effects]
        return self._replace(within=within, effects=effects, lengths=self.lengths[kept])

    def absorbed(self) -> reduce.Reduction:
        """Beside the factors as fixed effects."""
        reduction = reduce.standardise(self.within, True)
        tolerance = np.maximum(
            reduction.tolerance, rank.GREATEST_TOLERANCE * (len(self.effects) > 1)
        )
        lengths = np.where(reduction.r.any(axis=0), self.lengths, 1)
        return replace(reduction, tolerance=tolerance, absorbed=self.rank - 1, lengths=lengths)

    def shrinkage(self, ratio: float) -> Floats:
        """The share of each group's mean that a random intercept takes, by the variances' ratio."""
        return self.totals / (self.totals + ratio)

    def shrunken(self, ratio: float) -> reduce.Reduction:
        """Beside a random intercept."""
        has_rows = self.totals > 0  # a fold may lack a group
        weights, means = 1 / (1 / self.totals[has_rows] + 1 / ratio), self.effects[0][has_rows]
        between = reduce.triangulate(means[:, :-1], means[:, -1], weights, self.centred)
        r = reduce.upper(np.vstack([self.within.r, between.r]))
        whole = self.within._replace(r=r, offset=between.origin + between.offset)
        return reduce.standardise(whole._replace(weight=between.weight), self.centred)


def project(codes: Ints, weights: Floats, table: Floats) -> Projection:
    """`codes` is [row, factor]. The largest is taken out exactly, and the rest solved for."""
    dummies = [sparse.csr_array((np.ones(len(c)), c, np.arange(len(c) + 1))) for c in codes.T]
    order = sorted(range(len(dummies)), key=lambda factor: -dummies[factor].shape[1])
    first, *others = (dummies[factor] for factor in order)
    totals = weights @ first
    means = sparse.csr_array(
        first.multiply(weights[:, None]).T / np.where(totals, totals, 1)[:, None]
    )
    count, left, effects = int((totals > 0).sum()), table, [means @ table]
    if others:
        rest = sparse.hstack(others, format="csr")
        solved, found = _solve(means, first, rest, weights, table)
        count += _rank_beside(codes[:, order]) if found is None else found
        left = table - rest @ solved
        effects = [
            means @ left,
            *np.split(solved, np.cumsum([one.shape[1] for one in others])[:-1]),
        ]
    left = left - first @ effects[0]
    left -= first @ (means @ left)  # the first pass's rounding
    return Projection(left, [effects[place] for place in np.argsort(order)], count)


def _solve(
    means: Any, first: Any, rest: Any, weights: Floats, table: Floats
) -> tuple[Floats, int | None]:
    """The other factors' effects, and their rank if that is found on the way."""
    weighted = sparse.csr_array(rest.multiply(weights[:, None]).T)
    own, shared, rest_means = weighted @ rest, weighted @ first, means @ rest
    scales = np.where(own.diagonal(), own.diagonal(), 1)[:, None]
    targets = weighted @ (table - first @ (means @ table))
    if rest.shape[1] <= FEW_LEVELS:
        roots = np.sqrt(scales)
        system = (own - shared @ rest_means).toarray() / roots / roots.T
        inverse, count = linalg.pinvh(system, atol=1e-12, return_rank=True)
        solved = inverse @ (targets / roots) / roots
        targets -= own @ solved - shared @ (rest_means @ solved)
        return solved + inverse @ (targets / roots) / roots, int(count)

    def times(values: Floats) -> Floats:
        return own @ values - shared @ (rest_means @ values)

    solved, enough = np.zeros(targets.shape), SETTLED * (weights @ table**2)
    helper: Callable[[Floats], Floats] | None = None
    for start in range(0, table.shape[1], COLUMNS_AT_ONCE):
        part = slice(start, start + COLUMNS_AT_ONCE)
        problem = times, targets[:, part], solved[:, part], scales, enough[part]
        if helper is None and _conjugate_gradients(*problem, lambda values: values / scales):
            continue
        ridge = sparse.diags_array(1e-12 * scales[:, 0])
        helper = (
            helper
            or splu(sparse.csc_array(own - shared @ rest_means + ridge), "MMD_AT_PLUS_A", 0).solve
        )
        if not _conjugate_gradients(*problem, helper):
            raise InputError(
                "the effects of the absorbed factors cannot be told apart; absorb fewer"
            )
    return solved, None


def _conjugate_gradients(
    times: Callable[[Floats], Floats],
    targets: Floats,
    solved: Floats,
    scales: Floats,
    enough: Floats,
    helper: Callable[[Floats], Floats],
) -> bool:
    """Improve `solved` in place, for all its columns at once. Returns whether they have settled."""
    left, direction, before = targets - times(solved), np.zeros(solved.shape), np.ones(len(enough))
    for _ in range(STEPS):
        if not (is_open := np.einsum("ij,ij->j", left, left / scales) > enough).any():
            return True
        steepest = helper(left)
        size = np.where(is_open, np.einsum("ij,ij->j", left, steepest), 1)
        direction, before = steepest + size / before * direction * is_open, size
        moved = times(direction)
        length = is_open * size / np.where(is_open, np.einsum("ij,ij->j", direction, moved), 1)
        solved += length * direction
        left -= length * moved
    return False


def _rank_beside(codes: Ints) -> int:
    """Of the later factors. Each loses a level for every set that it links with an earlier one,
    which is exact for two, and may count too many beyond."""
    total = 0
    codes = np.column_stack([np.unique(one, return_inverse=True)[1] for one in codes.T])
    for place, later in enumerate(codes.T[1:], 1):
        count, linked = later.max() + 1, []
        for earlier in codes.T[:place]:
            shape = (count + earlier.max() + 1,) * 2
            links = sparse.coo_array((np.ones(len(later)), (later, count + earlier)), shape)
            linked.append(csgraph.connected_components(links, directed=False)[0])
        total += int(count - max(linked))
    return total
