"""A model refitted in statsmodels, which has the robust errors and the diagnostics."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.results.training import Training


def fit_in_statsmodels(training: Training, columns: Ints, options: dict[str, Any]) -> Any:
    import statsmodels.api as sm

    rows, family = training.require_rows("to_statsmodels"), training.family
    x = pd.DataFrame(
        rows.columns(columns), rows.labels, [training.encoding.names[j] for j in columns]
    )
    if training.intercept:
        x.insert(0, "Intercept", 1.0)
    if not x.shape[1]:
        raise InputError("statsmodels cannot fit a model without coefficients")
    if "groups" in options.get("cov_kwds", ()):
        options["cov_kwds"] = options["cov_kwds"] | {
            "groups": _groups(rows, options["cov_kwds"]["groups"])
        }
    if not family.has_intercept:
        return _cox(sm, rows, x, options)
    y = pd.Series(rows.y, x.index, name=training.response.name)
    if family.linear:
        y = y if rows.offset is None else y - rows.offset
        return (sm.OLS(y, x) if rows.weights is None else sm.WLS(y, x, rows.weights)).fit(**options)
    if rows.trials is not None:
        y = pd.DataFrame({"successes": y * rows.trials, "failures": (1 - y) * rows.trials})
    kind = sm.families.Binomial() if "binomial" in family.name else sm.families.Poisson()
    model = sm.GLM(y, x, kind, offset=rows.offset, var_weights=rows.weights)
    if not family.quasi:
        return model.fit(**options)
    # statsmodels' own "X2" leaves out the trials.
    dispersion = model.fit().pearson_chi2 / model.df_resid
    return model.fit(**{"scale": float(dispersion), "use_t": True} | options)


def _cox(sm: Any, rows: Design, x: pd.DataFrame, options: dict[str, Any]) -> Any:
    if rows.weights is not None:
        raise InputError("statsmodels has no Cox model with weights")
    if options.get("cov_type") == "cluster":  # its Cox model takes the groups directly
        del options["cov_type"]
        options["groups"] = options.pop("cov_kwds")["groups"]
    elif "groups" in options:
        options["groups"] = _groups(rows, options["groups"])
    time, event = rows.y.T
    return sm.PHReg(time, x, event, strata=rows.strata, offset=rows.offset, ties="efron").fit(
        **options
    )


def _groups(rows: Design, groups: Any) -> np.ndarray:
    """Codes for the rows that were fitted."""
    if np.ndim(groups) > 1:
        return np.column_stack([_groups(rows, some) for _, some in pd.DataFrame(groups).items()])
    if len(groups) == rows.n < rows.given:
        return pd.factorize(pd.Series(groups))[0]
    return rows.codes_of("groups", groups)
