"""A report's table of the model: levels under their term, with the term's joint test."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from parsubset.data.encoding import Encoding
from parsubset.errors import InputError
from parsubset.report import digits, summary
from parsubset.report.document import Document, Row
from parsubset.report.headings import gaps_note
from parsubset.report.rule_words import rules_note
from parsubset.report.text import joined

if TYPE_CHECKING:
    from parsubset.results.model import Model

SELECTION_CAVEAT = (
    "The standard errors, intervals and p-values ignore the selection. These terms were chosen for "
    "fitting these rows well, so the intervals are too narrow and the p-values too small. "
    "parsubset's infer allows for that by splitting the sample. Its p-values are valid if the "
    "{units} are independent, the family is right, and its searches seldom miss a term that "
    "matters."
)


def add(document: Document, model: Model) -> None:
    design = model._design
    ratio = f"{design.family.ratio}{' (95% CI)' * (not model.ridge)}"
    headings = ["class", "coefficient", "SE", "95% CI", ratio, "p", "joint test", "VIF"]
    if rows := list(_rows(model, ratio)):
        document.outline(rows, headings)
    notes = [
        *_meanings(model),
        f"{'. '.join(line.rstrip('.') for line in summary.measures(model))}.",
        *summary.coding(model, references=False),
        *_knots(model),
        *rules_note(design),
        *gaps_note(design, model),
    ]
    units = "clusters" if design.response.clusters else "rows"
    document.note(*notes, *summary.caveats(model, SELECTION_CAVEAT.format(units=units)))


def _rows(model: Model, ratio: str) -> Iterator[Row]:
    design, first, outputs = model._design, model._first_slope, model._criteria.outputs
    encoding, cells, of_terms = design.encoding, _cells(model, ratio), _of_terms(model)
    for label, own in zip(model._labels[:first], cells, strict=False):
        yield Row(f"Threshold {label}" if design.family.intercept_sign < 0 else label, own, "term")
    classes = design.response.classes[-outputs:] if outputs > 1 else [""]
    for term, slopes in model._slopes_by_term.items():
        names = [model.predictors[j] for j in slopes // outputs]
        if names == [term]:
            yield Row(term, cells[first + slopes[0]] | of_terms[term], "term")
            continue
        yield Row(term, of_terms[term], "term")
        if reference := _reference(model, names):
            yield Row(reference, {"coefficient": "reference"}, "level")
        for name, slope in zip(names, slopes, strict=True):
            own = cells[first + slope] | {"class": str(classes[slope % outputs])}
            if _in_a_basis(encoding, name):
                own[ratio] = own["p"] = ""
            label = "" if name == term or slope % outputs else _within(encoding, name, term)
            yield Row(label, own, "level")


def _cells(model: Model, ratio: str) -> list[dict[str, str]]:
    """For each coefficient."""
    table = model.coef.to_frame().assign(stderr=np.nan, low=np.nan, high=np.nan, p=np.nan)
    if is_tested := not model.ridge and model.sigma > 0:
        table = table.assign(stderr=model.stderr, p=model.pvalues, **model.conf_int())
    found = []
    for place, (coef, stderr, low, high, p) in enumerate(table.to_numpy().tolist()):
        places = digits.decimals(stderr, 3) if stderr > 0 else digits.decimals(coef, 4)
        cells = {"coefficient": digits.fixed(coef, places)}
        if is_tested:
            cells |= {"SE": digits.fixed(stderr, places), "p": digits.pvalue(p)}
        if model._design.family.ratio and place >= model._first_slope:
            with np.errstate(over="ignore"):
                cells[ratio] = digits.interval(*np.exp([coef, low, high]))
        elif is_tested and not model._design.family.ratio:
            cells["95% CI"] = f"{digits.fixed(low, places)} to {digits.fixed(high, places)}"
        found.append(cells)
    return found


def _of_terms(model: Model) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {term: {} for term in model._slopes_by_term}
    tests = pd.DataFrame() if model.ridge else model.anova().dropna().query("df > 1")
    for term, df, statistic, p in tests.itertuples():
        name = f"χ²({df})" if model._freedom == np.inf else f"F({df}, {model._freedom:.0f})"
        test = f"{name} = {digits.fixed(statistic, digits.decimals(max(statistic, 1), 3))}"
        found[term] = {"joint test": test, "p": digits.pvalue(p)}
    if len(found) > 1:
        with suppress(InputError):  # an old file may lack what it takes
            for term, value in zip(found, model.vif, strict=True):
                found[term]["VIF"] = digits.fixed(value, 2)
    return found


def _within(encoding: Encoding, name: str, term: str) -> str:
    """A column's name under its term: its levels, and its places in any bases."""
    recipe = encoding.recipe(name)
    if ":".join(label for label, _ in recipe) != term:  # the user's own group
        return name
    parts = []
    for label, number in recipe:
        variable = encoding.variables.get(label)
        if variable and variable.levels and number >= len(variable.levels):
            return name.removeprefix(term)  # a contrast
        if variable and variable.levels:
            parts.append(variable.levels[number])
        elif variable and _is_basis(encoding, label):
            parts.append(f"basis {number + 1}")
    return " × ".join(parts) or name


def _is_basis(encoding: Encoding, label: str) -> bool:
    variable = encoding.variables.get(label)
    if variable is None or variable.levels is not None:
        return False
    return any((label, 1) in recipe for recipe in encoding.recipes.values())


def _in_a_basis(encoding: Encoding, name: str) -> bool:
    """Such a column cannot move alone, so its ratio and its test mean nothing."""
    return any(_is_basis(encoding, label) for label, _ in encoding.recipe(name))


def _reference(model: Model, names: list[str]) -> str | None:
    """Of a term that is one factor."""
    labels = {label for name in names for label, _ in model._design.encoding.recipe(name)}
    return summary.reference_levels(model).get(labels.pop()) if len(labels) == 1 else None


def _meanings(model: Model) -> list[str]:
    encoding, sentences = model._design.encoding, []
    if not model.ridge and any(len(own) > 1 for own in model._slopes_by_term.values()):
        sentences.append("The joint test is Wald's, of all a term's coefficients.")
    if any(_in_a_basis(encoding, name) for name in model.predictors):
        sentences.append("A spline or polynomial is read from its curve, and not its coefficients.")
    if any(len(encoding.recipe(name)) > 1 for name in model.predictors):
        sentences.append(
            "A term that is also in an interaction has its effect and test where its partner is 0 "
            "or at its reference level."
        )
    if model._design.family.intercept_sign < 0:
        sentences.append(
            "The ratios are for a higher class. The log odds of being below a threshold are that "
            "threshold less the linear predictor."
        )
    return [" ".join(sentences)]


def _knots(model: Model) -> Iterator[str]:
    """Without these, a reader cannot rebuild a spline."""
    encoding = model._design.encoding.only(model.columns)
    for variable in encoding.variables.values():
        for call, memory in variable.state.items():
            if isinstance(memory, dict) and np.size(memory.get("knots", ())):
                knots = [f"{knot:.6g}" for knot in np.unique(memory["knots"])]
                yield f"With its ends, the knots of {call} are {joined(knots)}."
