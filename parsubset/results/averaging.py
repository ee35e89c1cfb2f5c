"""Weigh models by a criterion: their ranking, each term's importance, and averages."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.fitting.estimate import Linear
from parsubset.options.kinds import Whole
from parsubset.options.shown import Kind, Per
from parsubset.results import predicting
from parsubset.results.model import Model
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of
from parsubset.search.incumbents import ABSENT, as_models

# A lighter model changes no digit of a prediction, so it is not fitted and its gaps cost no rows.
NEGLIGIBLE_WEIGHT = 1e-16


class Weights(NamedTuple):
    """Each term's share of the weight; and models that stand for all, with their log weights."""

    shares: Floats
    errors: Floats | float
    models: Ints
    logs: Floats


def totals(sets: Ints, shares: Floats, count: int) -> Floats:
    """For each of `count` terms, the summed shares of the sets that hold it."""
    sums = np.bincount(sets.ravel() - ABSENT, np.repeat(shares, sets.shape[1]), count + 1)
    return sums[1:].astype(float)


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
    return frame.sort_values(["weight", "frequency"], ascending=False, kind="stable")


def average(table: SubsetTable, weights: Weights) -> pd.DataFrame:
    estimates, design = table.fits_of(weights.models), table.design
    used = np.unique(weights.models[weights.models != ABSENT])
    names, first = tuple(design.encoding.names[j] for j in used), len(estimates[0].levels)
    labels = design.family.labels(design.response, names)[0 if design.has_intercept else first :]
    first, outputs = first * design.has_intercept, table.criteria.outputs
    coef, stderr = np.zeros((2, len(estimates), len(labels)))
    logs = np.full(coef.shape, -np.inf)  # where a model has the column
    for place, estimate in enumerate(estimates):
        model = Model(design, table.criteria, estimate, ridge=table.ridge)
        own = outputs * np.searchsorted(used, estimate.columns)[:, None] + np.arange(outputs)
        own = np.append(np.arange(first), first + own)
        coef[place, own], stderr[place, own] = model._coef, model._stderr
        logs[place, own] = weights.logs[place]
    frame = pd.DataFrame(index=pd.Index(labels, name="predictor"))
    frame["coef"], frame["stderr"] = _moments(coef, stderr, weights.logs[:, None])
    frame["coef_if_present"], frame["stderr_if_present"] = _moments(coef, stderr, logs)
    return frame


def predict(table: SubsetTable, weights: Weights, new: Any, kind: Kind, offset: Any) -> Floats:
    """The weighted mean of the models' predictions."""
    if kind == "class":
        raise InputError("classes cannot be averaged; use the probabilities")
    shares = softmax(weights.logs)
    counted = shares > NEGLIGIBLE_WEIGHT
    shares, linear = shares[counted], Linear.of(table.fits_of(weights.models[counted]))
    if kind == "link" or table.design.family.logarithmic:  # the averaged coefficients do it at once
        shares, linear = np.ones(1), linear.mixed(shares)
    return np.tensordot(predicting.predict(table.design, linear, new, kind, offset), shares, (1, 0))


@np.errstate(invalid="ignore")  # of infinite coefficients
def _moments(coef: Floats, stderr: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and its standard error, from the weights' logarithms."""
    weights = softmax(logs, axis=0)
    mean = np.where(weights > 0, weights * coef, 0).sum(axis=0)
    variances = stderr**2 + (coef - mean) ** 2
    return mean, np.sqrt(np.where(weights > 0, weights * variances, 0).sum(axis=0))
