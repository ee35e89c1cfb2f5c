"""Repeat a whole fit inside each fold, and score it on the rows that were held out."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parsubset.api.methods import Method
from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.families.base import Family
from parsubset.options.subsets import Where
from parsubset.results.path import Path
from parsubset.results.training import Linear
from parsubset.results.validation import CrossValidation
from parsubset.selection.folds import Fold
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples

# One row is named if its loss is this many times that of all others, for this share of the models.
SWAMPING, SWAMPED_SHARE = 100, 0.25


class Scored(NamedTuple):
    """One fold's mean loss for each model, and the test row that adds most to them."""

    errors: Floats
    worst_row: int
    worst_losses: Floats
    shortfall: str


def score(linear: Linear, family: Family, design: Design, fold: Fold) -> Scored:
    with np.errstate(over="ignore", invalid="ignore"):
        losses = family.held_out(design, *fold, partial(linear.on, design))
    losses[np.isnan(losses)] = np.inf
    worst = int(
        np.bincount(losses.argmax(axis=0), np.log1p(losses.max(axis=0).clip(0, 1e300))).argmax()
    )
    row = int(fold.test[worst]) if len(losses) == len(fold.test) else -1
    return Scored(losses.sum(axis=0) / design.mass[fold.test].sum(), row, losses[worst], "")


def validate(
    name: str,
    methods: Sequence[Method],
    design: Design,
    folds: list[Fold],
    where: Where = IN_THIS_THREAD,
) -> CrossValidation:
    """Cross-validate the models of these variants of one method together."""
    fits = tuple(method.changed(**vars(where)).fit(design) for method in methods)
    quiet = [method.changed(n_jobs=1, progress=False) for method in methods]
    parts = design.training_parts(
        [fold.train for fold in folds], [fold.test for fold in folds], methods[0].needs_rows
    )
    task = partial(_fold, quiet, fits, design)
    done, faults, interrupted = over_samples(
        task, list(zip(folds, parts, strict=True)), "folds", where
    )
    for place, fault in faults.items():
        raise InputError(
            f"without the fold that holds row {design.kept[folds[place].test[0]] + 1}, {fault}"
        )
    if interrupted and len(done) < 2:
        raise Interrupted(fits[0])
    errors, shares = (
        np.array([one.errors for one in done.values()]),
        np.array([design.mass[folds[place].test].sum() for place in done]),
    )
    if np.isnan(errors).any(axis=0).all():
        raise InputError("no size has a model in every fold; use more folds, or smaller sizes")
    shortfalls = [one.shortfall for one in done.values() if one.shortfall]
    remarks = [f"{len(shortfalls)} of the folds {shortfall}." for shortfall in shortfalls[:1]]
    remarks += [f"It was interrupted after {len(done)} of {len(folds)} folds."] * interrupted
    remarks += _outliers(design, list(done.values()), errors * shares[:, None])
    checked = CrossValidation(name, fits, errors, shares, len(shortfalls), tuple(remarks))
    if interrupted:
        raise Interrupted(checked)
    return checked


def _fold(
    methods: Sequence[Method], wholes: Sequence[Any], design: Design, job: tuple[Fold, Any]
) -> Scored:
    (fold, part), linears, places, shortfall = job, [], [], ""
    train = design.take(fold.train) if part is None else design.reduced(part)
    share = len(fold.train) / design.n
    for method, whole in zip(methods, wholes, strict=True):
        # These λ weigh against a sum over the rows, so the same shrinkage needs a smaller one.
        if not isinstance(whole, Path):
            method = method.changed(
                ridge=whole.ridge * share,
                min_size=0 if design.rules.groups else whole.request.min_size,
            )
        elif hasattr(method.options, "lambdas"):
            method = method.changed(lambdas=whole.lambdas * share ** method.options.lambda_power())
        fit = method.fit(train)
        linears.append(fit.linear())
        places.append(fit.counterparts(whole))
        shortfall = shortfall or fit.shortfall
    scores = [score(linear, wholes[0].training.family, design, fold) for linear in linears]
    worst = max(scores, key=lambda one: one.worst_losses.max(initial=0))
    errors = [np.append(one.errors, np.nan)[rows] for one, rows in zip(scores, places, strict=True)]
    losses = [
        np.append(one.worst_losses * (one.worst_row == worst.worst_row), 0)[rows]
        for one, rows in zip(scores, places, strict=True)
    ]
    return Scored(np.concatenate(errors), worst.worst_row, np.concatenate(losses), shortfall)


def _outliers(design: Design, scores: list[Scored], totals: Floats) -> list[str]:
    """Name a row that decides the curve alone."""
    remarks = []
    for place, (_, row, losses, _) in enumerate(scores):
        others = np.nansum(np.delete(totals, place, axis=0), axis=0)
        swamped = losses > SWAMPING * others
        if (
            row >= 0
            and len(scores) > 1
            and (np.isinf(losses).any() or swamped.mean() >= SWAMPED_SHARE)
        ):
            effect = (
                "infinite"
                if np.isinf(losses).any()
                else f"over {SWAMPING} times that of all other folds"
            )
            remarks.append(
                f"The held-out error of row {design.kept[row] + 1} is {effect} for "
                f"{(swamped | np.isinf(losses)).sum()} of the {len(losses)} models; check its values."
            )
            if design.is_whole:
                warnings.warn(remarks[-1], stacklevel=6)
    return remarks
