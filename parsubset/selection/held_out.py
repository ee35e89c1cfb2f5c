"""Repeat a whole fit inside each fold, and score it on the rows that were held out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parsubset.api.methods import Method, fit_in_turn
from parsubset.arrays import Floats, Ints
from parsubset.data import reduce
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.design.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.fitting.estimate import Linear
from parsubset.io.messages import warn
from parsubset.options.paths import OnGrid
from parsubset.options.subsets import BestSubsets, ModelOptions, Stepwise, Where
from parsubset.results.validation import CrossValidation
from parsubset.selection.folds import Fold
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples

# One row is named if its loss is this many times that of all others, for this share of the models.
SWAMPING, SWAMPED_SHARE = 100, 0.25
# Folds are reduced once and merged if each has this many rows for a column.
TALL_FOLD = 6
# In a fold that lacks a rare level, models that differ in size on all the rows share one size.
# So many are then kept of each, lest the best of one size hide that of another.
RUNNERS_UP = 10


class Scored(NamedTuple):
    """What one fold says of each model. NaN stands for a model that its rows cannot fit."""

    totals: Floats  # the held-out loss
    worst_row: int | None  # the row that adds most to that, if rows have losses of their own
    worst_losses: Floats
    shortfall: str


def validate(
    name: str,
    methods: Sequence[Method],
    design: Design,
    folds: list[Fold],
    where: Where = IN_THIS_THREAD,
    on_outlier: Callable[[str], None] = warn,
) -> CrossValidation:
    """Cross-validate the models of these variants of one method together."""
    fits = tuple(fit_in_turn([method.changed(**vars(where)) for method in methods], design))
    quiet = [method.changed(**vars(IN_THIS_THREAD)) for method in methods]
    task = partial(_score_fold, quiet, fits, design)
    jobs = list(zip(folds, _training_triangles(methods[0], design, folds), strict=True))
    done, faults, interrupted = over_samples(task, jobs, "folds", where)
    for place, fault in faults.items():
        row = design.sample.kept[folds[place].test[0]] + 1
        raise InputError(f"without the fold that holds row {row}, {fault}")
    if interrupted and len(done) < 2:
        raise Interrupted(fits[0])

    scores = list(done.values())
    shares = fold_weights(design, [folds[place] for place in done])
    errors = np.array([one.totals for one in scores]) / shares[:, None]
    if np.isnan(errors).any(axis=0).all():
        raise InputError("no size has a model in every fold; use more folds, or smaller sizes")
    shortfalls = [one.shortfall for one in scores if one.shortfall]
    remarks = _outliers(design, scores)
    for remark in remarks:
        on_outlier(remark)
    if shortfalls:
        remarks.append(f"{len(shortfalls)} of the folds {shortfalls[0]}.")
    if interrupted:
        remarks.append(f"It was interrupted after {len(done)} of {len(folds)} folds.")
    checked = CrossValidation(name, fits, errors, shares, len(shortfalls), tuple(remarks))
    if interrupted:
        raise Interrupted(checked)
    return checked


def fold_weights(design: Design, folds: Sequence[Fold]) -> Floats:
    """The total weight of each fold's held-out rows."""
    return np.array([design.sample.mass[fold.test].sum() for fold in folds])


def mean_losses(linear: Linear, design: Design, fold: Fold) -> Floats:
    """Each model's error on the rows that the fold holds out."""
    return _losses(linear, design, fold).sum(axis=0) / fold_weights(design, [fold])


def _losses(linear: Linear, design: Design, fold: Fold) -> Floats:
    """[test row, model]. Cox's rows are coupled, and so have one total."""
    with np.errstate(over="ignore", invalid="ignore"):
        losses = design.family.fixed(linear.parameters).held_out(
            design.sample, *fold, partial(linear.on, design.sample)
        )
    return np.where(np.isnan(losses), np.inf, losses)


def _training_triangles(
    method: Method, design: Design, folds: list[Fold]
) -> Sequence[reduce.Triangle | None]:
    """Each fold's training rows as a triangle, where reducing every row only once pays."""
    k = len(design.encoding.names)
    is_search = isinstance(method.options, ModelOptions) and k <= MAX_DENSE_COLUMNS
    is_tall = all(len(fold.test) >= TALL_FOLD * k for fold in folds)
    if (
        is_search
        and is_tall
        and design.family.reduces
        and not (design.response.is_robust or design.response.groups or design.rules_need_rows)
        and _partition(folds, design.n)
    ):
        return list(reduce.all_but_each([design.take(fold.test).triangulate() for fold in folds]))
    return [None] * len(folds)


