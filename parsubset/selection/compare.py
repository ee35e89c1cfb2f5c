"""What each method gives up: its error on unseen rows, and its loss above the proven optimum."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.api import paths, steps  # noqa: F401  (importing a method registers it)
from parsubset.api.methods import Method, family_of, read
from parsubset.api.subsets import search
from parsubset.data.design import Design
from parsubset.data.rules import Rules
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.errors import InputError, Interrupted
from parsubset.options.declare import declared, takes
from parsubset.options.paths import METHODS, VpLasso
from parsubset.options.selection import Compare
from parsubset.options.subsets import SearchOptions, Where
from parsubset.results.comparison import Comparison
from parsubset.results.sequence import Curve
from parsubset.results.training import Training
from parsubset.selection import variable_clusters  # noqa: F401
from parsubset.selection.folds import Fold, at_random, make_folds, reserved_columns, takes_groups
from parsubset.selection.held_out import score, validate
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples
from parsubset.solvers.choice import choose_problem

# Methods that are another's with some options set.
PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "ridge_subsets": ("best_subsets", {}),
    "elastic_net": ("lasso", {"l1_ratio": 0.5}),
    "sparse_group_lasso": ("group_lasso", {"l1_ratio": 0.95}),
}
# LARS traces the lasso's path again, so it runs only on request.
USUAL = (
    "best_subsets",
    "stepwise",
    "lasso",
    "elastic_net",
    "adaptive_lasso",
    "ridge",
    "pcr",
    "vp_lasso",
)
FOR_GROUPS = ("group_lasso", "sparse_group_lasso", "pc_lasso")
QUADRATIC = ("best_subsets", "stepwise", "vp_lasso", "pc_lasso")  # in the number of columns
# Where no penalty is given, subsets try these shares of the rows, up to this size on wide data.
RIDGE_SHARES, WIDE_SIZE = (0.1, 0.3, 1.0), 10
SAME_LOSS = 1e-9  # two computations of one subset's loss agree far better than this


class Trial(NamedTuple):
    model: Any  # kept only from the fit to all the rows
    error: float
    shortfall: str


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
    if takes_groups(options.folds) and options.fold_groups is None:
        options = replace(options, fold_groups=options.groups, groups=None)
    design, where = (
        read(options, reserved_columns(options), own_coding=True).with_rows(),
        Where.among(options),
    )
    outer, chosen = make_folds(design, options.folds, options), _methods(design, options)
    if options.inner_folds > (fewest := min(len(fold.train) for fold in outer)):
        raise InputError(
            f"inner_folds is {options.inner_folds}, but a fold leaves only {fewest} rows"
        )
    jobs = [(name, fold) for name in chosen for fold in [None, *outer]]
    task = partial(_trial, design, chosen, (options.inner_folds, options.seed, options.rule))
    done, faults, interrupted = over_samples(task, jobs, "fits", where)
    for place, fault in faults.items():
        raise InputError(f"{jobs[place][0]}: {fault}")
    trials = {
        name: [done.get(place) for place, job in enumerate(jobs) if job[0] == name]
        for name in chosen
    }
    trials = {name: found for name, found in trials.items() if all(found)}
    if not trials:
        raise KeyboardInterrupt
    comparison = _tabulate(design, options, outer, trials, interrupted)
    if interrupted:
        raise Interrupted(comparison)
    return comparison


def _methods(design: Design, options: Compare) -> dict[str, list[Method]]:
    """Each method's variants, of which its tuning chooses one."""
    k, family, names = len(design.encoding.names), family_of(options), options.methods
    if names is None:
        names = [*USUAL, *FOR_GROUPS * bool(design.rules.groups)]
        names[1:1] = ["ridge_subsets"] * (options.ridge is not None or k > design.n)
        names = [
            name
            for name in names
            if _serves(name, options) and (k <= MAX_DENSE_COLUMNS or name not in QUADRATIC)
        ]
    listed = names if pd.api.types.is_list_like(names) and len(names) else [names]
    chosen = {}
    for name in (getattr(one, "__name__", str(one)) for one in listed):
        if name not in METHODS | PRESETS:
            raise InputError(f"methods must be among {', '.join(METHODS | PRESETS)}, not {name!r}")
        if not _serves(name, options):
            raise InputError(f"{name} is for least squares, not for family={family.name!r}")
        base, preset = _preset(name, options)
        # A quasi family has the estimates of its plain one.
        plain = (
            options.family
            if "subsets" in base or base == "stepwise"
            else options.family.removeprefix("quasi")
        )
        max_size = (
            WIDE_SIZE
            if options.max_size is None and k > design.n and "subsets" in name
            else options.max_size
        )
        method = Method(METHODS[base](None)).changed(
            **preset,
            family=plain,
            time_limit=options.time_limit,
            max_size=max_size,
            optimum=False,
            folds=options.inner_folds,
            seed=options.seed,
            groups=() if design.rules.groups else None,
        )
        ridges = np.multiply(RIDGE_SHARES, design.n) if options.ridge is None else options.ridge
        chosen[name] = [
            method.changed(ridge=ridge)
            for ridge in (np.unique(ridges)[::-1].tolist() if name == "ridge_subsets" else [0.0])
        ]
    return chosen


