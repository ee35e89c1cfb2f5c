"""Weigh models by a criterion: their ranking, each term's importance, and averages."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.fitting.estimate import Estimate, Linear
from parsubset.fitting.squares import effects_of
from parsubset.io.messages import listed, warn
from parsubset.options.kinds import Whole
from parsubset.options.shown import Kind, Per
from parsubset.results import predicting
from parsubset.results.model import Model
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of
from parsubset.search.incumbents import ABSENT, as_models, totals
from parsubset.search.ranked import Stats

# A lighter model changes no digit of a prediction, so it is not fitted and its gaps cost no rows.
NEGLIGIBLE_WEIGHT = 1e-16
LIGHT_INFINITY = 1e-3  # the share of the weight below which infinite coefficients are left out


class Moments(NamedTuple):
    """Of least squares' coefficients over the models that have them. The intercept is last."""

    shares: Floats  # of those models
    mean: Floats
    stderr: Floats


class Weights(NamedTuple):
    """Each term's share of the weight; and models that stand for all, with their log weights."""

    shares: Floats
    errors: Floats | float
    models: Ints
    logs: Floats
    low: Floats | None = None  # the rest is only for all the models
    high: Floats | None = None
    sizes: Floats | None = None  # each size's share
    best: Ints | None = None  # models,
    best_shares: Floats | None = None
    criterion: Criterion | None = None
    g: float | None = None
    stats: Stats | None = None
    moments: Moments | None = None  # in place of `models` and `logs`


class Mixture(NamedTuple):
    """Linear predictors with their weights."""

    linear: Linear
    shares: Floats

    def predict(self, design: Design, new: Any, kind: Kind, offset: Any) -> Floats:
        if kind == "class":
            raise InputError("classes cannot be averaged; use the probabilities")
        linear, shares = self
        if kind == "link":
            shares, linear = np.ones(1), linear.mixed(shares)
        return np.tensordot(predicting.predict(design, linear, new, kind, offset), shares, (1, 0))


def digits(shares: pd.Series) -> pd.Series:
    """By which to sort, so that rounding does not decide the order of certain terms."""
    return shares.round(9).where(shares > 0.5, shares)


def log_weights(table: SubsetTable, criterion: Criterion, top: int | None) -> tuple[Ints, Floats]:
    """The table's best rows by the criterion, and −Δ/2 for each."""
    if top is not None:
        Whole("", 1).check("top", top)
    rows = table.leaders(criterion)[:top]
    scores = table.scores(criterion)[rows]
    return rows, (scores[0] - scores) / 2


def of_table(table: SubsetTable, criterion: Criterion, top: int | None) -> Weights:
    rows, logs = log_weights(table, criterion, top)
    sets = as_models([table.term_numbers(row) for row in rows])
    shares = totals(sets, softmax(logs), len(table.term_names))
    return Weights(shares, 0.0, table.found.models[rows], logs)


def ranking(table: SubsetTable, criterion: Criterion | None) -> pd.DataFrame:
    table.answerable(criterion)
    criterion = table.weighing_criterion(criterion)
    rows, logs = log_weights(table, criterion, None)
    df, loss = table.df_and_loss
    columns = {
        "terms": table.terms[rows],
        "df": table.criteria.parameters(df[rows]).astype(df.dtype),
        "loglik": table.criteria.log_likelihood(loss[rows]),
        column_of(criterion): table.values(criterion)[rows],
        "delta": 2 * abs(logs),
        "weight": softmax(logs),
        "proven": table.proven_by(criterion)[rows],
    }
    return pd.DataFrame(columns, rows)


def importance(table: SubsetTable, weights: Weights, rows: Ints, by: Per) -> pd.DataFrame:
    """`frequency` is among these rows."""
    names, encoding = table.term_names, table.design.encoding
    sets = as_models([table.term_numbers(row) for row in rows])
    columns = {
        "frequency": totals(sets, np.ones(len(rows)), len(names)) / len(rows),
        "weight": weights.shares.clip(0, 1),
        "error": weights.errors,
    }
    frame = pd.DataFrame(columns, pd.Index(names, name="term"))
    if by == "column":
        usual = np.delete(np.arange(len(encoding.names)), encoding.spare)
        frame = frame.iloc[table.constraints.term_of[usual]]
        frame.index = pd.Index(encoding.names, name="predictor")[usual]
    return frame.sort_values(["weight", "frequency"], ascending=False, kind="stable", key=digits)


