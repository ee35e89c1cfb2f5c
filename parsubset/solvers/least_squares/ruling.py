"""The rules on a fit in the least-squares tree. docs/algorithm.md has the proofs."""

import math

from parsubset.compiled.native import address_of, compiled, inlined
from parsubset.compiled.rows import combine, fill, read_column, sweep
from parsubset.data.rank import GREATEST_INVERSE
from parsubset.search.candidates import breaks_rules
from parsubset.search.screen import LEAST_REMAINDER
from parsubset.search.state import FIT, SCREEN
from parsubset.search.subtrees import FREE, OUT
from parsubset.solvers.least_squares.qr import gather, invert, residual, triangulate
from parsubset.solvers.least_squares.sides import apply_verdicts, backtrack, catch_up
from parsubset.solvers.least_squares.state import SquaresSearch
from parsubset.solvers.perspective.bounds import narrow
from parsubset.solvers.perspective.state import Node

MARGIN, LOOSEST = 1e-3, 1e-4  # the first covers the rounding of sides no looser than the second


@inlined
def solve_by_sweeps(search: SquaresSearch, size: int) -> float:
    judge, order, matrix = search.judge, search.order, search.judge.covariance
    order[size] = search.k
    for i in range(size + 1):
        source, target = search.gram + order[i] * search.stride, matrix + i * judge.stride
        for c in range(size + 1):
            target[c] = -source[order[c]]
    for j in range(size):
        sweep(matrix, judge.stride, size + 1, j, 1 / matrix[j * (judge.stride + 1)], judge.scratch)
    inflation = 0.0
    for j in range(size):
        judge.slopes[j] = matrix[size * judge.stride + j]
        inflation += abs(matrix[j * (judge.stride + 1)])
    search.work += size * (size * size // 16 + size + 20)
    return -matrix[size * (judge.stride + 1)] if inflation < GREATEST_INVERSE else 0.0


@inlined
def solve_by_qr(search: SquaresSearch, size: int) -> float:
    judge, stride, column = search.judge, search.stride, search.pivot
    gather(search, size, size)
    triangulate(search, 0, size, size)
    invert(search, 0, size)
    for i in range(size + 1):
        read_column(
            column, search.inverse + i if i < size else search.triangle + size, stride, size
        )
        target = judge.covariance + i * judge.stride if i < size else judge.slopes
        combine(target, column, search.inverse, stride, size, size)
    return residual(search, size, size)


@compiled
def fit_breaks_rules(search: SquaresSearch, size: int) -> bool:
    """Fit the first columns of `order` for the judge."""
    rss = solve_by_sweeps(search, size) if address_of(search.gram) else 0.0
    if not rss * GREATEST_INVERSE > 1:  # cross-products have lost too many digits
        rss = solve_by_qr(search, size)
    search.judge.dispersion = (rss > search.exact_level) * rss / (search.judge.freedom - size)
    return breaks_rules(search, size, FIT)


@inlined
def ceiling_of(search: SquaresSearch, node: Node) -> float:
    """No model's own fit is worse than that of the node's fixed variables."""
    if search.true_objective or not (search.looseness < LOOSEST and catch_up(search, node)):
        return math.inf
    return (
        math.sqrt(node.forward.objective + search.looseness * search.root_rss) + search.noise
    ) ** 2 * (1 + LOOSEST)


@inlined
def find_insignificant(search: SquaresSearch, node: Node) -> None:
    """Find how large each coefficient must be to pass its test, and bar those that cannot."""
    judge, side, room, least = search.judge, node.backward, 0.0, math.inf
    for size in range(node.low, node.high + 1):
        room = max(room, search.cutoff[size] - side.objective)
        critical = judge.critical[judge.critical_stride + size] / (judge.freedom - size)
        least = min(least, critical * max(node.bound[size], side.objective))
    if room == math.inf:
        room = max(ceiling_of(search, node) - side.objective, 0.0)
    for depth in range(node.fixed):
        search.hole[judge.screened[depth]] = judge.inflations[depth]
    for slot in range(node.free + node.held):
        column, slope = int(node.columns[slot]), side.rhs[slot]
        variance = search.hole[column]  # in any of the node's models, at least
        if slot < node.free:
            variance = 1 / max(judge.remainders[column], LEAST_REMAINDER)
        variance *= 1 - MARGIN
        search.hole[column] = math.sqrt(least * variance) if judge.tested[column] else 0.0
        reach = math.sqrt(max(side.diagonal[slot] * (1 + MARGIN) - variance, 0.0) * room)
        up = slope + reach if search.most[column] else 0.0
        down = reach - slope if search.least[column] else 0.0
        if max(up, down) < search.hole[column]:
            judge.barred[column] = True


@compiled
def screen_out(search: SquaresSearch, node: Node) -> bool:
    """Exclude the variables that the rules bar, or close the node. Returns whether it did."""
    if node.fixed > search.largest:  # whole terms have entered, and the judge has no room for them
        backtrack(search)
        return True
    judge, tests = (
        search.judge,
        search.tests and node.two_sided and search.looseness < LOOSEST and narrow(search, node),
    )
    fill(search.hole, search.k * search.tests, 0.0)
    if not (tests or node.screened < node.fixed):
        return False
    for place in range(node.fixed):
        search.order[place] = search.chosen[place]
    closes, node.screened, free = breaks_rules(search, node.fixed, SCREEN), node.fixed, node.free
    for slot in range(free, free + node.held):
        judge.barred[int(node.columns[slot])] = False
    if tests and not closes:
        find_insignificant(search, node)
    for slot in range(free + node.held):
        search.verdict[slot] = OUT if judge.barred[int(node.columns[slot])] else FREE
        closes |= slot >= free and search.verdict[slot] == OUT
    if closes:
        backtrack(search)
    else:
        apply_verdicts(search, node)
    return closes or node.free < free


@compiled
def close_below_ceiling(search: SquaresSearch, node: Node) -> None:
    """A bound that knows the rules may show that a size has no allowed model at all."""
    ceiling = ceiling_of(search, node)
    for size in range(node.low, node.high + 1):
        if node.bound[size] > ceiling:
            node.bound[size] = math.inf
