"""One model in words: its coefficients with their tests, and its measures of fit."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.errors import InputError
from parsubset.report.headings import gaps_note, subject
from parsubset.report.page import Page, columns_of
from parsubset.report.rule_words import rules_note
from parsubset.report.text import cell, count, joined
from parsubset.search.criteria import Criteria

if TYPE_CHECKING:
    from parsubset.results.model import Model

MOST_NAMES = 12  # in a note
FEW_CLUSTERS = 30
PARAMETERS = {
    "theta": "θ",
    "group_variance": "variance between groups",
    "residual_variance": "within",
    "icc": "intraclass correlation",
}
ROBUST = "The weights are sampling weights, so the standard errors are robust."
SELECTION_CAVEAT = (
    "The standard errors and p-values ignore the selection: these predictors were chosen for "
    "fitting these rows well, so the p-values are too small. parsubset's `infer` gives valid ones."
)


def heading(model: Model) -> str:
    text = f"Model for {subject(model._design)}: {count(model.size, 'predictor')}"
    text += f", {count(model._design.n, 'row')}"
    return text if model.proven else text + " (not proven best)"


def page(model: Model) -> Page:
    notes = [*measures(model), *coding(model), *rules_note(model._design)]
    notes += [*gaps_note(model._design, model), "", *caveats(model, SELECTION_CAVEAT)]
    return Page(heading(model), columns_of(_coefficients(model), labels=True), notes)


def quasi_criteria(criteria: Criteria) -> str:
    """What the criteria are where there is no likelihood."""
    return (
        "These are quasi-criteria (QAIC): they divide the deviance by the dispersion of the model "
        f"with every candidate, {criteria.dispersion:.4g}."
    )


def errors_note(model: Model) -> list[str]:
    """How the standard errors differ from the usual ones."""
    if not (clusters := model._estimate.clusters):
        return [ROBUST] * (model._estimate.robust_root is not None)
    text = (
        f"The standard errors allow for {count(clusters, 'cluster')}, and the tests have "
        f"{clusters - 1:,} degrees of freedom. The criteria take the rows as independent."
    )
    return [
        text + " So few clusters may give errors that are too small." * (clusters < FEW_CLUSTERS)
    ]


def _coefficients(model: Model) -> pd.DataFrame:
    table = model.coef.to_frame()
    tested = not model.ridge and model.sigma > 0
    if tested:
        table["stderr"] = model.stderr
        table["z" if model._freedom == np.inf else "t"] = model.coef / model.stderr
        table["p-value"] = model.pvalues
    if model._design.family.ratio:
        table = table.join(model.ratios())
    elif tested:
        table = table.join(model.conf_int())
    if len(model.terms) > 1:
        with suppress(InputError):  # an old file may lack what it takes
            table["VIF"] = _beside_first_columns(model, model.vif, table.index)
    return table.rename(
        columns={"ratio": model._design.family.ratio, "low": "2.5%", "high": "97.5%"}
    )


def _beside_first_columns(model: Model, by_term: pd.Series, labels: pd.Index) -> pd.Series:
    assert model._constraints is not None
    owners = model._constraints.term_of[model.columns].repeat(model._criteria.outputs)
    first = np.unique(owners, return_index=True)[1] + model._first_slope
    cells = pd.Series(by_term.map("{:.2f}".format).to_numpy(), labels[first])
    return cells.reindex(labels, fill_value="")


def measures(model: Model) -> list[str]:
    family = model._design.family
    cells = {name: cell(name, value) for name, value in model.figures.items()}
    criteria = "AIC {aic}, AICc {aicc}, BIC {bic}".format(**cells)
    freedom = f"on {model.df_resid:.6g} degrees of freedom"
    if family.quasi:
        deviance = f"Deviance {cells['deviance']} {freedom}, dispersion {model.sigma**2:.4g}"
        return [deviance, criteria, quasi_criteria(model._criteria)]
    if parameters := model.parameters:
        words = (f"{PARAMETERS[name]} {value:.4g}" for name, value in parameters.items())
        return [f"Deviance {cells['deviance']}, {', '.join(words)}", criteria]
    if family.estimates_dispersion and not family.linear:
        return [
            f"Deviance {cells['deviance']} {freedom}, dispersion {model.sigma**2:.4g}",
            criteria,
        ]
    if family.counts_events:
        return [f"Deviance {cells['deviance']} with {count(model._criteria.n, 'event')}", criteria]
    if not family.linear:
        return [f"Deviance {cells['deviance']} {freedom}", criteria]
    if not model.rss:
        return ["This is an exact fit: RSS is zero to rounding, so there are no t-tests."]
    return [
        f"Residual standard error {model.sigma:.6g} {freedom}",
        "RSS {rss}, R² {r2}, adjusted R² {adj_r2}".format(**cells),
        criteria if np.isnan(model.figures["cp"]) else f"Cp {cells['cp']}, {criteria}",
    ]


def coding(model: Model, references: bool = True) -> list[str]:
    """What the factors' coefficients are measured against, and which columns have none."""
    notes, response = [], model._design.response
    if model._design.family.has_classes and model._criteria.outputs > 1:
        notes.append(f"Each class is compared with {response.classes[0]!r}.")
    if response.groups:
        groups = [
            f"{one.label} ({count(len(one.levels or ()), 'level')})" for one in response.groups
        ]
        notes.append(f"{'Random intercept' if response.random else 'Absorbed'}: {joined(groups)}.")
    if references and (levels := reference_levels(model)):
        notes.append(f"Reference levels: {joined([f'{x} = {y}' for x, y in levels.items()])}.")
    if left_out := _left_out(model):
        names = joined(left_out, MOST_NAMES)
        notes.append(f"Left out, since the other columns determine them: {names}.")
    return notes


def _left_out(model: Model) -> list[str]:
    encoding = model._design.encoding
    # A term that has its full set of columns does not lack its usual ones.
    in_full = {encoding.term_at(j) for j in np.intersect1d(model.columns, encoding.spare)}
    usual = np.setdiff1d(model._left_out, encoding.spare)
    return [encoding.names[j] for j in usual if encoding.term_at(j) not in in_full]


def reference_levels(model: Model) -> dict[str, str]:
    """For each factor, the one level that has no column."""
    encoding = model._design.encoding
    recipes = {encoding.recipes.get(name) for name in [*model.predictors, *_left_out(model)]}
    references = {}
    for label, variable in encoding.variables.items():
        levels = variable.levels or ()
        absent = [level for j, level in enumerate(levels) if ((label, j),) not in recipes]
        if len(absent) == 1 < len(levels):
            references[label] = absent[0]
    return references


def caveats(model: Model, on_selection: str) -> list[str]:
    if model.ridge:
        return [
            f"A ridge penalty of {model.ridge:g} shrinks the slopes to {model._estimate.df:.3g} "
            "effective degrees of freedom, so they have no plain tests or intervals."
        ]
    notes = [*errors_note(model), on_selection]
    if not model.infinite:
        return notes
    separation = (
        f"Separation makes these coefficients infinite: {joined(model.infinite)}. They have no "
        "Wald test, and the deviance is its infimum. A ridge penalty would keep them finite."
    )
    return [separation, *notes]
