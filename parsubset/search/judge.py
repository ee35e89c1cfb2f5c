"""The one decision whether a model keeps the rules. It is compiled only if there are some.

The model is the first `count` columns of `order`. A solver that has fitted it leaves the slopes,
their covariance and the dispersion in the `Judge`.
"""

import math

from parsubset.compiled.native import Row, call_at, compiled, inlined, opener
from parsubset.compiled.rows import combine, dot, sweep
from parsubset.compiled.simd import LANES
from parsubset.fitting.matrix import read_raw
from parsubset.search.relations import NEEDS
from parsubset.search.rules import Rule
from parsubset.search.screen import screen
from parsubset.search.state import FIT, SCREEN, Judge, Search

SIGNS, BOUNDS, VIF, CORRELATION, PVALUE = map(int, Rule)
LEAST_PIVOT = 1e-15  # as a share of its diagonal; dependent columns then have a huge VIF
CONSTANT = 1e-12  # a column with less of it left by centring correlates with no other
open_search = opener(Search)


def run(address: int, task: int) -> float:
    """Returns the rules that are broken."""
    search = open_search(address)
    judge = search.judge
    if task == SCREEN:
        if screen(search, judge):
            return VIF
        if not search.constrained:  # the screen has seen to every term
            return 0
    judge.broken, judge.worst, judge.culprit = 0, -math.inf, -1
    if task == FIT:
        is_refitted = judge.by_proxy or judge.may_separate
        if is_refitted:
            call_at(judge.own_fit, address, judge.count)
        judge_slopes(search, judge)
        if judge.critical_stride:
            if judge.robust and not is_refitted and (not judge.broken or judge.thorough):
                call_at(judge.own_fit, address, judge.count)
            judge_tests(search, judge)
    if min(judge.max_vif, judge.max_correlation) < math.inf and (
        judge.thorough or not judge.broken
    ):
        judge_columns(search, judge)
    return judge.broken


@compiled
def note(search: Search, rule: int, place: int, excess: float) -> None:
    """The culprit is the column that is furthest out. One that could leave comes first."""
    judge = search.judge
    judge.broken |= rule
    excess = -1.0 if is_exempt(search, place) else excess
    if not excess <= judge.worst:
        judge.worst, judge.culprit = excess, search.order[place]


@compiled
def needs(search: Search, place: int, other: int) -> bool:
    """Whether one column's term needs another's."""
    starts = search.relation_starts + (3 * search.term_of[search.order[place]] + NEEDS)
    found = False
    for at in range(starts[0], starts[1]):
        found |= search.relations[at] == search.term_of[search.order[other]]
    return found


@inlined
def are_related(search: Search, one: int, other: int) -> bool:
    return search.constrained and (needs(search, one, other) or needs(search, other, one))


@compiled
def is_exempt(search: Search, place: int) -> bool:
    """Whether a column's term is forced, or needed by another of the model."""
    found = False
    for i in range(search.forced_count):
        found |= search.forced[i] == search.term_of[search.order[place]]
    for other in range(search.judge.count if search.constrained else 0):
        found |= needs(search, other, place)
    return found


@compiled
def pick_term(search: Search, place: int) -> int:
    """List in `picks` the places of a column's term. Returns how many, or 0 if it is not first."""
    judge, width, term = search.judge, 0, search.term_of[search.order[place]]
    for other in range(
        0 if search.grouped else place, judge.count if search.grouped else place + 1
    ):
        judge.picks[width] = other
        width += search.term_of[search.order[other]] == term
    return width if judge.picks[0] == place else 0


@compiled
def invert_picks(judge: Judge, target: Row, source: Row, count: int) -> float:
    """Minus the inverse of the picked rows and columns. Returns their determinant's logarithm."""
    stride, picks, logarithm = judge.stride, judge.picks, 0.0
    for i in range(count):
        for j in range(count):
            target[i * stride + j] = source[picks[i] * stride + picks[j]]
    for j in range(count):
        pivot = max(target[j * (stride + 1)], LEAST_PIVOT * source[picks[j] * (stride + 1)])
        logarithm += math.log(pivot)
        sweep(target, stride, count, j, 1 / pivot, judge.scratch)
    return logarithm


