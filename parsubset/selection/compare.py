"""What each method gives up: its error on unseen rows, and its loss above the proven optimum."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.api.methods import Method
from parsubset.api.reading import family_of, read
from parsubset.design.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.options.declare import takes
from parsubset.options.paths import VpLasso
from parsubset.options.selection import Compare, Rule
from parsubset.options.subsets import SearchOptions, Where
from parsubset.results.comparison import Comparison
from parsubset.results.sequence import Curve
from parsubset.selection.contenders import contenders
from parsubset.selection.folds import (
    Arrangement,
    Fold,
    make_folds,
    reserved_columns,
    with_splitter_groups,
)
from parsubset.selection.held_out import fold_weights, mean_losses, validate
from parsubset.selection.optimum import Bound, Losses, against, bound_at, losses_of
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples


class Contest(NamedTuple):
    """All that a trial needs."""

    design: Design
    methods: dict[str, list[Method]]
    arrangement: Arrangement
    inner_folds: int
    rule: Rule


class Trial(NamedTuple):
    """One method, tuned without one fold or on all the rows."""

    model: Any  # kept only from all the rows
    shortfall: str
    outliers: Sequence[str] = ()  # remarks on rows that swamped the tuning
    error: float = np.nan  # on the fold
    losses: Losses = Losses(np.nan, np.nan)  # on all the rows


@takes(Compare)
def compare(options: Compare) -> Comparison:
    """Compare the methods by nested cross-validation, and against the best subset of each size.

    The default methods are best_subsets, stepwise, lasso, elastic_net, adaptive_lasso, ridge, pcr
    and vp_lasso, as far as they serve the family and the width of the data; with groups or factors
    also group_lasso, sparse_group_lasso and pc_lasso; and with `ridge`, or more columns than rows,
    ridge_subsets. There is lars too.

    Returns
    -------
    Comparison
        A row a method, and each method's model of all the rows.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> found = compare(x[:, :4], x[:, 1] + x[:, 4] / 2, methods=["best_subsets", "lasso"])
    >>> (found.table["above_optimum"] > 0).tolist()
    [False, True]
    """
    options = with_splitter_groups(options)
    design = read(options, reserved_columns(options), needs_rows=True)
    arrangement = Arrangement.of(design, options)
    design.family.check(design.sample, design.response)
    folds = make_folds(design, options.folds, arrangement)
    if options.inner_folds > (fewest := min(len(fold.train) for fold in folds)):
        raise InputError(
            f"inner_folds is {options.inner_folds}, but a fold leaves only {fewest} rows"
        )
    methods = contenders(design, options)
    contest = Contest(design, methods, arrangement, options.inner_folds, options.rule)
    trials, interrupted = _run_trials(contest, folds, Where.among(options))

    sizes = sorted({whole.model.size for whole, *_ in trials.values()})
    time_limit = 0 if interrupted else options.time_limit
    exact = SearchOptions.among(IN_THIS_THREAD, family=options.family, time_limit=time_limit)
    searches = over_samples(partial(bound_at, design, exact), sizes, "sizes", Where.among(options))
    bounds = {size: searches.values.get(place, Bound()) for place, size in enumerate(sizes)}
    comparison = _tabulate(contest, folds, trials, bounds)
    if interrupted or searches.interrupted:
        raise Interrupted(comparison)
    return comparison


def _run_trials(
    contest: Contest, folds: list[Fold], where: Where
) -> tuple[dict[str, list[Trial]], bool]:
    """Each finished method's trial on all the rows and then on each fold; and any interrupt."""
    jobs = [(name, fold) for name in contest.methods for fold in [None, *folds]]
    done, faults, interrupted = over_samples(partial(_trial, contest), jobs, "fits", where)
    for place, fault in faults.items():
        raise InputError(f"{jobs[place][0]}: {fault}")
    trials: dict[str, list[Trial]] = {}
    for place, trial in done.items():
        trials.setdefault(jobs[place][0], []).append(trial)
    trials = {name: some for name, some in trials.items() if len(some) > len(folds)}
    if not trials:
        raise KeyboardInterrupt
    return trials, interrupted


def _trial(contest: Contest, job: tuple[str, Fold | None]) -> Trial:
    """Tune and fit a method without the fold's rows, and only then look at them."""
    name, fold = job
    design = contest.design
    if name not in ("best_subsets", "stepwise"):
        design = design.without_spares()
        design = replace(design, family=family_of(contest.methods[name][0].options))
    if fold is None:
        trial = _tuned(contest, name, design, contest.arrangement)
        losses = losses_of(design, trial.model.columns, trial.model.deviance)
        return trial._replace(losses=losses)
    trial = _tuned(contest, name, design.take(fold.train), contest.arrangement.take(fold.train))
    (error,) = mean_losses(trial.model._linear(), design, fold)
    return trial._replace(model=None, error=float(error))


def _tuned(contest: Contest, name: str, rows: Design, arrangement: Arrangement) -> Trial:
    """The model that the method chooses from these rows."""
    methods = contest.methods[name]
    if name == "ridge_subsets":
        share = rows.n / contest.design.n
        methods = [method.changed(ridge=method.options.ridge * share) for method in methods]
    elif name == "elastic_net" and rows.family.linear:
        # An even mix for y in standard units; otherwise y's units would decide the mix.
        spread = float(rows.sample.shifted_y.std())
        methods = [methods[0].changed(l1_ratio=spread / (spread + 1))]
    elif isinstance(methods[0].options, VpLasso):  # it cross-validates itself
        path = methods[0].fit(rows)
        curve = Curve(path._figures["cv_error"], path._figures["cv_stderr"])
        return Trial(path.model(curve.choice(contest.rule, path._complexity)), path._shortfall)

    count = min(contest.inner_folds, arrangement.most_folds(rows))
    if count < 2:  # too few groups or times are left to follow
        arrangement, count = Arrangement(arrangement.seed), contest.inner_folds
    folds = arrangement.folds(rows, count)
    outliers: list[str] = []
    checked = validate(name, methods, rows, folds, on_outlier=outliers.append)
    shortfall = checked.fit._shortfall or ("fell short in tuning" if checked.unfinished else "")
    return Trial(checked.best(contest.rule), shortfall, outliers)


def _tabulate(
    contest: Contest, folds: list[Fold], trials: dict[str, list[Trial]], bounds: dict[int, Bound]
) -> Comparison:
    design, family = contest.design, contest.design.family
    rows, models, remarks = [], {}, []
    for name, (whole, *others) in trials.items():
        errors = np.array([[trial.error] for trial in others])
        (error,), (stderr,) = Curve.of(errors, fold_weights(design, folds))
        row = {"method": name, "error": error, "stderr": stderr, "size": whole.model.size}
        rows.append(row | against(whole.losses, bounds[whole.model.size], family))
        models[name] = whole.model
        if shortfalls := [trial.shortfall for trial in trials[name] if trial.shortfall]:
            remarks.append(f"Some fits of {name} {shortfalls[0]}.")
    swamped = [(name, whole.outliers[0]) for name, (whole, *_) in trials.items() if whole.outliers]
    remarks += [f"From tuning {name}: {remark}" for name, remark in swamped[:1]]
    if len(trials) < len(contest.methods):
        remarks.append("It was interrupted, so only the methods that were finished are here.")
    return Comparison(pd.DataFrame(rows), models, design.without_rows(), len(folds), tuple(remarks))
