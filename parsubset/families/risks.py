"""The risk sets at one linear predictor, for Python."""

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.columns import padded, with_padding
from parsubset.compiled.jit import cached
from parsubset.compiled.memory import Record, addresses_of
from parsubset.compiled.native import opener
from parsubset.compiled.rows import indices_at, row_at
from parsubset.compiled.simd import LANES
from parsubset.families.risk_sets import RiskSets, risk_loss, spread_sum, sum_columns
from parsubset.families.timeline import Timeline

LOSS, SUMS, SPREAD = range(3)
open_risk_sets = opener(RiskSets)


def record_of(line: Timeline, columns: int) -> Record:
    """A `RiskSets` with room for the sums of so many columns."""
    rows, steps, events = len(line.order), len(line.step_row), len(line.event_row)
    blocks, length = int(line.event_block.max(initial=-1)) + 1, padded(events)
    record = Record(RiskSets)
    record.allocate(
        dict.fromkeys(["risk", "decay", "share"], padded(steps))
        | dict.fromkeys(["greatest", "event_risk", "totals"], length)
        | {"per_event": (columns + 1) * length},
        {"panel": LANES * rows, "by_block": LANES * (blocks + 1)},
    )
    record.arrays["sums"] = record.arrays["per_event"].reshape(columns + 1, length)
    record.arrays["targets"] = targets = addresses_of(record.arrays["sums"])
    floats = ("fraction", "tied_mass", "step_mass", "carries", "serves")
    wholes = ("stratum_starts", "event_row", "event_block", "step_row", "step_block")
    record.set(
        **{name: with_padding(getattr(line, name)) for name in floats},
        **{name: getattr(line, name) for name in wholes},
        event_mass=with_padding(line.mass[line.event_row]),
        event_columns=targets.ctypes.data + targets.itemsize,
        length=padded(rows),
        rows=rows,
        steps=steps,
        events=events,
        event_length=length,
        blocks=blocks,
        strata=len(line.stratum_starts) - 1,
        saturated=line.saturated,
    )
    return record


@cached
def _run(address: int, task: int, vectors: int, count: int) -> float:
    sets, addresses = open_risk_sets(address), indices_at(vectors)
    if task == LOSS:
        return risk_loss(sets, row_at(addresses[0]), row_at(addresses[1]), row_at(addresses[2]))
    if task == SUMS:
        sum_columns(sets, addresses + 1, count, row_at(addresses[0]))
    else:
        spread_sum(sets, row_at(addresses[1]), row_at(addresses[0]))
    return 0.0


class Risks:
    """Arrays by row are in the timeline's order."""

    def __init__(self, line: Timeline, eta: Floats) -> None:
        self._line, self._record = line, record_of(line, LANES - 1)
        vectors = with_padding(np.vstack([eta, eta, eta]))
        self.deviance = 2 * (self._call(LOSS, vectors) + line.saturated)
        self.residual, self.expected = vectors[1:, : len(eta)]
        self._totals = self._record.arrays["totals"][: len(line.event_row)]

    @property
    def log_totals(self) -> Floats:
        """For each event, the logarithm of the sum of mass·exp η over its set."""
        return np.log(self._totals) + self._record.arrays["greatest"][self._line.event_block]

    def means(self, x: Floats) -> Floats:
        """[event, column]: each column's mean over the event's set, weighted by the risks."""
        means = np.empty((x.shape[1], len(self._totals)))
        for first in range(0, x.shape[1], LANES - 1):
            part = x.T[first : first + LANES - 1]
            self._call(SUMS, with_padding(np.vstack([np.ones(len(x)), part])), len(part))
            sums = self._record.arrays["sums"][1 : len(part) + 1, : len(self._totals)]
            means[first : first + len(part)] = sums / self._totals
        return means.T

    def spread(self, values: Floats) -> Floats:
        """For each row, the sum of the events' values times its expected part in each."""
        vectors = np.zeros((2, self._record.fields["length"]))
        vectors[0, : len(values)] = values * self._line.tied_mass / self._totals
        self._call(SPREAD, vectors)
        return vectors[1, : len(self.residual)]

    def _call(self, task: int, vectors: Floats, count: int = 0) -> float:
        addresses = addresses_of(vectors)
        return _run(self._record.address, task, addresses.ctypes.data, count)