@inlined
def correlate(search: Search, judge: Judge) -> None:
    """Fill `correlations` from the table of all, or else from the rows."""
    order, matrix = search.order, judge.matrix
    for i in range(judge.count):
        row = judge.correlations + i * judge.stride
        if judge.table_stride:
            for j in range(judge.count):
                row[j] = judge.table[order[i] * judge.table_stride + order[j]]
            continue
        read_raw(matrix, order[i] // matrix.outputs)
        column, rows = judge.centred + i * (matrix.rows + LANES), matrix.rows
        mean = dot(matrix.values, matrix.weights, rows) / rows
        for at in range(rows):
            column[at] = (matrix.values[at] - mean) / matrix.norm[order[i] // matrix.outputs]
            column[at] *= math.sqrt(matrix.weights[at])
        length = math.sqrt(dot(column, column, rows))
        judge.block[i], row[i] = 1 / length if length > CONSTANT else 0.0, 1.0
        for j in range(i):
            product = dot(column, judge.centred + j * (rows + LANES), rows)
            product *= (order[i] - order[j]) % matrix.outputs == 0
            row[j] = product * judge.block[i] * judge.block[j]
            judge.correlations[j * judge.stride + i] = row[j]
        search.work += rows * (i + 16) // 8


@compiled
def invert_rivals(search: Search, place: int, width: int) -> Row:
    """The inverse for a picked term and those that it is held against. `picks` then index that."""
    judge, count = search.judge, width
    for other in range(judge.count if search.constrained else 0):
        is_own = search.term_of[search.order[other]] == search.term_of[search.order[place]]
        judge.picks[count] = other
        count += not is_own and not are_related(search, place, other)
    if not search.constrained or count == judge.count:
        return judge.inverse
    invert_picks(judge, judge.covariance, judge.correlations, count)
    for i in range(width):
        judge.picks[i] = i
    return judge.covariance


@inlined
def judge_columns(search: Search, judge: Judge) -> None:
    count, stride, order = judge.count, judge.stride, search.order
    correlate(search, judge)
    for i in range(count):
        judge.picks[i] = i
        for j in range(i if judge.max_correlation < 1 else 0):
            size = abs(judge.correlations[i * stride + j]) / judge.max_correlation
            differ = search.term_of[order[i]] != search.term_of[order[j]]
            if size > 1 and differ and not are_related(search, i, j):
                note(search, CORRELATION, i, size)
                note(search, CORRELATION, j, size)
    if judge.max_vif == math.inf:
        return
    invert_picks(judge, judge.inverse, judge.correlations, count)
    for place in range(count):
        width = pick_term(search, place)
        if not width:
            continue
        volume = invert_picks(judge, judge.block, judge.correlations, width) if width > 1 else 0.0
        inverse = invert_rivals(search, place, width)
        inflation = -inverse[judge.picks[0] * (stride + 1)]
        if width > 1:
            for i in range(width):
                for j in range(width):
                    at = judge.picks[i] * stride + judge.picks[j]
                    inverse[at] = -inverse[at]
            inflation = math.exp(
                (volume + invert_picks(judge, judge.block, inverse, width)) / width
            )
        if not inflation <= judge.max_vif:
            note(search, VIF, place, inflation / judge.max_vif)
    search.work += count**3 // 8 + 100


@inlined
def judge_slopes(search: Search, judge: Judge) -> None:
    for place in range(judge.count):
        column, slope = search.order[place], judge.slopes[place]
        error = math.sqrt(judge.covariance[place * (judge.stride + 1)] * judge.dispersion)
        if slope * judge.signs[column] < 0:
            note(search, SIGNS, place, 1 + abs(slope) / error)
        if not judge.low[column] <= slope <= judge.high[column]:
            beyond = max(judge.low[column] - slope, slope - judge.high[column])
            note(search, BOUNDS, place, 1 + beyond / error)


@inlined
def judge_tests(search: Search, judge: Judge) -> None:
    """An infinite coefficient has no test to pass, and nor has an exact fit."""
    for place in range(judge.count):
        width = pick_term(search, place)
        if not width or is_exempt(search, place):
            continue
        wald = judge.slopes[place] ** 2 / judge.covariance[place * (judge.stride + 1)]
        if width > 1:
            invert_picks(judge, judge.block, judge.covariance, width)
            for i in range(width):
                judge.scratch[i] = judge.slopes[judge.picks[i]]
            combine(judge.inverse, judge.scratch, judge.block, judge.stride, width, width)
            wald = -dot(judge.inverse, judge.scratch, width)
        wald /= judge.dispersion
        critical = judge.critical[width * judge.critical_stride + judge.count]
        if not critical <= wald < math.inf:
            note(search, PVALUE, place, 1 - wald / critical if wald < critical else 1.0)
