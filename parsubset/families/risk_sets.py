"""Sums over the risk sets of a `Timeline`, in compiled code that fits and bounds both call."""

import math

from parsubset.compiled.columns import add_cross_products
from parsubset.compiled.native import Indices, Meter, Row, Struct, compiled, inlined
from parsubset.compiled.rows import fill, row_at
from parsubset.compiled.simd import LANES, load, pad, splat, store, total
from parsubset.compiled.vector_math import exp, log

# Keeps a mean over no weight at all finite.
LEAST_SUM = 1e-300


class RiskSets(Struct):
    """The fields of a `Timeline`, and its risks at the latest η."""

    length: int  # of a column, padded
    rows: int
    steps: int
    events: int
    event_length: int  # padded
    blocks: int
    strata: int
    stratum_starts: Indices
    event_row: Indices
    event_block: Indices
    event_mass: Row
    fraction: Row
    tied_mass: Row
    step_row: Indices
    step_mass: Row
    step_block: Indices
    carries: Row
    serves: Row
    saturated: float

    # Each sum is relative to the greatest exp η in it, so that none overflows.
    risk: Row  # by step: of its row
    decay: Row  # by step: what turns the sum so far to its own scale
    share: Row  # by step: what turns its sum to its block's scale, or 0
    greatest: Row  # by block: the greatest η at risk
    event_risk: Row
    totals: Row  # by event: the risk in its set

    # Scratch
    panel: Row  # a vector a row, with a lane for each of several columns
    by_block: Row  # a vector a block
    per_event: Row
    event_columns: Indices


@inlined
def sum_panel(sets: RiskSets, lanes: int, targets: Indices) -> None:
    """For each event and lane of the panel, the sum over its risk set of risk times value."""
    panel, by_block, running = sets.panel, sets.by_block, splat(0.0)
    fill(by_block, LANES * sets.blocks, 0.0)
    for step in range(sets.steps):
        running = running * sets.decay[step] + sets.risk[step] * load(
            panel + LANES * sets.step_row[step]
        )
        part = by_block + LANES * sets.step_block[step]
        store(part, load(part) + sets.share[step] * running)
    first, tied, result = 0, splat(0.0), by_block + LANES * sets.blocks
    for event in range(sets.events):
        block = sets.event_block[event]
        tied += sets.event_risk[event] * load(panel + LANES * sets.event_row[event])
        if sets.fraction[event] == 1:  # the last of its block
            for each in range(first, event + 1):
                store(result, load(by_block + LANES * block) + sets.fraction[each] * tied)
                for lane in range(lanes):
                    row_at(targets[lane])[each] = result[lane]
            first, tied = event + 1, splat(0.0)


@compiled
def sum_columns(sets: RiskSets, columns: Indices, count: int, multipliers: Row) -> None:
    """Sum each column over the risk sets, with the risks times these multipliers.

    The sums go to `event_columns`, and those of the weights alone to `per_event`.
    """
    for first in range(-1, count, LANES):  # the entry before `event_columns` is `per_event`
        lanes = min(count - first, LANES)
        for row in range(sets.rows):
            store(sets.panel + LANES * row, multipliers[row])
        for lane in range(1 if first < 0 else 0, lanes):
            column, target = row_at(columns[first + lane]), sets.panel + lane
            for row in range(sets.rows):
                target[LANES * row] = column[row] * multipliers[row]
        sum_panel(sets, lanes, sets.event_columns + first)


@compiled
def spread_sum(sets: RiskSets, target: Row, values: Row) -> None:
    """For each row, the sum over the events of their value times the row's risk in their set."""
    whole, partial, running = sets.by_block, sets.by_block + sets.blocks, 0.0
    fill(whole, 2 * sets.blocks, 0.0)
    fill(target, sets.length, 0.0)
    for event in range(sets.events):
        whole[sets.event_block[event]] += values[event]
        partial[sets.event_block[event]] += values[event] * sets.fraction[event]
    for event in range(sets.events):
        target[sets.event_row[event]] = sets.event_risk[event] * partial[sets.event_block[event]]
    for step in range(sets.steps - 1, -1, -1):
        running += sets.share[step] * whole[sets.step_block[step]]
        target[sets.step_row[step]] += sets.risk[step] * running
        running *= sets.decay[step]


