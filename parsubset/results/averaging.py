"""Weigh a table's models by a criterion: their ranking, and averages over them."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.options.kinds import Whole
from parsubset.options.shown import Kind
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of, default_criterion

# A lighter model changes no digit of a prediction, so it is not fitted and its gaps cost no rows.
NEGLIGIBLE_WEIGHT = 1e-16


def weighing_criterion(result: SubsetTable, criterion: Criterion | None) -> Criterion:
    """The one given, or the result's usual one if that gives weights."""
    if criterion == "adj_r2":
        raise InputError("adjusted R² gives models no weights; use aic, aicc, bic, ebic or cp")
    if criterion is not None:
        return criterion
    if result.criterion == "adj_r2":
        return default_criterion(result.training.encoding.candidates, result.n)
    return result.usual_criterion()


def log_weights(
    result: SubsetTable, criterion: Criterion | None, top: int | None
) -> tuple[Ints, Floats]:
    """The table's best rows by the criterion, and −Δ/2 for each."""
    if top is not None:
        Whole("", 1).check("top", top)
    criterion = weighing_criterion(result, criterion)
    rows = result.leaders(criterion)[:top]
    scores = result.scores(criterion)[rows]
    return rows, (scores[0] - scores) / 2


def ranking(result: SubsetTable, criterion: Criterion | None) -> pd.DataFrame:
    result.answerable(criterion)
    criterion = weighing_criterion(result, criterion)
    rows, logs = log_weights(result, criterion, None)
    df, loss = result.df_and_loss
    columns = {
        "terms": result.terms[rows],
        "df": result.criteria.parameters(df[rows]).astype(df.dtype),
        "loglik": result.criteria.log_likelihood(loss[rows]),
        column_of(criterion): result.values(criterion)[rows],
        "delta": 2 * abs(logs),
        "weight": softmax(logs),
        "proven": result.proven_by(criterion)[rows],
    }
    return pd.DataFrame(columns, rows)


def average(result: SubsetTable, criterion: Criterion | None, top: int | None) -> pd.DataFrame:
    rows, logs = log_weights(result, criterion, top)
    result.estimates(rows)  # together is quicker than one by one
    used = result.columns_in(rows)
    labels = [result.names[j] for j in used]
    lead = int(result.training.intercept)
    if lead:
        labels.insert(0, "Intercept")
    coef, stderr = np.zeros((2, len(rows), len(labels)))
    present = np.zeros(coef.shape, bool)
    for place, row in enumerate(rows):
        model = result.model_at(row)
        own = np.append(np.arange(lead), lead + np.searchsorted(used, model.columns))
        coef[place, own] = model.coef_array
        stderr[place, own] = model.stderr_array
        present[place, own] = True
    table = pd.DataFrame(index=pd.Index(labels, name="predictor"))
    table["coef"], table["stderr"] = _moments(coef, stderr, logs[:, None])
    if_present = _moments(coef, stderr, np.where(present, logs[:, None], -np.inf))
    table["coef_if_present"], table["stderr_if_present"] = if_present
    return table


def predict(
    result: SubsetTable,
    new: Any,
    criterion: Criterion | None,
    top: int | None,
    kind: Kind,
    offset: Any,
) -> Floats:
    """The weighted mean of the models' predictions."""
    if kind == "class":
        raise InputError("classes cannot be averaged; use the probabilities")
    rows, logs = log_weights(result, criterion, top)
    weights = softmax(logs)
    counted = weights > NEGLIGIBLE_WEIGHT
    weights = weights[counted]
    linear = result.linear(rows[counted])
    if kind == "link" or result.training.family.linear:  # the averaged coefficients do it at once
        levels = np.tensordot(weights, linear.levels, 1)
        slopes = np.tensordot(weights, linear.slopes, 1)
        linear = linear._replace(levels=levels[None], slopes=slopes[None])
        weights = np.ones(1)
    return result.training.predict(linear, new, kind, offset) @ weights


@np.errstate(invalid="ignore")  # of infinite coefficients
def _moments(coef: Floats, stderr: Floats, logs: Floats) -> tuple[Floats, Floats]:
    """Each column's weighted mean and its standard error, from the weights' logarithms."""
    weights = softmax(logs, axis=0)
    mean = np.where(weights > 0, weights * coef, 0).sum(axis=0)
    variances = stderr**2 + (coef - mean) ** 2
    return mean, np.sqrt(np.where(weights > 0, weights * variances, 0).sum(axis=0))
