"""Survival curves, and the measures of predictions for censored times."""

from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data.sample import Sample
from parsubset.families.measures import TIED_DECIMALS, Outcome

# Times this close, as a share of their mean, differ only by rounding. coxph has the same.
SAME_TIME = float(np.sqrt(np.finfo(float).eps))


class Histories(NamedTuple):
    """A row is at risk after its entry, up to its time."""

    time: Floats
    event: Bools
    entry: Floats
    mass: Floats
    strata: Ints

    @classmethod
    def of(cls, sample: Sample) -> "Histories":
        time, event, *late = sample.y.T
        entry = late[0] if late else np.full(sample.n, -np.inf)
        strata = np.zeros(sample.n, int) if sample.strata is None else sample.strata
        return cls(time, event > 0, entry, sample.mass, strata)

    def kaplan_meier(self) -> tuple[Floats, Floats]:
        """The events' distinct times; and the survival before the first, and after each."""
        times, places = np.unique(self.time[self.event], return_inverse=True)

        def from_then_on(values: Floats) -> Floats:
            passed = np.searchsorted(times, values, side="right")
            return np.bincount(passed, self.mass, len(times) + 1)[::-1].cumsum()[-2::-1]

        at_risk = from_then_on(self.time) - from_then_on(self.entry)
        hazards = np.bincount(places, self.mass[self.event]) / at_risk
        return times, np.append(1, (1 - hazards.clip(max=1)).cumprod())

    def outcome_by(self, time: float, risks: Floats) -> Outcome:
        """The rows whose fate is known share Kaplan and Meier's steps, and so stand for the others.

        Without late entry these are the inverse probabilities of censoring of Graf and others.
        """
        times, survival = self.kaplan_meier()
        slack = SAME_TIME * abs(self.time).mean()
        has_failed = self.event & (self.time <= time + slack)
        has_lasted = ~has_failed & (self.entry < time + slack) & (self.time >= time - slack)
        last = np.searchsorted(times, time + slack, side="right")
        steps = np.where(has_failed, np.searchsorted(times, self.time), last)
        shares = np.append(-np.diff(survival[: last + 1]), survival[last])
        mass = self.mass * (has_failed | has_lasted)
        totals = np.bincount(steps, mass, last + 1)
        weights = mass * (shares / np.where(totals, totals, 1))[steps]
        is_known = has_lasted.any() or survival[last] < SAME_TIME
        return Outcome(f"event by {time:g}", 1.0 * has_failed, risks, weights * is_known)

    def concordance(self, eta: Floats) -> float:
        """Harrell's, within strata: the share of the pairs in which the greater η fails first."""
        from parsubset.families.pairs import lead_of  # imports Numba

        rows, events = np.arange(len(eta)), np.flatnonzero(self.event)
        # Going back in time, a row joins the risk set and leaves it again, and each event is
        # compared with the set. At one time rows leave, the censored join, and the events last.
        who = np.concatenate([rows, rows, events])
        when = np.concatenate([self.time, self.entry, self.time[events]])
        turn = np.concatenate([np.where(self.event, 3, 1), 0 * rows, 0 * events + 2])
        order = np.lexsort((turn, -when, self.strata[who]))
        who, turn = who[order], turn[order]
        joining, compared = self.mass[who] * [np.array([-1, 1, 0, 1])[turn], turn == 2]
        ranks = np.unique(eta.round(TIED_DECIMALS), return_inverse=True)[1][who]
        lead = lead_of(ranks, joining, compared)
        pairs = compared @ joining.cumsum()
        return float(1 + lead / pairs) / 2 if pairs > SAME_TIME * self.mass.min() ** 2 else np.nan


class Baseline(NamedTuple):
    """The cumulative hazard at η = 0, by stratum and then by time."""

    strata: Ints
    times: Floats
    log_hazards: Floats
    ends: Floats  # of each stratum's follow-up

    def survival(self, eta: Floats, strata: Ints, times: Floats) -> Floats:
        """[row, time]. A stratum of −1 is unknown."""
        reach = times + SAME_TIME * abs(self.times).mean()
        logs = np.full((strata.max(initial=0) + 2, len(times)), np.nan)
        for stratum in np.unique(strata[strata >= 0]):
            own = slice(*np.searchsorted(self.strata, [stratum, stratum + 1]))
            steps = np.append(-np.inf, self.log_hazards[own])
            logs[stratum] = steps[np.searchsorted(self.times[own], reach, side="right")]
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(eta[:, None] + logs[strata]))
