"""One model in words: its coefficients with their tests, and its measures of fit."""

import numpy as np
import pandas as pd

from parsubset.report.page import Page, columns_of
from parsubset.report.text import cell, count, joined
from parsubset.results.fit import Fit
from parsubset.search.criteria import Criteria

MOST_NAMES = 12  # in a note
SELECTION_CAVEAT = (
    "The standard errors and p-values ignore the selection: these predictors were chosen for "
    "fitting these rows well, so the p-values are too small. parsubset's `infer` gives valid ones."
)


def heading(fit: Fit) -> str:
    training = fit.training
    text = f"Model for {training.subject()}: {count(fit.size, 'predictor')}"
    text += f", {count(training.n, 'row')}"
    return text if fit.proven else text + " (not proven best)"


def page(fit: Fit) -> Page:
    notes = [*_measures(fit), *_coding(fit), "", *_caveats(fit)]
    return Page(heading(fit), columns_of(_coefficients(fit), labels=True), notes)


def quasi_criteria(criteria: Criteria) -> str:
    """What the criteria are where there is no likelihood."""
    return (
        "These are quasi-criteria (QAIC): they divide the deviance by the dispersion of the model "
        f"with every candidate, {criteria.dispersion:.4g}."
    )


def _coefficients(fit: Fit) -> pd.DataFrame:
    table = fit.coef.to_frame()
    tested = not fit.ridge and fit.sigma > 0
    if tested:
        table["stderr"] = fit.stderr
        table["t" if fit.estimates_dispersion else "z"] = fit.coef / fit.stderr
        table["p-value"] = fit.pvalues
    if fit.training.family.ratio:
        table = table.join(fit.ratios())
    elif tested:
        table = table.join(fit.conf_int())
    return table.rename(
        columns={"ratio": fit.training.family.ratio, "low": "2.5%", "high": "97.5%"}
    )


def _measures(fit: Fit) -> list[str]:
    family = fit.training.family
    cells = {name: cell(name, value) for name, value in fit.figures.items()}
    criteria = "AIC {aic}, AICc {aicc}, BIC {bic}".format(**cells)
    freedom = f"on {fit.df_resid:.6g} degrees of freedom"
    if family.quasi:
        deviance = f"Deviance {cells['deviance']} {freedom}, dispersion {fit.sigma**2:.4g}"
        return [deviance, criteria, quasi_criteria(fit.criteria)]
    if not family.has_intercept:
        return [f"Deviance {cells['deviance']} with {count(fit.criteria.n, 'event')}", criteria]
    if not family.linear:
        return [f"Deviance {cells['deviance']} {freedom}", criteria]
    if not fit.rss:
        return ["This is an exact fit: RSS is zero to rounding, so there are no t-tests."]
    return [
        f"Residual standard error {fit.sigma:.6g} {freedom}",
        "RSS {rss}, R² {r2}, adjusted R² {adj_r2}".format(**cells),
        criteria if np.isnan(fit.figures["cp"]) else f"Cp {cells['cp']}, {criteria}",
    ]


def _coding(fit: Fit) -> list[str]:
    """What the factors' coefficients are measured against, and which columns have none."""
    encoding = fit.training.encoding
    # A term that has its full set of columns does not lack its usual ones.
    in_full = {encoding.term_at(j) for j in np.intersect1d(fit.columns, encoding.spare)}
    usual = np.setdiff1d(fit.left_out, encoding.spare)
    left_out = [encoding.names[j] for j in usual if encoding.term_at(j) not in in_full]
    notes = []
    if references := _reference_levels(fit, [*fit.predictors, *left_out]):
        notes.append(f"Reference levels: {joined(references)}.")
    if left_out:
        names = joined(left_out, MOST_NAMES)
        notes.append(f"Left out, since the other columns determine them: {names}.")
    return notes


def _reference_levels(fit: Fit, names: list[str]) -> list[str]:
    """For each factor, the one level that has no column among these."""
    encoding = fit.training.encoding
    recipes = {encoding.recipes.get(name) for name in names}
    references = []
    for label, variable in encoding.variables.items():
        levels = variable.levels or ()
        absent = [level for j, level in enumerate(levels) if ((label, j),) not in recipes]
        if len(absent) == 1 < len(levels):
            references.append(f"{label} = {absent[0]}")
    return references


def _caveats(fit: Fit) -> list[str]:
    if fit.ridge:
        return [
            f"A ridge penalty of {fit.ridge:g} shrinks the slopes to {fit.estimate.df:.3g} "
            "effective degrees of freedom, so they have no plain tests or intervals."
        ]
    if not fit.infinite:
        return [SELECTION_CAVEAT]
    separation = (
        f"Separation makes these coefficients infinite: {joined(fit.infinite)}. They have no Wald "
        "test, and the deviance is its infimum. A ridge penalty would keep them finite."
    )
    return [separation, SELECTION_CAVEAT]