@compiled
def spread_greatest(sets: RiskSets, target: Row, values: Row) -> None:
    """For each row, the greatest value of an event whose set holds it; at least 0."""
    by_block, running = sets.by_block, 0.0
    fill(by_block, sets.blocks, 0.0)
    fill(target, sets.length, 0.0)
    for event in range(sets.events):
        block = sets.event_block[event]
        by_block[block] = max(by_block[block], values[event])
    for event in range(sets.events):
        target[sets.event_row[event]] = by_block[sets.event_block[event]]
    for step in range(sets.steps - 1, -1, -1):
        running, row = max(running, by_block[sets.step_block[step]]), sets.step_row[step]
        if sets.step_mass[step]:
            target[row] = max(target[row], running)
        running *= sets.carries[step]


@inlined
def find_risks(sets: RiskSets, eta: Row) -> float:
    """Returns the events' weighted η, each less the greatest in its set."""
    greatest, highest, own = sets.greatest, -math.inf, 0.0
    fill(greatest, sets.blocks, -math.inf)
    for event in range(sets.events):
        block = sets.event_block[event]
        greatest[block] = max(greatest[block], eta[sets.event_row[event]])
    for step in range(sets.steps):
        before = highest if sets.carries[step] else -math.inf
        value = eta[sets.step_row[step]] if sets.step_mass[step] else -math.inf
        highest, block = max(before, value), sets.step_block[step]
        sets.risk[step], sets.decay[step] = value - highest, before - highest
        sets.share[step], greatest[block] = highest, max(greatest[block], highest)
    for step in range(sets.steps):
        sets.share[step] -= greatest[sets.step_block[step]]
    for event in range(sets.events):
        sets.event_risk[event] = eta[sets.event_row[event]] - greatest[sets.event_block[event]]
        own += sets.event_mass[event] * sets.event_risk[event]
    for c in range(0, sets.steps, LANES):
        store(sets.risk + c, exp(load(sets.risk + c)) * load(sets.step_mass + c))
        store(sets.decay + c, exp(load(sets.decay + c)) * load(sets.carries + c))
        store(sets.share + c, exp(load(sets.share + c)) * load(sets.serves + c))
    for c in range(0, sets.events, LANES):
        store(sets.event_risk + c, exp(load(sets.event_risk + c)) * load(sets.event_mass + c))
    return own


@compiled
def risk_loss(sets: RiskSets, eta: Row, residual: Row, expected: Row) -> float:
    """Half the deviance. Leaves each row's expected events, and its events less those."""
    own, logs = find_risks(sets, eta), splat(0.0)
    fill(expected, sets.length, 1.0)
    sum_columns(sets, sets.event_columns, 0, expected)
    for c in range(0, sets.events, LANES):
        totals, mass = pad(load(sets.per_event + c), sets.events - c, 1.0), load(sets.tied_mass + c)
        store(sets.totals + c, totals)
        store(sets.per_event + c, mass / totals)
        logs += mass * log(totals)
    spread_sum(sets, expected, sets.per_event)
    for row in range(0, sets.length, LANES):
        store(residual + row, 0.0 - load(expected + row))
    for event in range(sets.events):
        residual[sets.event_row[event]] += sets.event_mass[event]
    return total(logs) - own - sets.saturated


@compiled
def subtract_means(
    sets: RiskSets,
    matrix: Row,
    stride: int,
    columns: Indices,
    count: int,
    multipliers: Row,
    meter: Meter,
) -> None:
    """Turn X'·diag(expected·multipliers)·X into the sum of the covariances within the risk sets."""
    sum_columns(sets, columns, count, multipliers)
    for event in range(sets.events):
        weight = sets.totals[event] * sets.per_event[event]
        sets.per_event[event] = -sets.tied_mass[event] / max(weight, LEAST_SUM)
    add_cross_products(
        matrix, stride, sets.event_columns, count, sets.per_event, sets.event_length, meter
    )
