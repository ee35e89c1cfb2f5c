"""Cox's partial likelihood with Efron's ties, in compiled code that paths and searches both call.

Rows run from the latest time to the earliest within each stratum, so that a risk set is all the
rows so far. A block is the events of one time, after the censored rows that they add to it. Each of
d tied events has its own risk set, in which the tied rows count by a fraction 1/d, 2/d, ..., 1.
"""

import math

from parsubset.compiled.columns import add_cross_products, clear
from parsubset.compiled.jit import cached
from parsubset.compiled.native import Indices, Row, Struct, compiled, opener
from parsubset.compiled.rows import indices_at, row_at
from parsubset.compiled.simd import LANES, load, store
from parsubset.compiled.vector_math import exp


class RiskSets(Struct):
    length: int  # of a column, padded
    event_length: int
    blocks: int
    edges: Indices  # three a block: its first row, its first event's row, and its first event
    carried: Row  # by block: 0 if it starts a stratum, or else 1
    mass: Row  # by row
    event_mass: Row  # by row: the mass if it has an event
    fraction: Row  # by event
    tied_mass: Row  # by event: the mean mass of those tied with it
    saturated: float  # the least that the loss can be

    # At the latest η. Sums are relative to the greatest exp η so far, so that none overflows.
    risk: Row  # by row
    decay: Row  # by block: what turns the sums before it to its own scale
    totals: Row  # by event: the risk in its set

    # Scratch
    scaled: Row  # by row
    per_event: Row
    event_columns: Indices


open_risk_sets = opener(RiskSets)


@compiled
def sum_over_sets(sets: RiskSets, target: Row, weights: Row, column: Row) -> None:
    """For each event, the sum of weights·column over its risk set."""
    running = 0.0
    for block in range(sets.blocks):
        edges, tied = sets.edges + 3 * block, 0.0
        running *= sets.decay[block]
        for row in range(edges[0], edges[1]):
            running += weights[row] * column[row]
        for row in range(edges[1], edges[3]):
            tied += weights[row] * column[row]
        for event in range(edges[2], edges[5]):
            target[event] = running + sets.fraction[event] * tied
        running += tied


@compiled
def cox_loss(sets: RiskSets, eta: Row, residual: Row, expected: Row) -> float:
    """Half the deviance. Leaves each row's expected events, and its events less those."""
    level, loss, risk = 0.0, -sets.saturated, sets.risk
    for block in range(sets.blocks):
        edges, before = sets.edges + 3 * block, level
        level = level if sets.carried[block] else -math.inf
        for row in range(edges[0], edges[3]):
            level = max(level, eta[row])
        for row in range(edges[0], edges[3]):
            risk[row] = eta[row] - level
            loss -= sets.event_mass[row] * risk[row]
        sets.decay[block] = (math.exp(before - level) if before < level else 1.0) * sets.carried[
            block
        ]
    for row in range(0, sets.length, LANES):
        store(sets.scaled + row, exp(load(risk + row)))
        store(risk + row, load(sets.scaled + row) * load(sets.mass + row))
    sum_over_sets(sets, sets.totals, sets.mass, sets.scaled)
    hazard = 0.0
    for block in range(sets.blocks - 1, -1, -1):
        edges, own, tied = sets.edges + 3 * block, 0.0, 0.0
        for event in range(edges[2], edges[5]):
            loss += sets.tied_mass[event] * math.log(sets.totals[event])
            own += sets.tied_mass[event] / sets.totals[event]
            tied += sets.tied_mass[event] / sets.totals[event] * sets.fraction[event]
        for row in range(edges[0], edges[3]):
            expected[row] = risk[row] * (hazard + (own if row < edges[1] else tied))
            residual[row] = sets.event_mass[row] - expected[row]
        hazard = (hazard + own) * sets.decay[block]
    return loss


@compiled
def sum_columns(sets: RiskSets, columns: Indices, count: int, multipliers: Row) -> None:
    """Sum each column over the risk sets, with the risks times these multipliers.

    The sums go to `event_columns`, and those of the weights alone to `per_event`.
    """
    for row in range(0, sets.length, LANES):
        store(sets.scaled + row, load(sets.risk + row) * load(multipliers + row))
    sum_over_sets(sets, sets.per_event, sets.risk, multipliers)
    for j in range(count):
        sum_over_sets(sets, row_at(sets.event_columns[j]), sets.scaled, row_at(columns[j]))


@compiled
def subtract_means(
    sets: RiskSets, matrix: Row, stride: int, columns: Indices, count: int, multipliers: Row
) -> None:
    """Turn X'·diag(expected·multipliers)·X into the sum of the covariances within the risk sets."""
    sum_columns(sets, columns, count, multipliers)
    for event in range(sets.edges[3 * sets.blocks + 2]):
        sets.per_event[event] = -sets.tied_mass[event] / (
            sets.totals[event] * sets.per_event[event]
        )
    add_cross_products(matrix, stride, sets.event_columns, count, sets.per_event, sets.event_length)


@cached
def derivatives(address: int, vectors: int, count: int, matrix: int, stride: int) -> float:
    """For Python. `vectors` lists the addresses of η, the residuals, the expected events, ones, and
    `count` columns, whose Hessian goes to `matrix`."""
    sets, addresses = open_risk_sets(address), indices_at(vectors)
    loss = cox_loss(sets, row_at(addresses[0]), row_at(addresses[1]), row_at(addresses[2]))
    clear(row_at(matrix), stride, count)
    add_cross_products(
        row_at(matrix), stride, addresses + 4, count, row_at(addresses[2]), sets.length
    )
    subtract_means(sets, row_at(matrix), stride, addresses + 4, count, row_at(addresses[3]))
    return loss
