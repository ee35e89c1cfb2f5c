"""The errors that users see."""

from typing import Any


class InputError(ValueError):
    """Bad data, options or files. The message says what is wrong, where, and what to do."""


class ClusterError(RuntimeError):
    """The workers cannot run the search."""


class Interrupted(KeyboardInterrupt):
    """A call was stopped by Ctrl-C, SIGTERM or SIGHUP. `result` is what it had found so far."""

    def __init__(self, result: Any) -> None:
        super().__init__("the work was interrupted; what it had found so far is in `.result`")
        self.result = result
