"""Wording and warnings that files, frames and methods share."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from parsubset.errors import InputError


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep inside the package this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("parsubset."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listed(names: Iterable[Any], most: int = 8) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"column names are repeated: {listed(repeated)}; give each its own name")
