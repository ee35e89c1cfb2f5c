"""A model refitted in statsmodels, which has the robust errors and the diagnostics."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.results.training import Training

Options = dict[str, Any]


def fit_in_statsmodels(training: Training, columns: Ints, options: Options) -> Any:
    import statsmodels.api as sm

    rows = training.require_rows("`to_statsmodels`")
    names = [training.encoding.names[j] for j in columns]
    x = pd.DataFrame(rows.columns(columns), rows.labels, names)
    if training.intercept:
        x.insert(0, "Intercept", 1.0)
    if not x.shape[1]:
        raise InputError("statsmodels cannot fit a model without coefficients")
    if "cov_kwds" in options:
        options = options | {"cov_kwds": _with_own_groups(rows, options["cov_kwds"] or {})}
    if not training.family.has_intercept:
        return _cox(sm, rows, x, options)
    if not training.family.linear:
        return _glm(sm, rows, x, training.family, options)
    y = pd.Series(rows.shifted_y, x.index, name=training.response.name)
    model = sm.OLS(y, x) if rows.weights is None else sm.WLS(y, x, rows.weights)
    return model.fit(**options)


def _glm(sm: Any, rows: Design, x: pd.DataFrame, family: Family, options: Options) -> Any:
    y = pd.Series(rows.y, x.index, name=rows.response.name)
    if rows.trials is not None:
        y = pd.DataFrame({"successes": y * rows.trials, "failures": (1 - y) * rows.trials})
    kind = sm.families.Binomial() if "binomial" in family.name else sm.families.Poisson()
    model = sm.GLM(y, x, kind, offset=rows.offset, var_weights=rows.weights)
    if family.quasi:  # statsmodels' own scale, "X2", leaves out the trials
        dispersion = float(model.fit().pearson_chi2 / model.df_resid)
        options = {"scale": dispersion, "use_t": True} | options
    return model.fit(**options)


def _cox(sm: Any, rows: Design, x: pd.DataFrame, options: Options) -> Any:
    if rows.weights is not None:
        raise InputError("statsmodels has no Cox model with weights")
    options = _with_own_groups(rows, options)
    if "cov_type" in options:  # its Cox model takes the groups directly
        groups = options.pop("cov_kwds", {}).get("groups")
        if options.pop("cov_type") != "cluster" or groups is None:
            raise InputError(
                "statsmodels has robust errors for a Cox model only with cov_type='cluster' and "
                "cov_kwds={'groups': ...}; each row may be a group of its own"
            )
        options["groups"] = groups
    time, event = rows.y.T
    model = sm.PHReg(time, x, event, strata=rows.strata, offset=rows.offset, ties="efron")
    return model.fit(**options)


def _with_own_groups(rows: Design, options: Options) -> Options:
    """A copy, whose `groups` are codes for the rows that were fitted."""
    if options.get("groups") is None:
        return dict(options)
    return options | {"groups": _codes(rows, options["groups"])}


def _codes(rows: Design, groups: Any) -> np.ndarray:
    if np.ndim(groups) > 1:
        return np.column_stack([_codes(rows, some) for _, some in pd.DataFrame(groups).items()])
    if len(groups) == rows.n < rows.given:
        return pd.factorize(pd.Series(groups))[0]
    return rows.codes_of("groups", groups)