def average(table: SubsetTable, weights: Weights) -> pd.DataFrame:
    design = table.design
    if weights.moments:
        used = np.flatnonzero(weights.moments.shares[:-1])
        shares, mean, stderr = (
            part[[-1] * design.has_intercept + [*used]] for part in weights.moments
        )
        absent = (1 - shares).clip(0)
    else:
        used, logs, coef, stderrs = _coefficients(table, weights)
        # Each has its own sum, since the rounding of 1 − shares could swamp a tiny variance.
        shares, absent = softmax(weights.logs) @ np.stack([np.isfinite(logs), np.isinf(logs)])
    labels = design.family.labels(design.response, tuple(design.encoding.names[j] for j in used))
    labels = labels[len(labels) - len(shares) :]
    if not weights.moments:
        mean, stderr = _moments(
            coef, stderrs, _without_light_infinities(coef, logs, weights, labels)
        )
    with np.errstate(invalid="ignore"):
        spread = np.sqrt(shares * (stderr**2 + absent * mean**2))
    columns = {"coef": shares * mean, "stderr": np.where(np.isinf(mean), np.inf, spread)}
    columns |= {"coef_if_present": mean, "stderr_if_present": stderr}
    return pd.DataFrame(columns, pd.Index(labels, name="predictor"))


def mixture(table: SubsetTable, weights: Weights) -> Mixture:
    design = table.design
    if weights.moments:
        used = np.flatnonzero(weights.moments.shares[:-1])
        slopes, own = (weights.moments.shares * weights.moments.mean)[used], design.reduction.means
        linear = Linear(used, own[used], own[None, -1:], slopes[None, :, None])
        if design.response.groups:
            grouping = design.grouping.only(used)
            effects = effects_of(slopes, own[-1], grouping)
            linear = linear._replace(effects=tuple(part[None] for part in effects))
        return Mixture(linear, np.ones(1))
    shares = softmax(weights.logs)
    counted = shares > NEGLIGIBLE_WEIGHT
    shares, linear = shares[counted], Linear.of(_fits(table, weights.models[counted], weights.g))
    if design.family.logarithmic:  # the averaged coefficients do it at once
        return Mixture(linear.mixed(shares), np.ones(1))
    return Mixture(linear, shares)


def _fits(table: SubsetTable, models: Ints, g: float | None) -> list[Estimate]:
    """Under Zellner's prior, with their posterior means and covariances."""
    fits, criteria = table.fits_of(models), table.criteria
    if g is None:
        return fits
    share, room = g / (1 + g), max(criteria.n - criteria.intercepts - 2, 1)
    return [
        fit._replace(
            slopes=share * fit.slopes,
            root=np.vstack([fit.root[:1], share**0.5 * fit.root[1:]]),
            pearson=share
            * (fit.loss + 1 / g)
            / room
            * (criteria.n - criteria.coefficients(fit.df)),
        )
        for fit in fits
    ]


def _coefficients(table: SubsetTable, weights: Weights) -> tuple[Ints, Floats, Floats, Floats]:
    """The columns in use; and [model, coefficient]: the log weight, the value and its error."""
    estimates, design = _fits(table, weights.models, weights.g), table.design
    used, outputs = np.unique(weights.models[weights.models != ABSENT]), table.criteria.outputs
    first = len(estimates[0].levels) * design.has_intercept
    coef, stderr = np.zeros((2, len(estimates), first + outputs * len(used)))
    logs = np.full(coef.shape, -np.inf)  # where a model lacks the column
    for place, estimate in enumerate(estimates):
        model = Model(design, table.criteria, estimate, ridge=table.ridge)
        own = outputs * np.searchsorted(used, estimate.columns)[:, None] + np.arange(outputs)
        own = np.append(np.arange(first), first + own)
        coef[place, own], stderr[place, own] = model._coef, model._stderr
        logs[place, own] = weights.logs[place]
    return used, logs, coef, stderr


def _without_light_infinities(
    coef: Floats, logs: Floats, weights: Weights, labels: Sequence[str]
) -> Floats:
    """The log weights, less those of infinite coefficients that count for next to nothing."""
    is_infinite = np.isinf(coef)
    shares = softmax(weights.logs) @ is_infinite
    is_light = (shares < LIGHT_INFINITY) & (np.isfinite(logs) & ~is_infinite).any(axis=0)
    for left_out, effect in (True, "is left out of its average"), (False, "makes its average so"):
        if len(own := np.flatnonzero(is_infinite.any(axis=0) & (is_light == left_out))):
            names = listed([labels[j] for j in own.tolist()])
            warn(
                f"the coefficient of {names} is infinite in models that "
                f"separate the responses and have up to {shares[own].max():.2g} of the weight, "
                f"and that {effect}; a ridge penalty keeps every coefficient finite"
            )
    return np.where(is_infinite & is_light, -np.inf, logs)


@np.errstate(invalid="ignore")  # of infinite coefficients
def _moments(coef: Floats, stderr: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and its standard error, from the weights' logarithms."""
    weights = softmax(logs, axis=0)
    mean = np.where(weights > 0, weights * coef, 0).sum(axis=0)
    variances = stderr**2 + (coef - mean) ** 2
    return mean, np.sqrt(np.where(weights > 0, weights * variances, 0).sum(axis=0))
