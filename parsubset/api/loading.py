"""`load`: read any saved file of any release, and check all that is in it."""

import json
import os
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
import pandas as pd

from parsubset.api.old_formats import old_difference, upgraded
from parsubset.api.subsets import as_result
from parsubset.data.encoding import Encoding
from parsubset.data.gaps import Gaps
from parsubset.data.landmarks import Landmarks
from parsubset.data.reduce import Reduction
from parsubset.data.response import Response
from parsubset.data.rules import Rules
from parsubset.data.variables import texts
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.families.named import FAMILIES
from parsubset.families.survival import Baseline
from parsubset.fitting.estimate import Estimate, Linear
from parsubset.options.selection import Rule
from parsubset.options.subsets import Direction
from parsubset.results.average import SHARES, Average
from parsubset.results.averaging import Mixture
from parsubset.results.optimism import Validation
from parsubset.results.path import Path
from parsubset.results.request import Request
from parsubset.results.result import Result
from parsubset.results.sequence import Curve, Tuning
from parsubset.results.stored import FORMAT, VERSION, Content, digest, field, require
from parsubset.results.subset_table import Cost, SubsetTable
from parsubset.results.validation import CrossValidation
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.least_squares.problem import LeastSquaresProblem

STATS = {"nodes": int, "tasks": int, "seconds": float, "finished": bool}
FIGURE_KINDS = {"int64": int, "float64": float}
TINY = float(np.finfo(float).tiny)
# What reading a file raises, if a field is of the wrong kind.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def load(
    path: str | os.PathLike[str], *, data: Any = None
) -> Result | Path | CrossValidation | Validation | Average:
    """Read what a `save` wrote, in this release or an earlier one. Nothing in it is run as code.

    Parameters
    ----------
    path
        The JSON file.
    data
        The rows of a search, as a frame or a pair (X, y), for the calls that need them.

    Returns
    -------
    Result, Path, CrossValidation, Validation or Average
        Whichever was saved. It has the same table, and predicts as before.

    Examples
    --------
    >>> import parsubset, tempfile
    >>> result = parsubset.best_subsets([[1, 5], [2, 3], [3, 8], [4, 1]], [3.1, 4.9, 7.0, 9.1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/result.json")
    ...     parsubset.load(f"{folder}/result.json").table.equals(result.table)
    True
    """
    content = _read(path)
    try:
        require(content.pop("sha256") == digest(content), "it has changed since it was saved")
        found = _any_kind(upgraded(content, content["version"]))
    except KeyError as error:
        raise InputError(f"'{path}' is damaged: {error} is missing") from error
    except DAMAGE as error:
        raise InputError(f"'{path}' is damaged: {error}") from error
    return found.with_data(data)


