"""Sums for least squares. The kernel takes the subtrees whose free columns are well conditioned."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats, Ints
from parsubset.compiled.memory import Record, stride_for
from parsubset.compiled.simd import LANES
from parsubset.data.rank import basis
from parsubset.data.reduce import Reduction
from parsubset.fitting.rows import EPSILON
from parsubset.fitting.squares import penalised
from parsubset.search import incumbents as heaps
from parsubset.search.goal import Goal
from parsubset.search.solver import Budget, Outcome
from parsubset.search.subtrees import FREE, IN, Subtrees
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.averaging import kernel, tally
from parsubset.solvers.averaging.leaf import NODE_WORK
from parsubset.solvers.averaging.solver import FIT_ROUNDING, ROOT_NODES, Summing
from parsubset.solvers.averaging.state import (
    BLOCK,
    FEW_COLUMNS,
    LANE_BITS,
    LEAF,
    TRIANGLE,
    SumNode,
    SumSearch,
)
from parsubset.solvers.averaging.triangles import VARIANCE
from parsubset.solvers.perspective.state import Side

LEAST_REMAINDER = 1e-14  # a column's squared one beside the others, far above the rank rule's
MOST_DOUBT = 0.1  # how far rounding may move any model's log weight, at the very worst
STRONG = 1e3  # free columns that divide the RSS by more are worth fixing, to save its digits
SPACING = 2.2  # of the exponentials' tangent points, in their own widths
FAR_BETTER = 200.0  # a model that beats the unit by this logarithm becomes the unit
# A block gets its coefficients if it is so many times the threshold, and this share of the best.
FITTED_MULTIPLE, FITTED_SHARE = 100.0, 1e-8
# Holding a block to the rules takes as long as so many nodes, and so many more for each model.
CALL_NODES, VERIFIED_NODES = 60, 2
# As shares of the threshold: a model that makes its block worth weighing, one that is not weighed
# even then, and the most that single precision may err by.
LIGHT, FAINT, ROUGH = 0.002, 1e-6, 0.02
SINGLE_ROUNDING = 2.0**-24
_ROWS = ("product", "pivot", "spare", "shifted", "price", "margin", "with_share", "without_share")
_LEAF_ROWS = (
    *("logs", "slots", "leaf_columns", "places", "trail", "trail_factors", "trail_scales"),
    *("unweighed", "held", "held_fitted", "block_x", "scaled", "weights", "odds_scales"),
)


class Root(NamedTuple):
    """A subtree's sides."""

    fixed: Ints
    free: Ints
    swept: Floats  # [fixed, free, y, intercept] by [free, y, variance]
    inverse: Floats
    slopes: Floats
    floor: float
    doubt: float


@dataclass(frozen=True, eq=False)
class SumKernel(CompiledSolver):
    goal: Goal

    struct = SumSearch
    run = staticmethod(kernel.run)

    def lay_out(self, record: Record) -> None:
        k, stride = self.goal.k, stride_for(self.goal.k + 2)
        levels, level_rows, triangles = k + 2, k + 7, (min(k, LEAF) + 2) * TRIANGLE
        record.allocate(
            dict.fromkeys(_ROWS, stride)
            | {"tally": tally.ROWS * stride, "by_size": LANES * (k + BLOCK), "moments": triangles},
            dict.fromkeys(_LEAF_ROWS, LANES * LEAF)
            | dict.fromkeys(["drops", "factors", "polynomial"], LANES * (k + 2))
            | dict.fromkeys(["rest_bounds", "totals"], LANES * (LEAF + 1) ** 2)
            | {"inverse": levels * stride, "nodes": levels * level_rows * stride}
            | {"products": triangles, "swept": (self.goal.largest + 1) * (k + 2) * stride},
        )
        record.fields["moments"] -= 8 * VARIANCE
        nodes, sides = np.zeros(levels, SumNode.dtype), np.zeros(levels, Side.dtype)
        starts = record.fields["nodes"] + 8 * stride * level_rows * np.arange(levels)
        for place, name in enumerate(("bound", "status", "columns", "dominant", "dual")):
            nodes[name] = starts + 8 * stride * place
        for place, name in enumerate(("rhs", "diagonal", "matrix"), 5):
            sides[name] = starts + 8 * stride * place
        record.arrays.update(stack=record.arrays["nodes"].reshape(-1, stride), sides=sides)
        masks = 1.0 * (np.arange(LANES) >> np.arange(LANE_BITS)[:, None] & 1)
        record.set(nodes=nodes, stride=stride, headroom=levels, masks=masks)


