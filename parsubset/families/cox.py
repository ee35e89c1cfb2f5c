"""Cox's proportional hazards, with Efron's ties. y has the times, events and any entries."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.blocks import Complete
from parsubset.data.response import Response, events, known_labels, not_negative, numbers
from parsubset.data.sample import Sample
from parsubset.data.table import Table, listed, meaning
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.families.base import Family, Layout, Predictor, Reading, mean_mass
from parsubset.families.measures import Outcome
from parsubset.families.survival import SAME_TIME, Baseline, Histories
from parsubset.families.timeline import Timeline

TIME, EVENT, ENTRY = 0, 1, 2
ANSWERS = {"no": 0, "n": 0, "f": 0, "yes": 1, "y": 1, "t": 1}
_TIMELINES: WeakKeyDictionary[Sample, Timeline] = WeakKeyDictionary()


def timeline_of(sample: Sample) -> Timeline:
    if sample not in _TIMELINES:
        (time, event, *entry), mass = sample.y.T, sample.mass / mean_mass(sample)
        _TIMELINES[sample] = Timeline.of(time, event, mass, sample.strata, *entry)
    return _TIMELINES[sample]


def risks_at(line: Timeline, eta: Floats) -> Any:
    from parsubset.families.risks import Risks  # imports Numba

    return Risks(line, eta)


class Cox(Family):
    """The deviance is −2 times the log partial likelihood."""

    name = "cox"
    title = "Cox regression with Efron's method for ties"
    ratio = "hazard ratio"
    widths = (1, 3)
    wanted = "a time and an event, as in Surv(time, event) or Surv(start, stop, event)"
    pairing = "Surv"
    takes_strata = True
    has_intercept = False
    counts_events = has_events = has_times = True
    corrects_clusters = False  # as in coxph and statsmodels

    def read(self, response: Response, rows: Complete) -> Reading:
        if len(response.variables) == 1:
            if response.pairing is None:
                raise InputError(f"the response must be {self.wanted}, but it has 1 column")
            event = np.ones(rows.y.size)
        else:
            first, *others = response.variables
            if first.cells(rows.y).dtype.kind == "b":  # as scikit-survival has them
                response = replace(response, variables=(*others, first))
            _refuse_lost_censoring(response.variables[-1], rows)
            if response.censored is None:
                event, labels = _status(response.variables[-1], rows.y, response.event)
                censored = labels[0] if len(labels) > 1 else None
                response = replace(response, event=labels[-1], censored=censored)
            else:
                labels = response.censored, response.event
                event = known_labels(response.variables[-1], rows.y, labels)
        variables = response.variables[:-1] or response.variables
        times = np.array([_times(variable, rows.y, len(variables) > 1) for variable in variables])
        *entry, time = _tied(times.ravel()).reshape(times.shape)
        if entry and (wrong := entry[0] >= time).any():
            fault = f"{variables[0].label!r} is {entry[0][wrong][0]:g}"
            raise rows.y.fault(fault, wrong, f"; it must be before its stop, {time[wrong][0]:g}")
        return response, {"y": np.column_stack([time, event, *entry])}

    def has_event(self, response: Response) -> bool:
        return len(response.variables) > 1

    def check(self, sample: Sample, response: Response) -> None:
        if not sample.y[:, EVENT].any():
            raise InputError(f"{response.names[-1]!r} has no events in the {sample.n:,} rows used")

    def comparable(self, sample: Sample) -> tuple[Ints, Ints]:
        line = timeline_of(sample)
        return line.order, line.strata

    def single_events(self, sample: Sample) -> Floats:
        return sample.y[:, EVENT]

    def sample_size(self, sample: Sample) -> int:
        return int(sample.y[:, EVENT].sum())

    evidence = sample_size

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        line, unit = timeline_of(sample), mean_mass(sample)
        zeros = np.zeros(len(line.order))
        return Layout(
            source=line.order,
            y=zeros,
            known=zeros,
            mass=line.mass,
            offset=sample.offsets[line.order],
            loadings=zeros[None] + 1,
            intercepts=np.empty((0, len(zeros))),
            start=np.empty(0),
            unit=unit,
            shift=2 * unit * (line.saturated + float(line.tied_mass.sum() * np.log(unit))),
            rounding=float(np.linalg.norm(line.tied_mass)),
            timeline=line,
        )

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def residuals(self, sample: Sample, eta: Floats) -> tuple[Floats, Floats]:
        """Martingale residuals, whose variance is the expected number of events."""
        line, expected = timeline_of(sample), np.zeros(sample.n)
        expected[line.order] = risks_at(line, eta[line.order, 0]).expected / line.mass
        return sample.y[:, EVENT] - expected, expected

    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        line, scores = timeline_of(sample), np.zeros((sample.n, 1 + x.shape[1]))
        risks, x = risks_at(line, eta[line.order, 0]), x[line.order]
        means, own = risks.means(x), risks.residual[:, None] * x
        tied_means = pd.DataFrame(means).groupby(line.event_block).transform("mean").to_numpy()
        own[line.event_row] -= line.mass[line.event_row, None] * tied_means
        for column, mean in zip(own.T, means.T, strict=True):
            column += risks.spread(mean)
        scores[line.order, 1:] = own * mean_mass(sample)
        return scores

    def hessian(self, layout: Layout, eta: Floats, x: Floats, outputs: Ints) -> Floats:
        assert layout.timeline is not None
        risks = risks_at(layout.timeline, eta)
        rows = np.sqrt(risks.expected)[:, None] * x
        means = np.sqrt(layout.timeline.tied_mass)[:, None] * risks.means(x)
        return rows.T @ rows - means.T @ means

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        """What the test rows add to the deviance (Verweij and van Houwelingen, 1993)."""
        values = eta(np.arange(sample.n))[:, :, 0]

        def deviances(rows: Ints) -> Floats:
            part = sample.take(rows, predictors=False)
            line, unit = timeline_of(part), mean_mass(part)
            found = [risks_at(line, one).deviance for one in values[rows[line.order]].T]
            return unit * (np.array(found) + 2 * line.tied_mass.sum() * np.log(unit))

        return (deviances(np.append(train, test)) - deviances(train))[None]

    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        histories = Histories.of(sample)
        return [histories.outcome_by(time, own) for time, own in risks.items()]

    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        """Of several times, `brier` is the mean."""
        found = {"concordance": Histories.of(sample).concordance(eta[:, 0])}
        scores = {f"brier, {outcome.name}": outcome.mean_square for outcome in outcomes}
        if scores:
            found["brier"] = float(np.mean(list(scores.values())))
        return found | scores if len(scores) > 1 else found

    def baseline(self, sample: Sample, eta: Floats) -> Baseline:
        """With Efron's rule for ties, as in survfit."""
        line, histories = timeline_of(sample), Histories.of(sample)
        steps = np.log(line.tied_mass) - risks_at(line, eta[line.order, 0]).log_totals
        first = np.flatnonzero(np.diff(line.event_block, prepend=-1))
        rows = line.order[line.event_row[first]]
        order = np.lexsort((histories.time[rows], histories.strata[rows]))
        strata, steps = histories.strata[rows[order]], np.logaddexp.reduceat(steps, first)[order]
        by_stratum = np.split(steps, np.flatnonzero(np.diff(strata)) + 1)
        logs = np.concatenate([np.logaddexp.accumulate(own) for own in by_stratum])
        ends = np.full(histories.strata.max() + 1, histories.time.min())
        np.maximum.at(ends, histories.strata, histories.time)
        return Baseline(strata, histories.time[rows[order]], logs, ends)

    def drift(self, sample: Sample, eta: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Grambsch and Therneau's, on the scale of Kaplan and Meier's curve as in cox.zph."""
        line = timeline_of(sample)
        risks, x = risks_at(line, eta[line.order, 0]), x[line.order]
        times, survival = Histories.of(sample)._replace(mass=np.ones(sample.n)).kaplan_meier()
        clock = 1 - survival[np.searchsorted(times, sample.y[line.order[line.event_row], TIME])]
        clock, means = clock - clock.mean(), risks.means(x)
        score = (clock * line.mass[line.event_row]) @ x[line.event_row]
        score -= (clock * line.tied_mass) @ means
        fixed, shared, own = (
            x.T * risks.spread(weights) @ x - means.T * (weights * line.tied_mass) @ means
            for weights in (clock**0, clock, clock**2)
        )
        covariance = own - shared @ np.linalg.lstsq(fixed, shared)[0]
        return score * mean_mass(sample), covariance * mean_mass(sample)

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        import statsmodels.api as sm

        if sample.weights is not None:
            raise InputError("statsmodels has no Cox model with weights")
        options = dict(options)
        groups = options.pop("cov_kwds", {}).get("groups")
        if options.pop("cov_type", None) not in (None, "cluster" if np.ndim(groups) else None):
            raise InputError(
                "statsmodels has robust errors for a Cox model only with cov_type='cluster' and "
                "cov_kwds={'groups': ...}; each row may be a group of its own"
            )
        time, event, *late = sample.y.T
        entry = np.nextafter(late[0], np.inf) if late else None  # there, it is at risk on entry
        model = sm.PHReg(
            time, x, event, entry, strata=sample.strata, offset=sample.offset, ties="efron"
        )
        fit = model.fit(**options)
        if groups is None:
            return fit
        if np.ndim(groups) > 1:
            raise InputError("a Cox model's errors can be clustered by one set of groups only")
        # Its own score residuals ignore Efron's rule, and are NaN for a row in no risk set.
        eta = x.to_numpy() @ fit.params + sample.offsets
        scores = self.scores(sample, eta[:, None], x.to_numpy())[:, 1:]
        moves = pd.DataFrame(scores).groupby(groups).sum().to_numpy() @ fit.cov_params()
        return type(fit)(model, fit.params, moves.T @ moves, covariance_type="robust")


def _times(variable: Variable, table: Table, any_origin: bool) -> Floats:
    """A duration counts in days."""
    if not variable.expression and (cells := variable.cells(table)).dtype.kind == "m":
        table = Table(pd.DataFrame({variable.label: cells / pd.Timedelta(days=1)}))
    return numbers(variable, table) if any_origin else not_negative(variable, table, "a time")


def _tied(times: Floats) -> Floats:
    """Times that differ only by rounding become the first of them."""
    distinct, places = np.unique(times, return_inverse=True)
    is_first = np.diff(distinct, prepend=-np.inf) > SAME_TIME * abs(distinct).mean()
    return distinct[is_first][is_first.cumsum() - 1][places]


def _status(variable: Variable, table: Table, positive: Any) -> tuple[Floats, tuple[Any, ...]]:
    """Whether each row has the event, and the labels with the event's last."""
    advice = "; the time comes first, and then the event"
    event, labels = events(variable, table, positive, advice)
    if positive is not None:
        return event, labels
    values = [ANSWERS.get(str(label).strip().lower(), meaning(str(label))) for label in labels]
    # Nobody need be censored, but a lone label must be known to be the event.
    if any(isinstance(value, str) for value in values) or values[0] == values[-1] != 1:
        fault = (
            "there are no events" if values == [0] else "name the event as positive (--positive)"
        )
        state = f"constant at {labels[0]!r}" if len(labels) == 1 else listed(labels)
        raise InputError(f"{variable.label!r} is {state} in the {table.size:,} rows used: {fault}")
    is_in_order = values[0] <= values[-1]  # type: ignore[operator]
    return (event, labels) if is_in_order else (1 - event, labels[::-1])


def _refuse_lost_censoring(status: Variable, rows: Complete) -> None:
    """A column such as the cause of death is empty for all who live, which would bias the fit."""
    if not rows.dropped or status.cells(rows.y).nunique() > 1:
        return
    for name in status.inputs:
        if not rows.given_y.cells(name).isin(rows.y.cells(name).unique()).all():
            raise InputError(
                f"every censored row, or every event, has a gap and would be lost: {rows.blame()}"
            )
