"""When a search must stop: at its time limit, on a signal, or once nobody waits for it."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Signals reach only the main thread, so a search inside a task asks this instead.
ABANDONED: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=lambda: False)


class Stop:
    """The clock starts when this is made."""

    def __init__(self, time_limit: float | None = None) -> None:
        self._started = time.perf_counter()
        self._limit = math.inf if time_limit is None else time_limit
        self._signalled = False
        self._abandoned = ABANDONED.get()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def interrupted(self) -> bool:
        return self._signalled or self._abandoned()

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else max(self._limit - self.elapsed, 0.0)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM ask for a stop between two steps. A second Ctrl-C acts at once."""

        def ask(number: int, frame: object) -> None:
            self._signalled = True
            if number == signal.SIGINT:  # schedulers and wrappers often repeat a SIGTERM
                signal.signal(number, usual[number])

        usual = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    usual[int(number)] = handler
                    signal.signal(number, ask)
        try:
            yield
        finally:
            for taken, handler in usual.items():
                signal.signal(taken, handler)