@dataclass(frozen=True, eq=False)
class SquaresSums(Summing):
    reduction: Reduction
    precision: float  # how far rounding should move a typical model's log weight

    def load(self) -> None:
        super().load()
        self._kernel.load()

    def sweep_one(self, incumbents: Floats, subtree: Subtrees, budget: Budget) -> Outcome:
        assert subtree.cells is not None
        if (root := self._root(subtree.status[0])) is None:
            return Outcome(incumbents, subtree.take(slice(0)), nodes=ROOT_NODES)
        if not isinstance(root, Root):
            return self.branched(incumbents, subtree, root)
        unit = min(incumbents[0, 0, heaps.OBJECTIVE], subtree.cells[0, 1])
        workspace = Workspace(self._kernel, incumbents)
        self._set_weights(workspace.record, unit, subtree.cells[0, 0])
        self._set_root(workspace.record, root, subtree.status[0])
        found = workspace.sweep(subtree, budget)
        if found.incumbents[0, 0, heaps.OBJECTIVE] < unit - FAR_BETTER:
            refitted = self.incumbents_of(heaps.models_in(self.goal, found.incumbents))
            return Outcome(refitted, subtree, found.nodes)
        sums = tally.logs_of(self._sums(workspace.record, root, unit), -unit)
        return found._replace(unfinished=found.unfinished.in_cell(subtree.cells[0]), sums=sums)

    @np.errstate(all="ignore")
    def _root(self, status: np.ndarray) -> Root | int | None:
        """Or a column to branch on first, if rounding could matter; or None if it has no model."""
        reduction, space = self.reduction, self.goal.space
        inside, free = np.flatnonzero(status == IN), np.flatnonzero(status == FREE)
        fixed = inside
        if not space.independent:
            fixed = inside[basis(reduction.r[:, [*inside, -1]], reduction.tolerance[inside])]
        f, m = len(fixed), len(free)
        if f > self.goal.largest or (f < len(inside) and not space.overlapping):
            return None
        columns, triangle = [*fixed, *free, -1], np.zeros((f + m + 1,) * 2)
        triangle[: len(reduction.r)] = penalised(reduction.r[:, columns], None)
        pivots = triangle.diagonal()[:-1] ** 2
        if (pivots[f:] < LEAST_REMAINDER).any():
            return int(free[(pivots[f:] < LEAST_REMAINDER).argmax()])
        left, right = _inverse(triangle[:f, :f]), _inverse(triangle[f:-1, f:-1])
        cross, inverse = triangle[f:, f:].T @ triangle[f:, f:], right @ right.T
        cross[-1, -1] += self.weighing.lift
        floor = triangle[-1, -1] ** 2 + self.weighing.lift

        means = np.append((reduction.means / reduction.scales)[columns[:-1]], 0.0)
        slopes, spread = left @ triangle[:f, f:], means[:f] @ left
        own = reduction.intercept / reduction.total_weight / self.weighing.shrinkage
        swept = np.column_stack(
            [
                np.vstack([slopes, cross, means[f:] - means[:f] @ slopes]),
                [*np.square(left).sum(axis=1), *np.zeros(m + 1), own + spread @ spread],
            ]
        )
        # Each pivot moves a cross-product by an epsilon of its columns' lengths.
        inflation = np.sqrt(inverse.diagonal() * cross.diagonal()[:-1])
        doubt = (m + 2) * EPSILON * (1 + inflation.sum()) ** 2 * cross[-1, -1] / floor
        if m and not inverse.diagonal().max() * LEAST_REMAINDER < 1:
            return int(free[np.nan_to_num(inflation, nan=np.inf).argmax()])
        typical = (m + 2) ** 2 * EPSILON * self.weighing.power * cross[-1, -1] / floor
        loses_digits = typical > self.precision and cross[-1, -1] > STRONG * floor
        if m and (loses_digits or not doubt * self.weighing.power < MOST_DOUBT):
            gains = cross[-1, :-1] ** 2 / cross.diagonal()[:-1]
            return int(free[(inflation * gains).argmax()])
        whole = right @ triangle[f:-1, -1]
        return Root(fixed, free, swept, inverse, whole, floor, doubt)

    def _set_root(self, record: Record, root: Root, status: np.ndarray) -> None:
        k, (fixed, free), arrays = self.goal.k, root[:2], record.arrays
        m, rows, term_of = len(free), arrays["stack"], self.goal.space.constraints.term_of
        swept = arrays["swept"].reshape(-1, rows.shape[1])[: k + 2]
        swept[:], rows[: m + 7] = 0, 0
        swept[np.ix_([*fixed, *free, k, k + 1], [*free, k, k + 1])] = root.swept
        rows[2, :m], rows[5, :m], rows[6, :m] = free, root.slopes, root.inverse.diagonal()
        rows[7 : m + 7, :m] = root.inverse
        arrays["chosen"].view(np.int64)[: len(fixed)] = fixed
        nodes, sides = arrays["nodes"], arrays["sides"]
        nodes["backward"] = sides.ctypes.data + sides.itemsize * np.arange(len(sides))
        sides["objective"], nodes["typical"], nodes["certified"] = root.floor, root.floor, k + 1
        nodes["fixed"], nodes["typical_size"], nodes["free"] = len(fixed), len(fixed), m
        nodes["odds"] = self.weighing.odds[np.unique(term_of[status == IN])].sum()
        record.set(caught_up=len(fixed), first_fixed=len(fixed), level=-1)
        record.set(safety=root.doubt * self.weighing.power, shift=root.doubt)
        if self.goal.space.rules or self.goal.space.overlapping:
            judge = self.weighing.fitting()
            verify = partial(_verify, judge, arrays, record.fields, status == IN, len(fixed))
            record.set(verify=record.python_callback(verify))

    @np.errstate(over="ignore")
    def _set_weights(self, record: Record, unit: float, threshold_cost: float) -> None:
        threshold, power = np.exp(np.clip(unit - threshold_cost, -500, 500)), self.weighing.power
        prior, light, faint = unit - self._size_costs, LIGHT * threshold, FAINT * threshold
        fitted = FITTED_MULTIPLE * threshold + FITTED_SHARE * (self.goal.k > FEW_COLUMNS)
        # A rounding before a power counts that many times, and all later ones as much again.
        error = np.expm1((4 * power + 4) * SINGLE_ROUNDING)
        record.set(
            **self._constants,
            prior=prior,
            size_scales=np.exp(-prior[self._lane_sizes] / power),
            unit=unit,
            threshold=threshold,
            light=light,
            light_scaled=light ** (-1 / power),
            light_inverse=light ** (1 / power),
            faint=faint,
            faint_scaled=faint ** (-1 / power),
            rough_scaled=(ROUGH * threshold / error) ** (-1 / power),
            rough_unit=light / (1 + error),
            rough_error=(1 + error) ** 2 - 1,
            surely_fitted=fitted,
        )

    def _sums(self, record: Record, root: Root, unit: float) -> Floats:
        k, arrays = self.goal.k, record.arrays
        sums = arrays["tally"].reshape(tally.ROWS, -1)[:, : k + 1].copy()
        sizes = np.bincount(self._lane_sizes.ravel(), arrays["by_size"])
        sums[tally.BY_SIZE] = sizes[: k + 1]
        # As `Root.doubt`, by the coefficients that the models really have.
        lengths = np.sqrt(root.swept[len(root.fixed) :].diagonal()[:-1])
        second = sums[tally.SECOND, root.free].clip(0) / (sums[tally.FITTED, -1] or 1)
        size = (lengths[-1] + lengths[:-1] @ np.sqrt(second)) ** 2
        doubt = (len(root.free) + 2) * EPSILON * size / root.floor * self.weighing.power
        # The triangle itself is good to a few epsilons of y's length, which is 1.
        rss = max(root.floor - self.weighing.lift, 0.0)
        doubt += 8 * EPSILON * rss**0.5 / root.floor * self.weighing.power
        sums[tally.ROUNDING, -1] = (doubt + FIT_ROUNDING * unit) * sums[tally.FOUND, -1]
        return sums

    @cached_property
    def _kernel(self) -> SumKernel:
        space = self.goal.space
        plain = type(space)(space.constraints, space.rank, space.live)
        return SumKernel(Goal(plain, self.goal.sizes, self.goal.top, self.goal.ranking))

    @cached_property
    def _lane_sizes(self) -> Ints:
        return np.arange(self.goal.k + BLOCK)[:, None] + np.bitwise_count(np.arange(LANES))

    @cached_property
    def _size_costs(self) -> Floats:
        costs = self.weighing.size_costs[: self.goal.largest + 1]
        return np.append(costs, np.full(self.goal.k + 2 * BLOCK - len(costs), np.inf))

    @cached_property
    def _constants(self) -> dict:
        space, weighing = self.goal.space, self.weighing
        odds = (weighing.odds / np.maximum(space.widths, 1))[space.constraints.term_of]
        costs = self._size_costs[: space.live.sum() + 1]
        steps = np.diff(costs) if np.isfinite(costs).all() else np.zeros(0)
        is_linear = len(steps) > 0 and np.ptp(steps) <= FIT_ROUNDING * costs.max()
        rates, heights = _exponentials(weighing.power)
        return {
            "power": weighing.power,
            "twice_power": round(2 * weighing.power),
            "is_linear": is_linear,
            "squarings": int(weighing.power).bit_length() - 1,
            "odds": odds,
            "column_scales": np.append(np.exp(-odds / weighing.power), np.inf),
            "keep": np.exp(odds - (steps.min() if is_linear else 0)),
            "rates": rates,
            "heights": heights,
            "lane_dispersions": weighing.dispersions.take(self._lane_sizes, mode="clip"),
        }


