"""A model's predictions beside what happened, on its own rows or on others."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.design.preparing import read_other_rows
from parsubset.errors import InputError
from parsubset.families.measures import Outcome
from parsubset.families.survival import Histories
from parsubset.fitting.calibration import calibration_slope
from parsubset.fitting.wald import tail
from parsubset.io.messages import listed, warn
from parsubset.results.coefficients import table_of_tests
from parsubset.results.predicting import as_times

if TYPE_CHECKING:
    from parsubset.results.model import Model

RISK_GROUPS = ("Low risk", "Middle risk", "High risk")
CURVE_POINTS = 200
FOLLOWED = 0.95  # a group's curves end once this share has left it, since the rest are too few
MOST_AVERAGED = 5_000  # rows in the mean of a group's curves
MOST_STRATA = 8  # that get a curve each


class Predictions(NamedTuple):
    design: Design  # of the rows, with the model's own family
    eta: Floats  # [row, output]
    outcomes: list[Outcome]
    is_maximum: bool  # whether these rows' likelihood is greatest at η, whatever its scale

    @classmethod
    def of(
        cls, model: Model, design: Design, eta: Floats, times: Floats | None = None
    ) -> Predictions:
        risks = {}
        if times is not None:
            survival = model._baseline.survival(eta[:, 0], _strata(model, design), times)
            risks = dict(zip(times.tolist(), 1 - survival.T, strict=True))
        is_own = design.rows is model._design.rows and bool(model.size)
        is_maximum = is_own and design.intercept and not (model.ridge or design.response.groups)
        design = replace(design, family=model._family)
        outcomes = design.family.outcomes(design.response, design.sample, eta, risks)
        return cls(design, eta, outcomes, is_maximum)

    def measures(self) -> dict[str, float]:
        found = self.design.family.measures(self.design.sample, self.eta, self.outcomes)
        slope = 1.0 if self.is_maximum else calibration_slope(self.design, self.eta)
        return found | {"calibration_slope": slope}


def on_rows(model: Model, data: Any, times: Any, needs_outcomes: bool = False) -> Predictions:
    """By default on those that were fitted."""
    design = _rows(model, data)
    if design.dropped and data is not None:
        gaps = listed(design.gaps.worst_first())
        total = design.dropped + design.n
        warn(f"{design.dropped:,} of {total:,} rows are left out, for a gap in {gaps}")
    eta = model._linear().on(design.sample)[:, 0]
    return Predictions.of(model, design, eta, times_for(design, times, needs_outcomes))


def times_for(design: Design, times: Any, needs_outcomes: bool) -> Floats | None:
    """Checked against the rows. Survival has outcomes only by some time."""
    if times is None and not (needs_outcomes and design.family.has_times):
        return None
    design.family.require_times("times")
    histories = Histories.of(design.sample)
    if times is None:
        return np.quantile(histories.time, [0.5], method="lower")
    for time in (times := as_times(times)):
        if not histories.outcome_by(time, histories.time).weights.any():
            raise InputError(
                f"no row is at risk at the time {time:g}; their follow-up ends at "
                f"{histories.time.max():g}"
            )
    return times


def hazards_test(model: Model) -> pd.DataFrame:
    design, estimate = model._design, model._estimate
    design.family.require_times("the test of proportional hazards")
    if model.ridge or model.infinite or not model.size:
        raise InputError("the test of proportional hazards needs finite, unpenalised coefficients")
    eta = model._eta("the test of proportional hazards")
    x = (design.sample.columns(model.columns) - estimate.centre) / estimate.spread
    score, covariance = design.family.drift(design.sample, eta, x)
    rows = {}
    for term, own in (model._slopes_by_term | {"GLOBAL": np.arange(model.size)}).items():
        statistic = float(score[own] @ np.linalg.lstsq(covariance[np.ix_(own, own)], score[own])[0])
        rows[term] = len(own), statistic, tail(statistic, len(own), np.inf)
    return table_of_tests(rows)


def survival_curves(model: Model, data: Any) -> dict[str, pd.DataFrame]:
    """By time: `predicted` and `observed` in each group of risks; without rows, the baseline."""
    model._design.family.require_times("the plot of survival")
    baseline = model._baseline
    if data is None and model._design.rows is None:
        times = np.linspace(min(baseline.times.min(), 0), baseline.ends.max(), CURVE_POINTS)
        names = [", ".join(own) for own in model._design.response.stratum_labels][:MOST_STRATA]
        strata = np.arange(len(names) or 1)
        curves = baseline.survival(np.zeros(len(strata)), strata, times)
        return {
            name: pd.DataFrame({"predicted": curve}, times)[times <= end]
            for name, curve, end in zip(names or ["Mean row"], curves, baseline.ends, strict=False)
        }
    design = _rows(model, data)
    eta, strata = model._linear().on(design.sample)[:, 0, 0], _strata(model, design)
    histories = Histories.of(design.sample)
    times = np.linspace(min(histories.time.min(), 0), histories.time.max(), CURVE_POINTS)
    risks = 1 - baseline.survival(eta, strata, np.quantile(baseline.times, [0.5]))[:, 0]
    groups = (3 * (pd.Series(risks).rank().to_numpy() - 0.5) // len(risks)).astype(int)
    found = {}
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        own, some = (
            Histories.of(design.sample.take(rows, predictors=False)),
            rows[:: 1 + len(rows) // MOST_AVERAGED],
        )
        steps, observed = own.kaplan_meier()
        curves = baseline.survival(eta[some], strata[some], times)
        columns = {
            "predicted": np.average(curves, axis=0, weights=histories.mass[some]),
            "observed": observed[np.searchsorted(steps, times, side="right")],
        }
        name = RISK_GROUPS[group] if np.ptp(groups) else "All rows"
        found[name] = pd.DataFrame(columns, times)[times <= np.quantile(own.time, FOLLOWED)]
    return found


def _rows(model: Model, data: Any) -> Design:
    if data is not None:
        return read_other_rows(data, model._design, model.columns)
    model._design.require_rows("judging a model on the rows that were fitted")
    return model._design


def _strata(model: Model, design: Design) -> Ints:
    """The rows' places in the model's baseline."""
    codes, labels = design.sample.strata, design.response.stratum_labels
    if codes is None:
        return np.zeros(design.n, int)
    places = model._design.response.places_of_strata(labels)
    if places.min() < 0:
        name = listed(labels[places.argmin()])
        raise InputError(f"the stratum {name} was not fitted, so it has no baseline hazard")
    return places[codes]
