"""Wording about column names, which files and frames share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from parsubset.errors import InputError


def listed(names: Iterable[Any], most: int = 8) -> str:
    """The first few names, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"column names are repeated: {listed(repeated)}; give each its own name")
