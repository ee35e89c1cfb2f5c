"""The envelope of a saved file: versioned JSON with a checksum. docs/formats.md describes it."""

import hashlib
import json
import os
from typing import Any

import numpy as np

from parsubset.io.atomic import write_atomically

FORMAT, VERSION = "parsubset-result", 2


def write(path: str | os.PathLike[str], content: dict[str, Any]) -> None:
    """Write a file, whole or not at all."""
    text = _dumps({"format": FORMAT, "version": VERSION, **content})
    write_atomically(path, f'{text[:-1]}, "sha256": "{_hash(text)}"}}\n')


def digest(content: dict[str, Any]) -> str:
    """A changed digit leaves a valid file and a wrong prediction, which only a checksum shows."""
    return _hash(_dumps(content))


def field(
    stored: dict[str, Any],
    name: str,
    kind: type = float,
    shape: tuple[int, ...] = (),
    least: float = -np.inf,
    finite: bool = True,
) -> Any:
    """A number or an array of this kind and shape."""
    values = np.array(stored[name], None if finite else float)
    values = values if values.size or 0 not in shape else values.reshape(shape)
    require(values.shape == shape, f"'{name}' has shape {values.shape}, not {shape}")
    castable = not values.size or np.can_cast(values.dtype, kind)
    valid = castable and not (values < least).any() and (not finite or np.isfinite(values).all())
    require(valid, f"'{name}' has an impossible value")
    return values.astype(kind) if shape else kind(values)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _dumps(content: dict[str, Any]) -> str:
    return json.dumps(content, sort_keys=True, allow_nan=False, default=_plain)


def _plain(numbers: np.ndarray) -> Any:
    """JSON has no word for a number that is not finite, so those are text."""
    if numbers.dtype.kind == "f" and not np.isfinite(numbers).all():
        return np.where(
            np.isfinite(numbers), numbers.astype(object), numbers.astype(str).astype(object)
        ).tolist()
    return numbers.tolist()
