"""`load`: read any saved file of any release, and check all that is in it."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from parsubset.data.encoding import Encoding
from parsubset.data.reduce import Reduction
from parsubset.data.response import Response
from parsubset.data.rules import Rules
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.families.named import FAMILIES
from parsubset.options.selection import Rule
from parsubset.options.subsets import Direction
from parsubset.results import path as paths
from parsubset.results.request import Request
from parsubset.results.result import Result
from parsubset.results.sequence import Curve, Tuning
from parsubset.results.source import Source
from parsubset.results.stored import FORMAT, VERSION, digest, field, require
from parsubset.results.training import Linear, Training
from parsubset.results.validation import CrossValidation
from parsubset.search.criteria import Criteria
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Estimate

Content = dict[str, Any]
STATS = {"nodes": int, "tasks": int, "seconds": float, "finished": bool}
TINY = float(np.finfo(float).tiny)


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
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InputError(f"'{path}' is damaged: {error}") from error
    return found if data is None else found.with_data(data)


def _read(path: str | os.PathLike[str]) -> Content:
    try:
        content = json.loads(Path(path).read_bytes())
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
    name, reduction, models = old["response"], old["reduction"], old["models"]
    request = {"criterion": old["criterion"], "direction": old["direction"], "version": "0.1.0"}
    return old | {
        "kind": Result.kind,
        "family": "gaussian",
        "response": Response("numeric", (Variable(name, (name,)),)).to_json(),
        "intercept": reduction["intercept"],
        "n": reduction["n"],
        "request": request | {"top": max(models["rank"], default=1)},
        "models": models | {"objective": models["rss"]},
        **dict.fromkeys(["fingerprint", "tuning", "rules", "criteria", "estimates"]),
    }


def _any_kind(content: Content) -> Any:
    if content["kind"] == CrossValidation.kind:
        return _cross_validation(content)
    require(content["kind"] in (Result.kind, paths.Path.kind), "its kind is unknown")
    found = (_result if content["kind"] == Result.kind else _path)(content, _training(content))
    if (tuning := content["tuning"]) is None:
        return found
    require(tuning["rule"] in get_args(Rule), "'rule' is unknown")
    curve = Curve(
        *(field(tuning, name, shape=found.sizes.shape, finite=False) for name in Curve._fields)
    )
    return replace(found, tuning=Tuning(curve, field(tuning, "folds", int), tuning["rule"]))


def _training(content: Content) -> Training:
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


def _result(content: Content, training: Training) -> Result:
    k, models, request = (
        len(training.encoding.names),
        content["models"],
        Request(**content["request"]),
    )
    require(request.direction in (None, *get_args(Direction)), "'direction' is unknown")
    reduction = content["reduction"] and _reduction(content["reduction"], k)
    shape, columns = (len(models["objective"]),), models["columns"]
    valid = all(type(j) is int and 0 <= j < k for model in columns for j in model)
    require(valid and len(columns) == shape[0], "a model has impossible 'columns'")
    found = RankedModels(
        as_models(columns),
        field(models, "rank", int, shape, least=1),
        field(models, "objective", float, shape, least=0),
        field(models, "proven", bool, shape),
        field(models, "lower_bound", float, shape, least=0),
    )
    source = Source(training, _rules(content["rules"], k), request, reduction)
    if content["estimates"] is not None:
        pairs = zip(columns, content["estimates"], strict=True)
        estimates = {tuple(model): _estimate(saved, len(model)) for model, saved in pairs}
        source = replace(source, stored=(_criteria(content["criteria"], training), estimates))
    require(source.stored or (reduction and training.family.linear), "it has no fits")
    if request.criterion is not None:
        source.criteria.check(request.criterion)
    compared = models["optimum_proven"] is not None
    return Result(
        training,
        source,
        found,
        Stats(*(field(content["stats"], name, kind, least=0) for name, kind in STATS.items())),
        field(models, "optimum_proven", bool, shape) if compared else None,
    )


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
        training.family,
        field(stored, "n", int, least=1),
        training.intercept,
        *(field(stored, name) for name in ("unit", "shift", "constant", "exact_level")),
        field(stored, "dispersion", finite=False),
        field(stored, "forced", int, least=0),
        field(stored, "term_counts", int, (len(stored["term_counts"]),), least=0),
    )


def _estimate(stored: Content, size: int) -> Estimate:
    return Estimate(
        field(stored, "centre", shape=(size,)),
        field(stored, "level"),
        field(stored, "slopes", shape=(size,)),
        field(stored, "root", shape=(size + 1, len(stored["root"][0])), finite=False),
        *(field(stored, name, least=0, finite=False) for name in ("loss", "df", "pearson")),
        field(stored, "infinite", bool, (size + 1,)),
    )


def _path(content: Content, training: Training) -> paths.Path:
    k, count, used = len(training.encoding.names), len(content["lambdas"]), len(content["columns"])
    columns, outputs = field(content, "columns", int, (used,), least=0), len(content["levels"][0])
    require((columns < k).all(), "'columns' has an impossible value")
    figures = {
        name: np.array(values, dtype) if dtype != "text" else list(map(str, values))
        for name, dtype, values in content["figures"]
        if dtype in ("text", "int64", "float64")
    }
    require(all(len(values) == count for values in figures.values()), "'figures' differ in length")
    settings = dict(content["settings"])
    if "groups" in settings:
        settings["groups"] = pd.Series(
            field(settings, "groups", int, (k,)), training.encoding.names
        )
    return paths.Path(
        training,
        str(content["method"]),
        field(content, "lambdas", shape=(count,), least=0),
        Linear(
            columns,
            np.zeros(used),
            field(content, "levels", shape=(count, outputs)),
            field(content, "slopes", shape=(count, used, outputs)),
        ),
        field(content, "spreads", shape=(used,), least=0),
        field(content, "converged", bool, (count,)),
        figures,
        settings,
    )


def _cross_validation(content: Content) -> CrossValidation:
    fits = tuple(map(_any_kind, content["fits"]))
    shares = field(content, "shares", shape=(len(content["shares"]),), least=0)
    shape = len(shares), sum(len(fit.sizes) for fit in fits)
    errors = field(content, "errors", shape=shape, finite=False)
    remarks = tuple(map(str, content["remarks"]))
    return CrossValidation(
        str(content["method"]), fits, errors, shares, field(content, "unfinished", int), remarks
    )
