"""Weigh a result's models by a criterion, to see which columns matter and to predict."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError

if TYPE_CHECKING:
    from parsubset.results.result import Result

# A lighter model changes no digit of the average, so it is not fitted and its gaps cost no rows.
NEGLIGIBLE_WEIGHT = 1e-16


def weighing_criterion(result: "Result", criterion: str | None) -> str:
    """The criterion asked for, else the one searched by, else BIC."""
    if criterion == "adj_r2":
        raise InputError("adjusted R² gives models no weights; use aic, aicc, bic or cp")
    if criterion is not None:
        return criterion
    return "bic" if result.criterion in (None, "adj_r2") else str(result.criterion)


def weights(result: "Result", criterion: str | None, top: int | None) -> tuple[Ints, Floats]:
    """The table's best rows by the criterion, and their weights exp(−Δ/2), which sum to 1."""
    if top is not None and (not isinstance(top, int | np.integer) or top < 1):
        raise InputError(f"top must be a whole number of at least 1, not {top!r}")
    criterion = weighing_criterion(result, criterion)
    rows = result.leaders(criterion)[:top]
    scores = result.scores(criterion)[rows]
    values = scores if criterion == "cp" else result.n * np.log(scores)
    likelihoods = np.exp((values[0] - values) / 2)
    return rows, likelihoods / likelihoods.sum()


def importance(result: "Result", criterion: str | None, top: int | None) -> pd.DataFrame:
    """Each column's frequency and weight, the weightiest first."""
    rows, shares = weights(result, criterion, top)
    members = result.standings.members[rows]
    columns = {"frequency": members.mean(axis=0), "weight": np.minimum(shares @ members, 1)}
    table = pd.DataFrame(columns, pd.Index(result.names, name="predictor"))
    return table.sort_values(["weight", "frequency"], ascending=False, kind="stable")


def predict(result: "Result", new: Any, criterion: str | None, top: int | None) -> Floats:
    """The weighted mean of the models' predictions."""
    rows, shares = weights(result, criterion, top)
    rows = rows[shares > NEGLIGIBLE_WEIGHT]
    slopes, means = np.zeros(len(result.names)), result.training.reduction.means
    for row, share in zip(rows, shares, strict=False):
        model = result.model_at(row)
        slopes[model.columns] += share * model.slopes
    used = np.flatnonzero(result.standings.members[rows].any(axis=0))
    x = result.training.encoding.transform(new, used)
    return means[-1] + (x - means[used]) @ slopes[used]