def _preset(name: str, options: Compare) -> tuple[str, dict[str, Any]]:
    if name == "ridge" and options.family != "gaussian":
        return "lasso", {"l1_ratio": 0.0}
    return PRESETS.get(name, (name, {}))


def _serves(name: str, options: Compare) -> bool:
    return options.family == "gaussian" or "family" in declared(METHODS[_preset(name, options)[0]])


def _trial(
    design: Design,
    chosen: dict[str, list[Method]],
    tuning: tuple[int, int, Any],
    job: tuple[str, Fold | None],
) -> Trial:
    """Tune and fit a method without the fold's rows, and only then look at them."""
    (name, fold), (folds, seed, rule) = job, tuning
    if name not in ("best_subsets", "stepwise"):
        design = design.with_blank_spares()
    train = design if fold is None else design.take(fold.train)
    methods = [
        method.changed(ridge=getattr(method.options, "ridge", 0) * train.n / design.n)
        for method in chosen[name]
    ]
    if name == "elastic_net" and methods[0].options.family == "gaussian":
        # An even mix for y in standard units; otherwise y's units would decide the mix.
        spread = float(train.shifted_y.std())
        methods = [methods[0].changed(l1_ratio=spread / (spread + 1))]
    if isinstance(methods[0].options, VpLasso):  # it cross-validates itself
        path = methods[0].fit(train)
        model = path.model(
            Curve(path.figures["cv_error"], path.figures["cv_stderr"]).choice(rule, path.complexity)
        )
        training, shortfall = path.training, path.shortfall
    else:
        checked = validate(name, methods, train, at_random(train, folds, seed))
        model, training = checked.best(rule), checked.fit.training
        shortfall = checked.fit.shortfall or "fell short in tuning" * bool(checked.unfinished)
    if fold is None:
        return Trial(model, np.nan, shortfall)
    return Trial(
        None, float(score(model.linear(), training.family, design, fold).errors[0]), shortfall
    )


def _tabulate(
    design: Design, options: Compare, folds: list[Fold], trials: dict[str, Any], interrupted: bool
) -> Comparison:
    family, models = family_of(options), {name: found[0].model for name, found in trials.items()}
    free = design.with_rules(
        Rules(design.rules.include)
    )  # the lasso may split a factor, so the optimum must too
    sizes = sorted({model.size for model in models.values()})
    exact = SearchOptions(
        family=options.family,
        time_limit=0 if interrupted else options.time_limit,
        **vars(IN_THIS_THREAD),
    )
    found = over_samples(
        partial(_optimum, free, exact), sizes, "searches", Where.among(options)
    ).values
    bounds = {size: found.get(place, (0.0, False)) for place, size in enumerate(sizes)}
    errors = np.array([[trial.error for trial in found[1:]] for found in trials.values()])
    curve = Curve.of(errors.T, np.array([design.mass[fold.test].sum() for fold in folds]))
    rows = [_against(free, options, model, *bounds[model.size]) for model in models.values()]
    table = pd.DataFrame({"method": list(trials), **curve._asdict()}).join(pd.DataFrame(rows))
    shortfalls = {
        name: next(filter(None, (trial.shortfall for trial in found)), "")
        for name, found in trials.items()
    }
    remarks = [f"Some fits of {name} {why}." for name, why in shortfalls.items() if why]
    remarks += [
        "It was interrupted, so only the methods that were finished are here."
    ] * interrupted
    return Comparison(table, models, Training.of(design, family), len(folds), tuple(remarks))


def _optimum(design: Design, options: SearchOptions, size: int) -> tuple[float, bool]:
    """A lower bound on the loss of this many columns, and whether it is the optimum."""
    problem = choose_problem(design, family_of(options), 0.0, size)
    size = min(size, problem.space.rank)
    table = search(design, replace(options, min_size=size, max_size=size), problem).table
    return (table["lower_bound"][0], table["proven"][0]) if len(table) else (0.0, False)


def _against(
    design: Design, options: Compare, model: Any, bound: float, proven: bool
) -> dict[str, Any]:
    family, columns = family_of(options), model.columns if model.size else np.arange(1)
    refit = np.nan
    if len(columns) <= MAX_DENSE_COLUMNS:
        problem = choose_problem(design.only(columns), family, 0.0, None)
        basis = problem.reduction.span.basis[: model.size]  # type: ignore[union-attr]
        refit = float(problem.criteria.reported(np.array(problem.estimates([basis])[0].loss)))
    losses = np.array(
        [model.deviance * (model.deviance > SAME_LOSS**2 * design.n or refit > 0), refit]
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        above, refit_above = np.where(losses <= bound * (1 + SAME_LOSS), 0.0, losses / bound - 1)
    return {
        "size": model.size,
        family.loss_name: losses[0],
        "lower_bound": bound,
        "above_optimum": above,
        "refit_above_optimum": refit_above,
        "optimum_proven": bool(proven),
    }
