"""A model's own formula, fitted to other rows."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.data.blocks import Block
from parsubset.data.response import Response, inputs_of
from parsubset.data.table import meaning, places_among
from parsubset.design.preparing import block_of, prepare
from parsubset.errors import InputError
from parsubset.families.gaussian import Gaussian
from parsubset.fitting.fits import fit
from parsubset.io.messages import listed
from parsubset.results.model import Model
from parsubset.solvers.choice import choose_problem

CONSTANT = "__constant"  # stands in for the terms of the null model, since a design needs a column


def refit(model: Model, data: Any) -> Model:
    old, response = model._design, model._design.response
    frame = _frame(model, block_of(data, old))
    terms = old.encoding.formula_terms(np.union1d(model.columns, model._left_out))
    is_absorbed = bool(response.groups) and not response.random
    absorbed = [f"C({one.in_formula})" for one in response.groups] * is_absorbed
    others = [term for term in response.formula_terms() if term not in absorbed]
    design = prepare(
        f"{response.formula_side()} ~ {' + '.join([*(terms or [CONSTANT]), *others])}",
        data=frame if terms else frame.assign(**{CONSTANT: 0.0}),
        intercept=old.intercept,
        weights=response.weights,
        weights_are=response.weights and ("sampling" if response.sampling else "counts"),
        family=Gaussian() if response.groups else old.family,
        positive=response.event,
        own_coding=False,
        needs_rows=True,
        absorb=inputs_of(response.groups) if is_absorbed else None,
        cluster_by=next(iter(inputs_of(response.clusters)), None),
        groups=_groups(model),
    )
    _check_labels(response, design.response)
    problem = choose_problem(design, model.ridge)
    design, constraints = problem.design, problem.space.constraints
    span, every = design.reduction.span, np.arange(len(design.encoding.names) * bool(terms))
    columns = np.flatnonzero(span.varies) if model.ridge else span.basis
    (estimate,) = fit(design, [columns], model.ridge)
    names = design.encoding.term_names(constraints.term_of, design.rules.labels)
    return Model(
        design.snapshot(columns, np.inf),
        problem.criteria,
        estimate,
        np.setdiff1d(every, columns),
        constraints,
        terms=tuple(names[term] for term in sorted(constraints.terms_of(columns))),
        ridge=model.ridge,
        _refit=refit,
    )


def _check_labels(old: Response, new: Response) -> None:
    """Where the codes were 0 and 1 and are 1 and 2, the event's label has changed its meaning."""
    if old.event is None or old.non_event is None or new.non_event is None:
        return
    if meaning(str(old.non_event)) != meaning(str(new.non_event)):
        raise InputError(
            f"{old.names[-1]!r} has the unseen class {new.non_event!r}; the model knows "
            f"{listed([old.non_event, old.event])}"
        )


def _frame(model: Model, block: Block) -> pd.DataFrame:
    """The raw columns that it reads. Factors stay so, with their known levels first."""
    design, columns = model._design, {}
    response = design.response
    known = {name: one.levels for name, one in design.encoding.variables.items()}
    if design.family.has_classes:
        known[response.name] = tuple(map(str, response.classes))
    for name in model._inputs:
        table = block.y if name in inputs_of(response.variables) else block.x
        if name not in table.position:
            raise InputError(f"data lacks {name!r}; its columns are {listed(table.names)}")
        columns[name] = cells = table.cells(name).array
        if levels := known.get(name):
            codes, labels = table.factorized(name)
            places = places_among(levels, np.arange(len(labels)), labels)
            is_ordered = name == response.name or getattr(cells.dtype, "ordered", False)
            if name == response.name and (places < 0).any():
                continue  # only the column itself can say where a new class belongs
            order = np.argsort(places % (len(levels) + 1), kind="stable")
            as_met = pd.Categorical.from_codes(codes, labels, is_ordered)
            columns[name] = as_met.reorder_categories([labels[j] for j in order])
    return pd.DataFrame(columns, block.x.index)


def _groups(model: Model) -> dict[str, list[str]]:
    """Those of its terms that the user made of several."""
    encoding, outputs = model._design.encoding, model._criteria.outputs
    parts = {
        term: list(dict.fromkeys(map(encoding.term_at, model.columns[own // outputs].tolist())))
        for term, own in model._slopes_by_term.items()
    }
    return {term: names for term, names in parts.items() if names != [term]}
