"""What each method gives up: its error on unseen rows, and its RSS above the proven optimum."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.api.subsets import SearchOptions, search
from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.data.terms import Rules
from parsubset.errors import InputError
from parsubset.parallel.workers import map_tasks
from parsubset.report import tables as report
from parsubset.results import criteria
from parsubset.results.model import Model
from parsubset.selection.comparison import Comparison
from parsubset.selection.cross_validation import make_folds, validate
from parsubset.selection.folds import Curve, Fold, deal, path_errors, split
from parsubset.selection.methods import Method, PathMethod, SearchMethod, squared_error
from parsubset.selection.stepwise import walk
from parsubset.solvers.paths import inputs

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
ELASTIC_NET = PathMethod("lasso", {"l1_ratio": 0.5})
SAME_RSS = 1e-9  # two computations of one subset's RSS agree far better than this


def compare(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    methods: Any = None,
    folds: Any = 5,
    inner_folds: int = 5,
    rule: str = "min",
    seed: int = 0,
    time_limit: float | None = 10.0,
    groups: Any = None,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
    client: Any = None,
    n_jobs: int | None = None,
) -> Comparison:
    """Compare the methods by nested cross-validation, and against the best subset of each size.

    Parameters
    ----------
    X, y, data, groups, exclude, intercept, weights, client, n_jobs
        As for `best_subsets`. Every penalty is on standardised columns.
    methods : list of str, optional
        The default is best_subsets, stepwise, lasso, elastic_net, adaptive_lasso, ridge, pcr and
        vp_lasso; with groups or factors also group_lasso, sparse_group_lasso and pc_lasso. There
        is lars too.
    folds, seed
        The rows to hold out, as for `cross_validate`.
    inner_folds, rule
        Each method chooses its size or λ on the other rows alone, by cross-validation with this
        many folds and the rule "min" or "1se".
    time_limit : float or None
        Seconds for each exact search, of which there are (folds + 1)·(inner_folds + 1) and one
        for each size reported.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> found = compare(x[:, :4], x[:, 1] + x[:, 4] / 2, methods=["best_subsets", "lasso"])
    >>> (found.table["above_optimum"] > 0).tolist()
    [False, True]
    """
    if rule not in ("min", "1se"):
        raise InputError(f"rule must be 'min' or '1se', not {rule!r}")
    options = SearchOptions(time_limit=time_limit, n_jobs=1, progress=False)
    given = {"data": data, "exclude": exclude, "intercept": intercept, "weights": weights}
    design, labels = inputs.read_grouped(X, y, groups, **given)
    shared = np.flatnonzero(np.bincount(labels) > 1)
    joined = [tuple(np.flatnonzero(labels == group).tolist()) for group in shared]
    design = replace(design, rules=design.rules._replace(groups=joined))
    free = replace(design, rules=Rules())  # the lasso may split a factor, so the optimum must too
    largest = int(walk(free).sizes.max())
    outer = make_folds(design, folds, seed, X if data is None else data)
    tuning = _Tuning(inputs.count("inner_folds", inner_folds, 2), seed, rule)
    if inner_folds > (fewest := min(len(fold.train) for fold in outer)):
        raise InputError(f"inner_folds is {inner_folds}, but a fold leaves only {fewest} rows")
    chosen = _methods(methods, labels, time_limit)
    jobs = [(method, fold) for fold in [None, *outer] for method in chosen.values()]
    where = {"client": client, "n_jobs": n_jobs}
    trials = map_tasks(partial(_trial, design, tuning), jobs, name="compare", **where)
    by_method = {name: trials[i :: len(chosen)] for i, name in enumerate(chosen)}
    models = {name: found[0].model for name, found in by_method.items()}
    sizes = [min(model.size, largest) for model in models.values()]
    distinct = sorted(set(sizes))
    bounds = map_tasks(partial(_optimum, free, options), distinct, name="optimum", **where)
    errors = np.array([[trial.error for trial in found[1:]] for found in by_method.values()])
    curve = Curve.of(design, outer, errors.T)
    rows = [
        _against(free, model, *bounds[distinct.index(size)])
        for model, size in zip(models.values(), sizes, strict=True)
    ]
    table = pd.DataFrame({"method": list(chosen), **curve._asdict()}).join(pd.DataFrame(rows))
    subject = f"{len(chosen)} methods by nested {len(outer)}-fold cross-validation"
    return Comparison(
        table,
        models,
        report.heading(subject, len(labels), len(design.y), design.dropped),
        {
            name: chosen[name].shortfall
            for name, found in by_method.items()
            if not all(trial.finished for trial in found)
        },
    )


class _Tuning(NamedTuple):
    folds: int
    seed: int
    rule: str


class _Trial(NamedTuple):
    model: Any  # kept only from the fit to all the rows
    error: float
    finished: bool


def _methods(names: Any, labels: Ints, time_limit: float | None) -> dict[str, Method]:
    grouped = {"groups": labels, "standardize": True}
    has_groups = labels.max() + 1 < len(labels)
    known: dict[str, Method] = {
        "best_subsets": SearchMethod("best_subsets", {"time_limit": time_limit}),
        "stepwise": SearchMethod("stepwise"),
        **{name: PathMethod(name) for name in ("lasso", "adaptive_lasso", "lars", "ridge", "pcr")},
        "elastic_net": ELASTIC_NET,
        "vp_lasso": PathMethod("vp_lasso", {"standardize": True}),
        "group_lasso": PathMethod("group_lasso", grouped),
        "sparse_group_lasso": PathMethod("group_lasso", {**grouped, "l1_ratio": 0.95}),
        "pc_lasso": PathMethod("pc_lasso", {**grouped, "groups": labels * has_groups}),
    }
    if names is None:
        names = USUAL + FOR_GROUPS * int(has_groups)
    listed = names if pd.api.types.is_list_like(names) and len(names) else [names]
    listed = [getattr(name, "__name__", str(name)) for name in listed]
    if unknown := [name for name in listed if name not in known]:
        raise InputError(f"methods must be among {', '.join(known)}, not {unknown[0]!r}")
    return {name: known[name] for name in listed}


def _trial(design: Design, tuning: _Tuning, job: tuple[Method, Fold | None]) -> _Trial:
    """Tune and fit a method without the fold's rows, and only then look at them."""
    method, fold = job
    train = design if fold is None else design.take(fold.train)
    if method.name == "lasso" and method == ELASTIC_NET:
        # An even mix for y in standard units; otherwise y's units would decide the mix.
        spread = float(train.y.std())
        method = replace(ELASTIC_NET, options={"l1_ratio": spread / (spread + 1)})
    if method.name == "vp_lasso":  # it cross-validates itself
        own = {**method.options, "folds": tuning.folds, "seed": tuning.seed}
        path = PathMethod(method.name, own).fit(train)
        curve = Curve(path.figures["cv_error"], path.figures["cv_stderr"])
        model: Any = path.model(curve.choices(-path.lambdas)[tuning.rule])
        finished = bool(path.converged.all())
    else:
        checked = validate(method, train, split(deal(train, tuning.folds, tuning.seed)))
        model, finished = (
            checked.best(tuning.rule),
            checked.finished_whole and not checked.unfinished,
        )
    if fold is None:
        return _Trial(model, np.nan, finished)
    test = design.take(fold.test)
    if isinstance(model, Model):
        return _Trial(None, squared_error(model, test), finished)
    return _Trial(None, path_errors(model.path, test)[model.row], finished)


def _optimum(design: Design, options: SearchOptions, size: int) -> tuple[float, bool]:
    """A lower bound on the RSS of this size, and whether it is the optimum."""
    table = search(design, replace(options, min_size=size, max_size=size)).table
    return (table["lower_bound"][0], table["proven"][0]) if len(table) else (0.0, False)


def _against(design: Design, model: Any, bound: float, proven: bool) -> dict[str, Any]:
    reduction = design.reduction
    x, y, unit = reduction.r[:, model.columns], reduction.r[:, -1], reduction.scales[-1] ** 2
    refit = ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum()
    rss = criteria.settled(np.array([model.rss / unit, refit]), reduction) * unit
    with np.errstate(divide="ignore", invalid="ignore"):
        above, refit_above = np.where(rss > bound * (1 + SAME_RSS), rss / bound - 1, 0.0)
    return {
        "size": model.size,
        "rss": rss[0],
        "lower_bound": bound,
        "above_optimum": above,
        "refit_above_optimum": refit_above,
        "optimum_proven": bool(proven),
    }
