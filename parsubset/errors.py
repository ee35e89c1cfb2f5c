"""The errors that users see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from parsubset.results.result import Result


class InputError(ValueError):
    """Bad data, options or files. The message says what is wrong, where, and what to do."""


class ClusterError(RuntimeError):
    """The workers cannot run the search."""


class Interrupted(KeyboardInterrupt):
    """A search was stopped by Ctrl-C or SIGTERM. `result` holds the best models found so far."""

    def __init__(self, result: "Result") -> None:
        super().__init__("the search was interrupted; its best models so far are in `.result`")
        self.result = result
