"""Seeded rows with a response for each family, and statsmodels' fit of every model of them."""

from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit

from parsubset import best_subsets

TERMS = ("a", "b", "f", "g")


def _rows(n=120):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(50, 10, n)})
    rows["f"] = rng.choice(list("uvw"), n)
    rows["g"] = rng.choice(list("pq"), n)
    rows["site"] = rng.choice(list("ABCDEF"), n)
    rows["w"] = rng.uniform(0.2, 1.5, n)
    rows["years"] = rng.uniform(1, 4, n)
    eta = 0.6 * rows["a"] + 0.015 * (rows["b"] - 50) + 0.5 * (rows["f"] == "v")
    rows["y"] = eta + rng.normal(size=n)
    rows["state"] = np.where(rng.random(n) < expit(eta), "case", "well")
    rows["hits"] = rng.binomial(6, expit(eta / 2))
    rows["misses"] = 6 - rows["hits"]
    rows["visits"] = rng.poisson(rows["years"] * np.exp(eta / 2))
    rows["time"] = np.ceil(10 * rng.exponential(np.exp(-eta)))  # with ties
    rows["died"] = (rng.random(n) < 0.7).astype(int)
    return rows.set_axis([f"row {i}" for i in range(n)])


ROWS = _rows()
# The formula round the terms, and the options.
CASES = {
    "gaussian": ("y ~ {}", {}),
    "weighted": ("y ~ {}", {"weights": "w"}),
    "labels": ("state ~ {}", {"family": "binomial", "positive": "case"}),
    "trials": ("cbind(hits, misses) ~ {}", {"family": "binomial"}),
    "quasibinomial": ("cbind(hits, misses) ~ {}", {"family": "quasibinomial"}),
    "poisson": ("visits ~ {} + offset(log(years))", {"family": "poisson", "weights": "w"}),
    "quasipoisson": ("visits ~ {} + offset(log(years))", {"family": "quasipoisson"}),
    "cox": ("Surv(time, died) ~ {} + strata(site)", {"family": "cox"}),
}


def search(case, **more):
    formula, options = CASES[case]
    return best_subsets(formula.format(" + ".join(TERMS)), data=ROWS, **options | more)


@cache
def whole_table(case):
    """A result that lists every model."""
    return search(case, top=10)


class Reference(NamedTuple):
    fit: Any
    x: pd.DataFrame
    coef: pd.Series
    stderr: pd.Series
    loglik: float
    df: int  # as R counts the parameters


@cache
def references(case):
    """Each set of terms, and its fit."""
    sets = [terms for size in range(5) for terms in combinations(TERMS, size)]
    found = {terms: _reference(case, terms) for terms in sets}
    if case.startswith("quasi"):
        dispersion = found[TERMS].fit.scale
        for terms, model in found.items():
            found[terms] = model._replace(
                loglik=-_glm(case, model.x).fit().deviance / dispersion / 2
            )
    return found


def criterion_weights(case, criterion):
    """Each set's criterion and weight, best first."""
    n = ROWS["died"].sum() if case == "cox" else len(ROWS)
    models = references(case)
    df = np.array([model.df for model in models.values()])
    penalty = {"aic": 2, "aicc": 2 * n / (n - df - 1), "bic": np.log(n)}.get(criterion, criterion)
    values = penalty * df - 2 * np.array([model.loglik for model in models.values()])
    weights = np.exp((values.min() - values) / 2)
    table = pd.DataFrame(
        {"terms": list(models), "value": values, "weight": weights / weights.sum()}
    )
    return table.sort_values("value")


def _columns(terms):
    x = pd.DataFrame({"Intercept": 1.0}, ROWS.index)
    for term in terms:
        if term in "ab":
            x[term] = ROWS[term]
        else:
            for level in sorted(set(ROWS[term]))[1:]:
                x[f"{term}[T.{level}]"] = 1.0 * (ROWS[term] == level)
    return x


def _glm(case, x):
    if case == "labels":
        return sm.GLM(1.0 * (ROWS["state"] == "case"), x, sm.families.Binomial())
    if case in ("trials", "quasibinomial"):
        return sm.GLM(ROWS[["hits", "misses"]], x, sm.families.Binomial())
    weights = ROWS["w"] if case == "poisson" else None
    offset = np.log(ROWS["years"])
    return sm.GLM(ROWS["visits"], x, sm.families.Poisson(), offset=offset, var_weights=weights)


def _reference(case, terms):
    x = _columns(terms)
    if case == "cox":
        return _cox(x.drop(columns="Intercept"))
    if case in ("gaussian", "weighted"):
        fit = sm.WLS(ROWS["y"], x, ROWS["w"] if case == "weighted" else 1.0).fit()
        return Reference(fit, x, fit.params, fit.bse, fit.llf, x.shape[1] + 1)
    fit = _glm(case, x).fit(tol=1e-12)
    if case.startswith("quasi"):
        fit = _glm(case, x).fit(scale=float(fit.pearson_chi2 / fit.df_resid), use_t=True, tol=1e-12)
    return Reference(fit, x, fit.params, fit.bse, fit.llf, x.shape[1])


def _cox(x):
    def model(columns):
        return sm.PHReg(ROWS["time"], columns, ROWS["died"], strata=ROWS["site"], ties="efron")

    if x.empty:
        nothing = pd.Series(dtype=float)
        return Reference(None, x, nothing, nothing, model(ROWS[["a"]]).loglike(np.zeros(1)), 0)
    fit = model(x).fit()
    coef, stderr = pd.Series(fit.params, x.columns), pd.Series(fit.bse, x.columns)
    return Reference(fit, x, coef, stderr, fit.llf, x.shape[1])
