"""A model's linear predictor along each raw column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parsubset.data.landmarks import MOST_VALUES, Landmarks
from parsubset.data.table import Table

if TYPE_CHECKING:
    from parsubset.results.model import Model

MOST_CURVES = 6  # of one column, for the values of that which it interacts with
COLUMNS = ["column", "curve", "value", "effect", "low", "high"]


def table_of(model: Model, level: float) -> pd.DataFrame:
    encoding, outputs = model._design.encoding, model._criteria.outputs
    marks = {name: _landmarks(model, name) for name in encoding.needs(model.predictors)}
    usual = {name: _reference(model, name, own) for name, own in marks.items()}
    slopes = model._coef[model._first_slope :].reshape(model.size, outputs)
    root = model._root[model._first_slope :].reshape(model.size, outputs, model._root.shape[1])
    quantile = np.nan if model.ridge else model._quantile(level)
    classes = model._design.response.classes[-outputs:] if outputs > 1 else [""]
    parts = []
    for name, own in marks.items():
        for given, held in _curves(model, name, marks).items():
            rows = pd.DataFrame(usual | held | {name: [usual[name], *own.values]})
            x = encoding.transform(rows, model.columns)
            moves = x[1:] - x[0]
            is_moved = moves.any(axis=0)  # so that another term's infinity does no harm
            for output, label in enumerate(classes):
                with np.errstate(invalid="ignore"):
                    effect = moves[:, is_moved] @ slopes[is_moved, output]
                reach = quantile * np.linalg.norm(
                    moves[:, is_moved] @ root[is_moved, output], axis=1
                )
                curve = ", ".join(filter(None, [str(label), given]))
                cells = (
                    name,
                    curve,
                    pd.Series(own.values, dtype=object),
                    effect,
                    effect - reach,
                    effect + reach,
                )
                parts.append(pd.DataFrame(dict(zip(COLUMNS, cells, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=COLUMNS)


def _reference(model: Model, name: str, marks: Landmarks) -> Any:
    """That of the coefficients, if it has levels or two values; and otherwise its median."""
    variables = model._design.encoding.only(model.columns).variables.values()
    for variable in variables:
        if variable.levels and variable.inputs == (name,):
            is_first = variable.fields(Table(pd.DataFrame({name: marks.values})), [0])[:, 0]
            return marks.values[is_first.argmax()]
    return marks.values[0] if len(marks.values) == 2 else marks.quartiles[1]


def _landmarks(model: Model, name: str) -> Landmarks:
    design, estimate = model._design, model._estimate
    if (variable := design.encoding.variables.get(name)) and variable.levels:
        return Landmarks(list(variable.levels), [variable.levels[0]] * 3)
    if name in design.landmarks:
        return design.landmarks[name]
    if name not in model.predictors:
        design.require_rows(f"the effect of {name!r}")
    place = model.predictors.index(name)
    if design.rows is not None:
        return Landmarks.of(design.rows.columns(model.columns[[place]])[:, 0])
    mean, spread = float(estimate.centre[place]), float(estimate.spread[place])
    if np.isclose(spread**2, mean * (1 - mean)):
        return Landmarks([0.0, 1.0], [0.0] * 3)
    return Landmarks((mean + spread * np.linspace(-2, 2, MOST_VALUES)).tolist(), [mean] * 3)


def _curves(model: Model, name: str, marks: dict[str, Landmarks]) -> dict[str, dict[str, Any]]:
    """The values of the first column that this one interacts with, by their labels."""
    together = (model._design.encoding.needs([column]) for column in model.predictors)
    others = [other for some in together if name in some for other in some if other != name]
    if not others:
        return {"": {}}
    values, quartiles = marks[other := others[0]]
    values = values[:MOST_CURVES] if isinstance(values[0], str) or len(values) < 4 else quartiles
    return {f"{other} = {x if isinstance(x, str) else f'{x:.4g}'}": {other: x} for x in values}
