"""`load`: read any saved file of any release, and check all that is in it."""

import json
import os
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from parsubset.data.encoding import Encoding
from parsubset.data.old_labels import respelled
from parsubset.data.reduce import Reduction
from parsubset.data.response import Response
from parsubset.data.rules import Rules
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.families.named import FAMILIES
from parsubset.options.selection import Rule
from parsubset.options.subsets import Direction
from parsubset.results.path import Path
from parsubset.results.request import Request
from parsubset.results.result import Result
from parsubset.results.sequence import Curve, Tuning
from parsubset.results.source import Source, StoredFits
from parsubset.results.stored import FORMAT, VERSION, Content, digest, field, require
from parsubset.results.training import Linear, Training
from parsubset.results.validation import CrossValidation
from parsubset.search.criteria import Criteria
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Estimate

STATS = {"nodes": int, "tasks": int, "seconds": float, "finished": bool}
FIGURE_KINDS = {"int64": int, "float64": float}
TINY = float(np.finfo(float).tiny)
# What reading a file raises, if a field is of the wrong kind.
DAMAGE = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def load(path: str | os.PathLike[str], *, data: Any = None) -> Any:
    """Read what a `save` wrote, in this release or an earlier one. Nothing in it is run as code.

    Parameters
    ----------
    path
        The JSON file.
    data
        The rows of a search, as a frame or a pair (X, y), for the calls that need them.

    Returns
    -------
    Result, Path or CrossValidation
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
        found = _any_kind(_from_version_1(content) if content["version"] == 1 else content)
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


def _from_version_1(old: Content) -> Content:
    """It has least squares only, and neither the constraints nor the options."""
    name = old["response"]
    models = old["models"]
    request = {
        "criterion": old["criterion"],
        "direction": old["direction"],
        "top": max(models["rank"], default=1),
        "version": "0.1.0",
    }
    return old | {
        "kind": Result.kind,
        "family": "gaussian",
        "response": Response("numeric", (Variable(name, (name,)),)).to_json(),
        "intercept": old["reduction"]["intercept"],
        "n": old["reduction"]["n"],
        "request": request,
        "models": models | {"objective": models["rss"]},
        **dict.fromkeys(["fingerprint", "tuning", "rules", "criteria", "estimates"]),
    }


def _any_kind(content: Content) -> Any:
    if content["kind"] == CrossValidation.kind:
        return _cross_validation(content)
    return _sequence(content)


def _sequence(content: Content) -> Result | Path:
    require(content["kind"] in (Result.kind, Path.kind), "its kind is unknown")
    training = _training(content)
    found = (
        _result(content, training) if content["kind"] == Result.kind else _path(content, training)
    )
    if content["tuning"] is None:
        return found
    return replace(found, tuning=_tuning(content["tuning"], len(found.sizes)))


def _training(content: Content) -> Training:
    content = respelled(content)
    fingerprint = content["fingerprint"]
    return Training(
        Encoding.from_json(content["encoding"]),
        FAMILIES[content["family"]],
        Response.from_json(content["response"]),
        field(content, "intercept", bool),
        field(content, "n", int, least=1),
        field(content, "dropped", int, least=0),
        fingerprint=None if fingerprint is None else np.array(fingerprint, float),
    )


def _tuning(stored: Content, count: int) -> Tuning:
    error = field(stored["curve"], "error", shape=(count,), finite=False)
    stderr = field(stored["curve"], "stderr", shape=(count,), finite=False)
    rows = {rule: field(stored["rows"], rule, int, least=0) for rule in stored["rows"]}
    known = stored["rule"] in rows and rows.keys() <= set(get_args(Rule))
    require(known and max(rows.values()) < count, "'tuning' has an impossible choice")
    return Tuning(Curve(error, stderr), field(stored, "folds", int), stored["rule"], rows)


def _result(content: Content, training: Training) -> Result:
    models = content["models"]
    shape = (len(models["columns"]),)
    k = len(training.encoding.names)
    valid = all(type(j) is int and 0 <= j < k for model in models["columns"] for j in model)
    require(valid, "a model has impossible 'columns'")
    found = RankedModels(
        as_models(models["columns"]),
        field(models, "rank", int, shape, least=1),
        field(models, "objective", float, shape, least=0),
        field(models, "proven", bool, shape),
        field(models, "lower_bound", float, shape, least=0),
    )
    stats = Stats(*(field(content["stats"], name, kind, least=0) for name, kind in STATS.items()))
    optimum_proven = None
    if models["optimum_proven"] is not None:
        optimum_proven = field(models, "optimum_proven", bool, shape)
    return Result(training, _source(content, training), found, stats, optimum_proven)


def _source(content: Content, training: Training) -> Source:
    k = len(training.encoding.names)
    request = Request(**content["request"])
    require(request.direction in (None, *get_args(Direction)), "'direction' is unknown")
    reduction = None if content["reduction"] is None else _reduction(content["reduction"], k)
    stored = None
    if content["estimates"] is not None:
        pairs = zip(content["models"]["columns"], content["estimates"], strict=True)
        estimates = {tuple(model): _estimate(saved, len(model)) for model, saved in pairs}
        stored = StoredFits(_criteria(content["criteria"], training), estimates)
    source = Source(training, _rules(content["rules"], k), request, reduction, stored)
    require(stored or source.fits_from_r, "it has no fits")
    if request.criterion is not None:
        source.criteria.check(request.criterion)
    return source


def _rules(stored: Content | None, k: int) -> Rules | None:
    def tuples(value: Any) -> Any:
        return tuple(map(tuples, value)) if isinstance(value, list) else value

    if stored is None:
        return None
    rules = Rules(**{name: tuples(value) for name, value in stored.items()})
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
    )


def _criteria(stored: Content, training: Training) -> Criteria:
    return Criteria(
        family=training.family,
        n=field(stored, "n", int, least=1),
        intercept=training.intercept,
        unit=field(stored, "unit"),
        shift=field(stored, "shift"),
        constant=field(stored, "constant"),
        exact_level=field(stored, "exact_level"),
        dispersion=field(stored, "dispersion", finite=False),
        forced=field(stored, "forced", int, least=0),
        term_counts=field(stored, "term_counts", int, (len(stored["term_counts"]),), least=0),
    )


def _estimate(stored: Content, size: int) -> Estimate:
    return Estimate(
        centre=field(stored, "centre", shape=(size,)),
        level=field(stored, "level"),
        slopes=field(stored, "slopes", shape=(size,)),
        root=field(stored, "root", shape=(size + 1, len(stored["root"][0])), finite=False),
        loss=field(stored, "loss", least=0, finite=False),
        df=field(stored, "df", finite=False),
        pearson=field(stored, "pearson", least=0, finite=False),
        infinite=field(stored, "infinite", bool, (size + 1,)),
    )


def _path(content: Content, training: Training) -> Path:
    names = training.encoding.names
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
        training,
        method=str(content["method"]),
        lambdas=field(content, "lambdas", shape=(count,), least=0),
        fits=fits,
        spreads=field(content, "spreads", shape=(used,), least=0),
        converged=field(content, "converged", bool, (count,)),
        figures=figures,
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
        shares=field(content, "shares", shape=(folds,), least=0),
        unfinished=field(content, "unfinished", int),
        remarks=tuple(map(str, content["remarks"])),
    )
