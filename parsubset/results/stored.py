"""The envelope of a saved file: versioned JSON with a checksum. docs/formats.md describes it."""

import hashlib
import json
import os
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from parsubset.design.design import Design
from parsubset.io.atomic import write_atomically
from parsubset.report.page import Printed

FORMAT = "parsubset-result"
VERSION = 3

Content = dict[str, Any]


class Stored(Printed):
    """What `save` writes and `load` reads."""

    _kind: ClassVar[str]

    @abstractmethod
    def _content(self) -> Content:
        """What the file holds."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a JSON file for `parsubset.load`, whole or not at all.

        The file has summaries of the data in place of its rows. Those can still give away a row
        that is alone in a level of a factor.
        """
        text = _dumps({"format": FORMAT, "version": VERSION, **self._content()})
        write_atomically(path, f'{text[:-1]}, "sha256": "{_hash(text)}"}}\n')


def design_content(design: Design) -> Content:
    """What a file keeps of the data."""
    sums = design.sums
    return {
        "encoding": design.encoding.to_json(),
        "family": design.family.name,
        "settings_of_family": design.family.settings,
        "response": design.response.to_json(),
        "intercept": design.has_intercept,
        "n": design.n,
        "dropped": design.dropped,
        "gaps": design.gaps.by_column,
        "gap_patterns": list(design.gaps.by_pattern.items()),
        "landmarks": {name: as_arrays(one._asdict()) for name, one in design.landmarks.items()},
        "moments": design.moments,
        "fingerprint": None if callable(sums) else sums[:3],
        "old_sums": sums.keywords["sums"] if callable(sums) else None,
    }


def as_arrays(values: Content) -> Content:
    """As arrays, numbers that are not finite can be stored."""

    def array(value: Any) -> Any:
        if isinstance(value, dict):
            return as_arrays(value)
        return list(map(array, value)) if isinstance(value, tuple) else np.asarray(value)

    return {name: None if value is None else array(value) for name, value in values.items()}


def digest(content: Content) -> str:
    """A changed digit leaves a valid file and a wrong prediction, which only a checksum shows."""
    return _hash(_dumps(content))


def field(
    stored: Content,
    name: str,
    kind: type = float,
    shape: tuple[int, ...] = (),
    least: float = -np.inf,
    finite: bool = True,
) -> Any:
    """A number or an array of this kind and shape."""
    values = np.array(stored[name], None if finite else float)
    if not values.size and 0 in shape:  # an empty list has neither a kind nor all its axes
        return np.empty(shape, kind)
    require(values.shape == shape, f"'{name}' has shape {values.shape}, not {shape}")
    valid = np.can_cast(values.dtype, kind) and not (values < least).any()
    require(
        valid and (not finite or np.isfinite(values).all()), f"'{name}' has an impossible value"
    )
    return values.astype(kind) if shape else kind(values)


def require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _dumps(content: Content) -> str:
    return json.dumps(content, sort_keys=True, allow_nan=False, default=_plain)


def _plain(numbers: np.ndarray) -> Any:
    """JSON has no word for a number that is not finite, so those are text."""
    if numbers.dtype.kind != "f" or np.isfinite(numbers).all():
        return numbers.tolist()
    texts = numbers.astype(str).astype(object)
    return np.where(np.isfinite(numbers), numbers.astype(object), texts).tolist()
