"""Results as versioned JSON. `docs/results.md` describes the format."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from parsubset.data.encoding import Encoding
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.results import criteria
from parsubset.results.result import DIRECTIONS, Result
from parsubset.results.training import Training
from parsubset.search.standings import Standings, Stats

FORMAT, VERSION = "parsubset-result", 1
STATS = {"nodes": int, "tasks": int, "seconds": float, "finished": bool}


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a result, whole or not at all."""
    training, found = result.training, result.standings
    content = {
        "format": FORMAT,
        "version": VERSION,
        "response": training.response,
        "dropped": training.dropped,
        "criterion": result.criterion,
        "direction": result.direction,
        "stats": result.stats._asdict(),
        "encoding": training.encoding.to_json(),
        "reduction": vars(training.reduction),
        "models": {
            "columns": [np.flatnonzero(members) for members in found.members],
            "rank": found.rank,
            "rss": found.rss,
            "proven": found.proven,
            "lower_bound": found.lower_bound,
            "optimum_proven": result.optimum_proven,
        },
    }
    write_atomically(path, _dumps({**content, "sha256": _digest(content)}) + "\n")


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that `Result.save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path
        The JSON file.

    Returns
    -------
    Result
        It has the same table and predicts as before, but has no rows to compute PRESS from.

    Examples
    --------
    >>> import parsubset, tempfile
    >>> result = parsubset.best_subsets([[1, 5], [2, 3], [3, 8], [4, 1]], [3.1, 4.9, 7.0, 9.1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(f"{folder}/result.json")
    ...     parsubset.load(f"{folder}/result.json").table.equals(result.table)
    True
    """
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read '{path}': {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"'{path}' is damaged, or is not a saved result: {error}") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"'{path}' is not a result saved by parsubset")
    if (version := content.get("version")) != VERSION:
        raise InputError(
            f"'{path}' has format version {version!r}, and this parsubset reads up to version "
            f"{VERSION}; upgrade parsubset"
        )
    try:
        digest = content.pop("sha256")
        result = _result(content)
        _require(digest == _digest(content), "it has changed since it was saved")
    except KeyError as error:
        raise InputError(f"'{path}' is damaged: {error} is missing") from error
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(f"'{path}' is damaged: {error}") from error
    return result


def _dumps(content: dict[str, Any]) -> str:
    return json.dumps(
        content, sort_keys=True, allow_nan=False, default=lambda numbers: numbers.tolist()
    )


def _digest(content: dict[str, Any]) -> str:
    """A changed digit leaves a valid file and a wrong prediction, which only a checksum shows."""
    return hashlib.sha256(_dumps(content).encode()).hexdigest()


def _result(content: dict[str, Any]) -> Result:
    encoding = Encoding.from_json(content["encoding"])
    reduction = _reduction(content["reduction"], len(encoding.names))
    models, stats = content["models"], content["stats"]
    standings = _standings(models, reduction)
    _require(isinstance(content["response"], str), "'response' is not a name")
    _require(content["criterion"] in (None, *criteria.LABELS), "'criterion' is unknown")
    _require(content["direction"] in (None, *DIRECTIONS), "'direction' is unknown")
    compared = models["optimum_proven"] is not None
    return Result(
        Training(encoding, reduction, content["response"], _field(content, "dropped", int)),
        standings,
        Stats(*(_field(stats, name, kind) for name, kind in STATS.items())),
        content["criterion"],
        content["direction"],
        _field(models, "optimum_proven", bool, standings.rss.shape) if compared else None,
    )


def _reduction(stored: dict[str, Any], k: int) -> Reduction:
    n = _field(stored, "n", int, least=1)
    return Reduction(
        r=_field(stored, "r", float, (min(len(stored["r"]), k + 1), k + 1), least=-2),
        means=_field(stored, "means", float, (k + 1,), least=-np.inf),
        scales=_field(stored, "scales", float, (k + 1,), least=np.finfo(float).tiny),
        tolerance=_field(stored, "tolerance", float, (k + 1,)),
        n=n,
        total_weight=_field(stored, "total_weight", least=np.finfo(float).tiny),
        log_weights=_field(stored, "log_weights", least=-np.inf),
        intercept=_field(stored, "intercept", bool),
    )


def _standings(stored: dict[str, Any], reduction: Reduction) -> Standings:
    k, shape = reduction.r.shape[1] - 1, (len(stored["rss"]),)
    _require(len(stored["columns"]) == shape[0], "'columns' and 'rss' differ in length")
    members = np.zeros((*shape, k), bool)
    for row, columns in zip(members, stored["columns"], strict=True):
        valid = all(type(column) is int and 0 <= column < k for column in columns)
        _require(valid and len(columns) <= len(reduction.r), "a model has impossible 'columns'")
        row[columns] = True
    return Standings(
        members,
        _field(stored, "rank", int, shape, least=1),
        _field(stored, "rss", float, shape),
        _field(stored, "proven", bool, shape),
        _field(stored, "lower_bound", float, shape),
    )


def _field(
    stored: dict[str, Any],
    name: str,
    kind: type = float,
    shape: tuple[int, ...] = (),
    least: float = 0,
) -> Any:
    """A finite number or array of this kind and shape."""
    values = np.array(stored[name])
    _require(values.shape == shape, f"'{name}' has shape {values.shape}, not {shape}")
    castable = not values.size or np.can_cast(values.dtype, kind)
    valid = castable and bool((np.isfinite(values) & (values >= least)).all())
    _require(valid, f"'{name}' has an impossible value")
    return values.astype(kind) if shape else kind(values)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
