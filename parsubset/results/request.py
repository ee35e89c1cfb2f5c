"""What a search was asked for, as its result records it."""

from typing import Any, NamedTuple

import numpy as np

from parsubset.options.declare import Options
from parsubset.version import __version__


class Request(NamedTuple):
    criterion: str | float | None = None
    direction: str | None = None  # of a stepwise search
    top: int = 1
    within: float | None = None
    min_size: int = 0
    max_size: int | None = None
    ridge: float = 0.0
    gap: float = 0.0
    time_limit: float | None = None
    version: str = __version__

    @classmethod
    def of(cls, options: Options) -> "Request":
        """With plain, finite values, which JSON can hold."""
        given: dict[str, Any] = {}
        for name in cls._fields:
            value = getattr(options, name, None)
            if value is not None and value != np.inf:
                given[name] = value.item() if isinstance(value, np.generic) else value
        return cls(**given)