def _verify(judge: Any, arrays: dict, meter: Any, is_in: Any, first_fixed: int, size: int) -> None:
    """Zero the weight of each subset in the block that is no model, or breaks a rule."""
    subsets = np.flatnonzero(arrays["weights"][: 1 << BLOCK])
    shared = np.append(is_in.nonzero(), arrays["chosen"].view(np.int64)[first_fixed:size])
    taken = subsets[:, None] >> np.arange(BLOCK) & 1
    own = np.where(taken, arrays["leaf_columns"].view(np.int64)[:BLOCK], heaps.ABSENT)
    models = -np.sort(-np.column_stack([np.tile(shared, (len(own), 1)), own]))
    arrays["weights"][subsets[~judge(models).allowed]] = 0
    meter["work"] += NODE_WORK * (CALL_NODES + VERIFIED_NODES * len(subsets))


def _inverse(triangle: Floats) -> Floats:
    return lapack.dtrtri(triangle)[0] if len(triangle) else triangle


def _exponentials(power: float) -> tuple[Floats, Floats]:
    """Rates and heights such that x^−power ≤ Σ exp(height − rate·(x − 1)) wherever x ≥ 1.

    They are tangents, and a constant for all beyond. One factor lifts them above the curve.
    """
    step = SPACING / power**0.5
    points = np.exp(step * np.append(np.arange(LANES - 1) + 0.1, LANES - 1.4))
    rates = np.append(power / points[:-1], 0.0)
    heights = rates * (points - 1) - power * np.log(points)
    x = np.geomspace(1, points[-1], 100)
    logs = heights - rates * (x[:, None] - 1)
    sums = np.logaddexp.reduce(logs, axis=1)
    # Both logarithms are convex: the sum's lies above its tangents, the curve's below its chords.
    sag = np.diff(x) * -np.diff(np.exp(logs - sums[:, None]) @ rates) / 4
    short = -power * np.log(x) - sums
    return rates, heights + max((np.maximum(short[1:], short[:-1]) + sag).max(), 0)
