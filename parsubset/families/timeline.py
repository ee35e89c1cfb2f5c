"""Who is in which risk set, arranged so that the sets' sums only ever add.

A block is the events of one time in one stratum, from the latest to the earliest. Each of its d
events has a risk set, in which the tied rows count by a fraction 1/d, 2/d, ..., 1 (Efron's rule).
Any other row is at risk in a run of blocks. Runs that end in the same block form a chain, along
which a running sum serves each block in turn. A row that enters late leaves before the last block.
Taking it off the sum would cancel badly, so its run is cut where the blocks' numbers carry their
highest bit, and each part joins the chain that ends at the cut.
"""

from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints


class Timeline(NamedTuple):
    """Rows are counted in `order`."""

    order: Ints  # the given rows that are at risk at some event
    stratum_starts: Ints  # of the sets of rows that share no risk set with others; then their end
    first: Ints  # the first block at which each row is at risk,
    stop: Ints  # and the one after its last
    event_row: Ints
    event_block: Ints
    fraction: Floats  # by event
    tied_mass: Floats  # by event: the mean mass of those tied with it
    mass: Floats
    step_row: Ints  # a step along a chain adds one row,
    step_mass: Floats  # or with a mass of 0 none,
    step_block: Ints
    carries: Floats  # to the sum so far, unless this is 0,
    serves: Floats  # and if this is 1, the sum is then a part of the block's risk set

    @classmethod
    def of(
        cls,
        time: Floats,
        event: Any,
        mass: Floats,
        strata: Ints | None = None,
        entry: Floats | None = None,
    ) -> "Timeline":
        """A row is at risk after its `entry`, up to its `time`."""
        n, event = len(time), event > 0
        entry = np.full(n, -np.inf) if entry is None else entry
        ranks = np.unique(-np.append(time, entry), return_inverse=True)[1].reshape(2, n)
        keys = ranks if strata is None else ranks + strata * (ranks.max() + 1)
        first, stop = np.searchsorted(np.unique(keys[0, event]), keys)
        order = np.argsort(first, kind="stable")
        order = order[(first < stop)[order]]
        first, stop, event, mass = first[order], stop[order], event[order], mass[order]

        event_row = np.flatnonzero(event)
        block = first[event_row]
        ties = np.bincount(block)
        fraction = (np.arange(len(block)) - (ties.cumsum() - ties)[block] + 1) / ties[block]
        tied_mass = (np.bincount(block, mass[event_row]) / ties)[block]
        starts = np.flatnonzero(first >= np.append(0, np.maximum.accumulate(stop))[:-1])
        ends = np.append(first[starts[1:]], len(ties))
        last_block = np.repeat(ends, np.diff(starts, append=len(order))) - 1
        rows, step_block, carries, serves = _chains(first + event, stop - 1, last_block)
        return cls(
            order,
            np.append(starts, len(order)),
            first,
            stop,
            event_row,
            block,
            fraction,
            tied_mass,
            mass,
            rows.clip(0),
            np.where(rows < 0, 0.0, mass[rows]),
            step_block,
            carries,
            serves,
        )

    @property
    def saturated(self) -> float:
        """The least that minus the log partial likelihood can be."""
        ties = np.bincount(self.event_block)[self.event_block]
        return float(self.tied_mass @ np.log(self.fraction * self.tied_mass * ties))

    @property
    def strata(self) -> Ints:
        """Each row's."""
        return np.repeat(np.arange(len(self.stratum_starts) - 1), np.diff(self.stratum_starts))

    def comparisons(self) -> tuple[Ints, Ints]:
        """Few pairs of an event and a row: if no such row is above its event, none at risk is.

        One event leads each block. A row below it is below the leaders of the blocks that hold it.
        """
        by_stop = np.lexsort([self.stop[self.event_row], self.event_block])
        leaders = by_stop[np.diff(self.event_block[by_stop], append=-1) != 0]
        leading = self.event_row[leaders]
        tied = np.flatnonzero(self.event_row != leading[self.event_block])
        events, others = [tied], [leading[self.event_block[tied]]]
        rows, blocks = np.arange(len(self.order)), self.first.copy()
        blocks[leading] += 1
        while (is_left := blocks < self.stop[rows]).any():
            rows, blocks = rows[is_left], blocks[is_left]
            events.append(leaders[blocks])
            others.append(rows)
            blocks = self.stop[leading[blocks]]
        return np.concatenate(events), np.concatenate(others)


def _chains(first: Ints, last: Ints, last_block: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """The steps for rows that are at risk in these runs: row or −1, block, carries and serves."""
    rows = np.flatnonzero(first <= last)
    first, last = first[rows], last[rows]
    is_cut = (first < last) & (last < last_block[rows])
    low_bits = np.frexp((first ^ last)[is_cut])[1] - 1
    cuts = last[is_cut] >> low_bits << low_bits
    ends = last.copy()
    ends[is_cut] = cuts - 1
    # A chain's number is twice its end, plus 1 if it runs backwards.
    chain = np.append(2 * ends, 2 * cuts + 1)
    distance = np.append(ends - first, last[is_cut] - cuts)
    rows = np.append(rows, rows[is_cut])

    # A chain serves every block from its farthest row on, also those that add none.
    lengths = np.zeros(chain.max(initial=0) + 1, np.int64)
    np.maximum.at(lengths, chain, distance + 1)
    places = lengths.cumsum()[chain] - 1 - distance
    owner = np.repeat(np.arange(len(lengths)), lengths)
    idle = np.flatnonzero(np.bincount(places, minlength=len(owner)) == 0)
    places, rows = np.append(places, idle), np.append(rows, np.full(len(idle), -1))
    order = np.argsort(places, kind="stable")
    places, chain = places[order], owner[places[order]]
    distance = lengths.cumsum()[chain] - 1 - places
    blocks = chain // 2 + np.where(chain % 2, distance, -distance)
    carries = np.diff(chain, prepend=-1) == 0
    serves = np.diff(places, append=-1) != 0
    return rows[order], blocks, carries.astype(float), serves.astype(float)