def _read(path: str | os.PathLike[str]) -> Content:
    try:
        with open(path, "rb") as file:
            content = json.load(file)
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"'{path}' is damaged, or is not a saved result: {error}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"'{path}' is not a result saved by parsubset")
    if (version := content.get("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"'{path}' has format version {version!r}, and this parsubset reads up to version "
            f"{VERSION}; upgrade parsubset"
        )
    return content


def _any_kind(content: Content) -> Any:
    if content["kind"] == CrossValidation._kind:
        return _cross_validation(content)
    if content["kind"] == Validation._kind:
        return _validation(content)
    return _average(content) if content["kind"] == Average._kind else _sequence(content)


def _sequence(content: Content) -> Any:
    require(content["kind"] in (Result._kind, Path._kind), "its kind is unknown")
    design = _design(content)
    found = _result(content, design) if content["kind"] == Result._kind else _path(content, design)
    tuning = content["tuning"] and _tuning(content["tuning"], len(found.sizes))
    return found._with(design, tuning)


def _design(content: Content) -> Design:
    encoding = Encoding.from_json(content["encoding"])
    family = FAMILIES[content["family"]](**content.get("settings_of_family", {}))
    k, stored, sums = len(encoding.names), content.get("reduction"), content["fingerprint"]
    reduction = None if stored is None else _reduction(stored, k)
    if sums is None:
        sums = partial(old_difference, sums=content["old_sums"], known=reduction)
    else:
        sums = field(content, "fingerprint", shape=(3, len(sums[0])), finite=False)
    moments = content.get("moments")
    return Design(
        family,
        field(content, "intercept", bool) or not family.has_intercept,
        encoding,
        _rules(content.get("rules", {}), k),
        Response.from_json(content["response"]),
        dropped=field(content, "dropped", int, least=0),
        gaps=Gaps(
            Counter({name: int(rows) for name, rows in content.get("gaps", {}).items()}),
            Counter({texts(names): int(rows) for names, rows in content.get("gap_patterns", ())}),
        ),
        landmarks={name: Landmarks(**one) for name, one in content.get("landmarks", {}).items()},
        known_n=field(content, "n", int, least=1),
        known_reduction=reduction,
        known_sums=sums,
        known_moments=moments and field(content, "moments", shape=(2, k), finite=False),
    )


def _tuning(stored: Content, count: int) -> Tuning:
    error = field(stored["curve"], "error", shape=(count,), finite=False)
    stderr = field(stored["curve"], "stderr", shape=(count,), finite=False)
    rows = {rule: field(stored["rows"], rule, int, least=0) for rule in stored["rows"]}
    known = stored["rule"] in rows and rows.keys() <= set(get_args(Rule))
    require(known and max(rows.values()) < count, "'tuning' has an impossible choice")
    return Tuning(Curve(error, stderr), field(stored, "folds", int), stored["rule"], rows)


def _result(content: Content, design: Design) -> Result:
    models = content["models"]
    shape = (len(models["columns"]),)
    k = len(design.encoding.names)
    valid = all(type(j) is int and 0 <= j < k for model in models["columns"] for j in model)
    require(valid, "a model has impossible 'columns'")
    found = RankedModels(
        as_models(models["columns"]),
        field(models, "rank", int, shape, least=1),
        field(models, "objective", float, shape, least=0),
        field(models, "proven", bool, shape),
        field(models, "lower_bound", float, shape, least=0),
    )
    stats = _stats(content["stats"])
    optimum_proven = None
    if models["optimum_proven"] is not None:
        optimum_proven = field(models, "optimum_proven", bool, shape)
    request = Request(**content["request"])
    require(request.direction in (None, *get_args(Direction)), "'direction' is unknown")
    constraints = Constraints.of(design.rules, design.encoding.names)
    if content["criteria"] is None:
        criteria = LeastSquaresProblem(design, constraints, request.ridge).criteria
    else:
        criteria = _criteria(content["criteria"], design)
    if request.criterion is not None:
        criteria.check(request.criterion)
    subsets = SubsetTable(design, request, constraints, criteria, found, stats, optimum_proven)
    require(content["estimates"] is not None or subsets.fits_any_model, "it has no fits")
    for model, saved in zip(models["columns"], content["estimates"] or (), strict=False):
        subsets.fits[tuple(model)] = _estimate(saved, model, criteria)
    if baselines := content.get("baselines"):
        for model, logs in zip(models["columns"], baselines["log_hazards"], strict=True):
            if logs is not None:
                subsets.baselines[tuple(model)] = _baseline(baselines | {"logs": logs}, design)
    knows_rules, doubt = field(content, "knows_rules", bool), str(content["doubt"])
    if not knows_rules and constraints.links_columns and subsets.dependencies:
        doubt = "parsubset 0.1 left out any term with a dependent column"
    cost = content.get("cost") and Cost(*_tuples(content["cost"]))
    return as_result(replace(subsets, knows_rules=knows_rules, doubt=doubt, cost=cost))


def _stats(stored: Content) -> Stats:
    return Stats(*(field(stored, name, kind, least=0) for name, kind in STATS.items()))


def _average(content: Content) -> Average:
    def frame(name: str, index: str, columns: list[str]) -> pd.DataFrame:
        rows, own = list(map(str, content[name]["rows"])), content[name]["columns"]
        values = {
            column: field(own, column, shape=(len(rows),), finite=False) for column in columns
        }
        return pd.DataFrame(values, pd.Index(rows, str, name=index))

    design, stored, models = _design(content), content["linear"], content["models"]
    count, used, outputs = len(content["shares"]), len(stored["columns"]), len(stored["levels"][0])
    slopes = np.array(stored["slopes"], float)
    linear = Linear(
        field(stored, "columns", int, (used,), least=0),
        field(stored, "centre", shape=(used,)),
        field(stored, "levels", shape=(count, outputs)),
        slopes if used else np.zeros((count, 0, outputs)),
        {name: np.array(values, float) for name, values in stored["parameters"].items()},
        tuple(np.array(part, float) for part in stored["effects"]),
    )
    require(
        (linear.columns < len(design.encoding.names)).all(), "'columns' has an impossible value"
    )
    best = {"terms": _tuples(models["terms"]), "size": models["size"]}
    return Average(
        frame("table", "predictor", [*SHARES, "coef", "stderr"]),
        frame("terms", "term", SHARES),
        pd.DataFrame(best | {"probability": np.array(models["probability"], float)}),
        pd.Series(content["sizes"], dtype=float, name="probability").rename_axis("size"),
        _stats(content["stats"]),
        frame("intercepts", "predictor", ["coef", "stderr"]),
        str(content["weighed_by"]),
        design,
        Mixture(linear, field(content, "shares", shape=(count,), least=0)),
    )


def _baseline(stored: Content, design: Design) -> Baseline:
    shape, strata = (len(stored["times"]),), len(design.response.stratum_labels) or 1
    return Baseline(
        field(stored, "strata", int, shape, least=0),
        field(stored, "times", shape=shape),
        field(stored, "logs", shape=shape, finite=False),
        field(stored, "ends", shape=(strata,)),
    )


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _rules(stored: Content, k: int) -> Rules:
    rules = Rules(**{name: _tuples(value) for name, value in stored.items()})
    rules.check(k)
    return rules


def _reduction(stored: Content, k: int) -> Reduction:
    return Reduction(
        r=field(stored, "r", float, (min(len(stored["r"]), k + 1), k + 1), least=-2),
        means=field(stored, "means", float, (k + 1,)),
        scales=field(stored, "scales", float, (k + 1,), least=TINY),
        tolerance=field(stored, "tolerance", float, (k + 1,), least=0),
        n=field(stored, "n", int, least=1),
        total_weight=field(stored, "total_weight", least=TINY),
        log_weights=field(stored, "log_weights"),
        intercept=field(stored, "intercept", bool),
        absorbed=field({"absorbed": 0} | stored, "absorbed", int, least=0),
        lengths=stored.get("lengths") and field(stored, "lengths", float, (k + 1,), least=TINY),
    )


def _criteria(stored: Content, design: Design) -> Criteria:
    return Criteria(
        family=design.family,
        n=field(stored, "n", int, least=1),
        evidence=field({"evidence": stored["n"]} | stored, "evidence", int, least=0),
        intercepts=field(stored, "intercepts", int, least=0),
        outputs=field(stored, "outputs", int, least=1),
        unit=field(stored, "unit"),
        shift=field(stored, "shift"),
        constant=field(stored, "constant"),
        exact_level=field(stored, "exact_level"),
        dispersion=field(stored, "dispersion", finite=False),
        within=field({"within": 1.0} | stored, "within", least=0),
        forced=field(stored, "forced", int, least=0),
        term_counts=field(stored, "term_counts", int, (len(stored["term_counts"]),), least=0),
    )


def _estimate(stored: Content, columns: list[int], criteria: Criteria) -> Estimate:
    size, levels = len(columns), len(stored["levels"])
    count = levels + size * criteria.outputs

    def root(name: str) -> Any:
        return stored[name] and field(
            stored, name, shape=(count, len(stored[name][0])), finite=False
        )

    estimated = criteria.family.named(1, 1) if criteria.family.is_profiled else {}  # in order
    return Estimate(
        columns=np.array(columns, np.int64),
        centre=field(stored, "centre", shape=(size,)),
        spread=field(stored, "spread", shape=(size,)),
        levels=field(stored, "levels", shape=(levels,)),
        slopes=field(stored, "slopes", shape=(size, criteria.outputs)),
        root=root("root"),
        loss=field(stored, "loss", least=0, finite=False),
        df=field(stored, "df", finite=False),
        pearson=field(stored, "pearson", least=0, finite=False),
        infinite=field(stored, "infinite", bool, (count,)),
        robust_root=root("robust_root"),
        clusters=field({"clusters": 0} | stored, "clusters", int, least=0),
        parameters={name: float(stored["parameters"][name]) for name in estimated},
        effects=tuple(np.array(part, float) for part in stored.get("effects", ())),
        correlations=stored.get("correlations")
        and field(stored, "correlations", shape=(size, size)),
    )


def _path(content: Content, design: Design) -> Path:
    names = design.encoding.names
    count = len(content["lambdas"])
    used = len(content["columns"])
    outputs = len(content["levels"][0])
    fits = Linear(
        columns=field(content, "columns", int, (used,), least=0),
        centre=np.zeros(used),
        levels=field(content, "levels", shape=(count, outputs)),
        slopes=field(content, "slopes", shape=(count, used, outputs)),
    )
    require((fits.columns < len(names)).all(), "'columns' has an impossible value")
    figures: Content = {
        name: list(map(str, values)) if kind == "text" else np.array(values, FIGURE_KINDS[kind])
        for name, kind, values in content["figures"]
    }
    require(all(len(values) == count for values in figures.values()), "'figures' differ in length")
    settings = dict(content["settings"])
    if "groups" in settings:
        settings["groups"] = pd.Series(field(settings, "groups", int, (len(names),)), names)
    return Path(
        design,
        method=str(content["method"]),
        lambdas=field(content, "lambdas", shape=(count,), least=0),
        _fits=fits,
        _spreads=field(content, "spreads", shape=(used,), least=0),
        converged=field(content, "converged", bool, (count,)),
        _figures=figures,
        settings=settings,
    )


def _cross_validation(content: Content) -> CrossValidation:
    fits = tuple(map(_sequence, content["fits"]))
    folds = len(content["shares"])
    models = sum(len(fit.sizes) for fit in fits)
    return CrossValidation(
        method=str(content["method"]),
        fits=fits,
        errors=field(content, "errors", shape=(folds, models), finite=False),
        _shares=field(content, "shares", shape=(folds,), least=0),
        unfinished=field(content, "unfinished", int),
        _remarks=tuple(map(str, content["remarks"])),
    )


def _validation(content: Content) -> Validation:
    def frame(name: str) -> pd.DataFrame:
        stored = content[name]
        shape = len(stored["index"]), len(stored["columns"])
        values = field(stored, "values", shape=shape, finite=False)
        index = pd.Index(texts(stored["index"]), name=str(stored["label"]))
        return pd.DataFrame(values, index, list(texts(stored["columns"])))

    require(content["search"]["kind"] == Result._kind, "it has no search")
    return Validation(
        _sequence(content["search"]),
        frame("table"),
        frame("calibration"),
        frame("frequency")["frequency"],
        field(content, "samples", int, least=1),
        tuple(map(str, content["remarks"])),
        tuple(map(float, content["times"])),
    )
