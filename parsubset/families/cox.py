"""Cox's proportional hazards, with Efron's ties. y holds the times and the events."""

from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.families.base import Derivatives, Family, Predictor


class Timeline(NamedTuple):
    """The rows that are at risk at some event, in the order and blocks of `risk_sets`."""

    order: Ints
    edges: Ints
    carried: Floats
    mass: Floats
    event_mass: Floats
    fraction: Floats
    tied_mass: Floats
    saturated: float

    @classmethod
    def of(cls, design: Design, mass: Floats, rows: Ints | None = None) -> "Timeline":
        (time, event) = design.y.T
        strata = np.zeros(design.n, int) if design.strata is None else design.strata
        order = design.at_risk(np.arange(design.n) if rows is None else rows)
        order = order[np.lexsort([event[order], -time[order], strata[order]])]
        time = time[order]
        event = event[order] > 0
        strata = strata[order]
        mass = mass[order]
        continues = (event[1:] & (time[1:] == time[:-1]) & (strata[1:] == strata[:-1]))[
            : len(order)
        ]
        ends = np.flatnonzero(event & ~np.append(continues, False)[: len(order)]) + 1
        starts, before = np.append(0, ends), np.append(0, event.cumsum()[ends - 1])
        ties = np.diff(before)
        block = np.repeat(np.arange(len(ends)), ties)
        fraction = (np.arange(len(block)) - before[block] + 1) / ties[block]
        total = np.bincount(block, mass[event])[block]
        return cls(
            order,
            np.column_stack([starts, np.append(ends - ties, 0), before]).ravel(),
            np.append(0.0, np.diff(strata[starts[:-1]]) == 0),
            mass,
            mass * event,
            fraction,
            total / ties[block],
            float(total / ties[block] @ np.log(fraction * total)),
        )

    def record(self, columns: int) -> Any:
        """A `RiskSets` with room for the sums of so many columns."""
        from parsubset.compiled.columns import padded
        from parsubset.compiled.memory import Record
        from parsubset.families.risk_sets import RiskSets

        length = padded(len(self.order))
        events = padded(len(self.fraction))
        record = Record(RiskSets)
        record.allocate(
            dict.fromkeys(["risk", "scaled", "mass", "event_mass"], length)
            | dict.fromkeys(["decay", "totals", "per_event"], events)
            | {"event_columns": columns * events},
            {},
        )
        record.arrays["mass"][: len(self.mass)] = self.mass
        record.arrays["event_mass"][: len(self.mass)] = self.event_mass
        record.arrays["sums"] = record.arrays["event_columns"]
        record.set(event_columns=record.fields["event_columns"] + 8 * events * np.arange(columns))
        record.set(length=length, event_length=events, blocks=len(self.edges) // 3 - 1)
        record.set(
            **{
                name: getattr(self, name)
                for name in ("edges", "carried", "fraction", "tied_mass", "saturated")
            }
        )
        return record

    def at(self, eta: Floats, x: Floats) -> tuple[float, Floats, Floats]:
        """The deviance, each row's residual, and the Hessian in these columns."""
        from parsubset.compiled.memory import stride_for
        from parsubset.families.risk_sets import derivatives

        (n, count), used = x.shape, len(self.order)
        record, stride = self.record(count), stride_for(count)
        vectors = np.zeros((4 + count, record.fields["length"]))
        hessian = np.empty((count + 2, stride))
        residual = np.zeros(n)
        vectors[0, :used], vectors[3], vectors[4:, :used] = eta[self.order], 1, x[self.order].T
        addresses = vectors.ctypes.data + vectors.strides[0] * np.arange(len(vectors))
        loss = derivatives(
            record.address, addresses.ctypes.data, count, hessian.ctypes.data, stride
        )
        residual[self.order] = vectors[1, :used]
        return 2 * (loss + self.saturated), residual, hessian[:count, :count]


class Cox(Family):
    """The deviance is −2 times the log partial likelihood."""

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def derivatives(self, design: Design, eta: Floats) -> Derivatives:
        deviance, residual, _ = _timeline(design).at(eta[:, 0], eta[:, :0])
        return Derivatives(deviance, residual[:, None], None)

    def hessian(self, design: Design, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        return _timeline(design).at(eta[:, 0], x)[2]

    def held_out(self, design: Design, train: Ints, test: Ints, eta: Predictor) -> Floats:
        """What the test rows add to the deviance (Verweij and van Houwelingen, 1993)."""
        both, values = np.append(train, test), eta(np.arange(design.n))[:, :, 0]
        with_test = Timeline.of(design, design.mass, both)
        without = Timeline.of(design, design.mass, train)
        return np.array(
            [
                [
                    with_test.at(one, values[:, :0])[0] - without.at(one, values[:, :0])[0]
                    for one in values.T
                ]
            ]
        )

    def check(self, design: Design) -> None:
        if not design.y[:, 1].any():
            raise InputError(
                f"{design.response.names[1]!r} has no events in the {design.n:,} rows used"
            )

    def sample_size(self, design: Design) -> int:
        return int(design.y[:, 1].sum())


def _timeline(design: Design) -> Timeline:
    if "timeline" not in design.cache:
        design.cache["timeline"] = Timeline.of(design, design.mass)
    return design.cache["timeline"]