def _partition(folds: list[Fold], n: int) -> bool:
    """Whether each row is held out once, and fitted once in every other fold."""
    lists = [np.append(*fold) for fold in folds] + [np.concatenate([fold.test for fold in folds])]
    return all((np.bincount(rows, minlength=n) == 1).all() for rows in lists)


def _score_fold(
    methods: Sequence[Method],
    wholes: Sequence[Any],
    design: Design,
    job: tuple[Fold, reduce.Triangle | None],
) -> Scored:
    fold, triangle = job
    train = (
        design.take(fold.train)
        if triangle is None
        else design.reduced(reduce.standardise(triangle, design.intercept))
    )
    parts, shortfall = [], ""
    earlier: list[Any] = []
    for method, whole in zip(methods, wholes, strict=True):
        fit, places = _refit(_for_fold(method, whole, train, design.n), whole, train, *earlier)
        earlier = [fit]
        losses = _losses(fit._linear(), design, fold)
        absent = np.full((len(losses), 1), np.nan)  # the last column, which is −1 among the places
        parts.append(np.hstack([losses, absent])[:, places])
        shortfall = shortfall or fit._shortfall
    losses = np.hstack(parts)
    # On a scale of logarithms, so that one wild model does not choose the row alone.
    worst = int(np.log1p(np.nan_to_num(losses).clip(0)).sum(axis=1).argmax())
    row = int(fold.test[worst]) if len(losses) == len(fold.test) else None
    return Scored(losses.sum(axis=0), row, losses[worst], shortfall)


def _refit(method: Method, whole: Any, train: Design, *earlier: Any) -> tuple[Any, Ints]:
    """The fit to a fold's rows, and its row for each model of the whole fit, or −1."""
    fit = method.fit(train, *earlier)
    places = fit._counterparts(whole)
    if isinstance(method.options, BestSubsets) and train.rules.groups and len(fit.sizes):
        is_shifted = (fit.sizes[places] != whole.sizes) | (places < 0)
        if is_shifted[whole.sizes < train.n - 1].any():
            fit = method.changed(top=RUNNERS_UP).fit(train)
            places = fit._counterparts(whole)
    elif isinstance(method.options, Stepwise):
        # Terms of several columns make each walk skip other sizes. The step before stands in.
        skipped = (places < 0) & (whole.sizes < fit.sizes.max(initial=0))
        places = np.where(skipped, np.searchsorted(fit.sizes, whole.sizes) - 1, places)
    return fit, places


def _for_fold(method: Method, whole: Any, train: Design, n: int) -> Method:
    """A λ that weighs against a sum over the rows must be smaller in a fold to shrink as much."""
    options, share = method.options, train.n / n
    if isinstance(options, OnGrid):
        return method.changed(lambdas=whole.lambdas * share ** options.lambda_power())
    if isinstance(options, ModelOptions):
        # A fold that lacks a rare level has fewer columns for the same terms.
        min_size = 0 if train.rules.groups else options.min_size
        return method.changed(ridge=options.ridge * share, min_size=min_size)
    return method


def _outliers(design: Design, scores: list[Scored]) -> list[str]:
    """Name each row that decides the curve alone."""
    totals = np.array([one.totals for one in scores])
    remarks = []
    for place, (_, row, losses, _) in enumerate(scores):
        others = np.nansum(np.delete(totals, place, axis=0), axis=0)
        infinite = np.isinf(losses)
        # Beside a model that fits the other folds almost exactly, any loss would look huge.
        is_large = (losses > others[np.isfinite(others)].max(initial=0)) & (others > 0)
        swamped = infinite | (is_large & (losses / SWAMPING > others))
        if row is not None and (infinite.any() or swamped.mean() >= SWAMPED_SHARE):
            size = "infinite" if infinite.any() else f"{SWAMPING} times that of the other folds"
            remarks.append(
                f"The held-out error of row {design.sample.kept[row] + 1} is {size} for "
                f"{swamped.sum()} of the {len(losses)} models; check its values."
            )
    return remarks
