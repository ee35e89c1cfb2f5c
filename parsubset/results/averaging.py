"""Weigh a table's models by a criterion: their ranking, and averages over them."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.options.kinds import Whole
from parsubset.options.shown import Kind
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion, column_of, default_criterion

# A lighter model changes no digit of an average, so it is not fitted and its gaps cost no rows.
NEGLIGIBLE_WEIGHT = 1e-16


def weighing_criterion(result: SubsetTable, criterion: Criterion | None) -> Criterion:
    if criterion == "adj_r2":
        raise InputError("adjusted R² gives models no weights; use aic, aicc, bic, ebic or cp")
    criterion = result.usual_criterion() if criterion is None else criterion
    return (
        default_criterion(result.training.encoding.candidates, result.n)
        if criterion == "adj_r2"
        else criterion
    )


def weights(
    result: SubsetTable, criterion: Criterion | None, top: int | None
) -> tuple[Ints, Floats]:
    """The table's best rows by the criterion, and their weights exp(−Δ/2), which sum to 1."""
    if top is not None:
        Whole("", 1).check("top", top)
    criterion = weighing_criterion(result, criterion)
    rows = result.leaders(criterion)[:top]
    scores = result.scores(criterion)[rows]
    likelihoods = np.exp((scores[0] - scores) / 2)
    return rows, likelihoods / likelihoods.sum()


def ranking(result: SubsetTable, criterion: Criterion | None) -> pd.DataFrame:
    criterion = weighing_criterion(result, criterion and result.answerable(criterion))
    (rows, shares), arrays = weights(result, criterion, None), result.arrays()
    scores, criteria = result.scores(criterion)[rows], result.criteria
    df, loss = result.df_and_loss
    columns = {
        "terms": arrays["terms"][rows],
        "df": criteria.parameters(df)[rows].astype(df.dtype),
        "loglik": criteria.log_likelihood(loss)[rows],
        column_of(criterion): result.values(criterion)[rows],
        "delta": scores - scores[0],
        "weight": shares,
        "proven": result.proven_by(criterion)[rows] & (result.criterion in (None, criterion)),
    }
    return pd.DataFrame(columns, rows)


def average(result: SubsetTable, criterion: Criterion | None, top: int | None) -> pd.DataFrame:
    rows, shares = weights(result, criterion, top)
    result.estimates(rows)  # fitted together
    used = np.unique(np.concatenate([result.columns_at(row) for row in rows]))
    coef, variance = np.zeros((2, len(rows), len(used) + 1))
    present, first = np.zeros(coef.shape, bool), int(not result.training.intercept)
    for place, row in enumerate(rows):
        model = result.model_at(row)
        own = np.append(0, 1 + np.searchsorted(used, model.columns))[first:]
        coef[place, own], variance[place, own], present[place, own] = (
            model.coef_array,
            model.stderr_array**2,
            True,
        )
    # Logarithms, since the models that hold a poor column may all have a weight that underflows.
    logs = -0.5 * result.scores(weighing_criterion(result, criterion))[rows, None]
    logs = np.where(present, logs, -np.inf)[:, first:]
    coef, variance, columns = coef[:, first:], variance[:, first:], {}
    for suffix, parts in ("", shares[:, None]), ("_if_present", np.exp(logs - logs.max(axis=0))):
        parts = parts / parts.sum(axis=0)
        with np.errstate(invalid="ignore"):
            mean = np.where(parts > 0, parts * coef, 0).sum(axis=0)
            spread = np.where(parts > 0, parts * (variance + (coef - mean) ** 2), 0).sum(axis=0)
        columns |= {f"coef{suffix}": mean, f"stderr{suffix}": np.sqrt(spread)}
    labels = ["Intercept", *(result.names[j] for j in used)][first:]
    return pd.DataFrame(columns, pd.Index(labels, name="predictor"))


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
    rows, shares = weights(result, criterion, top)
    rows, shares = rows[shares > NEGLIGIBLE_WEIGHT], shares[shares > NEGLIGIBLE_WEIGHT]
    linear = result.linear(rows)
    if kind == "link" or result.training.family.linear:  # one model does it
        linear = linear._replace(
            levels=shares[None] @ linear.levels, slopes=np.tensordot(shares, linear.slopes, 1)[None]
        )
        shares = np.ones(1)
    return result.training.predict(linear, new, kind, offset) @ shares
