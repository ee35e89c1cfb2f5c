"""When work must stop: at its time limit, on a signal, or once nobody waits for it."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# No wait is longer, so that a signal or a time limit is noticed.
POLL_SECONDS = 0.2
# A dropped ssh connection sends SIGHUP. Windows has none.
SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]

# Signals reach only the main thread, so a search inside a task asks this instead.
ABANDONED: ContextVar[Callable[[], bool]] = ContextVar("abandoned", default=lambda: False)


class Stop:
    """Says whether to stop, and how much time is left. The clock starts when this is made."""

    def __init__(
        self, time_limit: float | None = None, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._clock, self._started = clock, clock()
        self._limit = math.inf if time_limit is None else time_limit
        self._signalled = False
        self._abandoned = ABANDONED.get()

    @property
    def elapsed(self) -> float:
        return self._clock() - self._started

    @property
    def interrupted(self) -> bool:
        return self._signalled or self._abandoned()

    @property
    def seconds_left(self) -> float:
        return 0.0 if self.interrupted else max(self._limit - self.elapsed, 0.0)

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """Let Ctrl-C, SIGTERM and SIGHUP ask for a stop between two steps.

        A second Ctrl-C acts at once. The others do not, since batch systems and shells repeat them.
        """

        def ask(number: int) -> None:
            self._signalled = True
            if number == signal.SIGINT:
                signal.signal(number, usual[number])

        with _handling(SIGNALS, ask) as usual:
            yield


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Let a signal that would kill the process raise KeyboardInterrupt, so that clean-up runs."""
    received: list[int] = []

    def interrupt(number: int) -> None:
        received.append(number)
        if len(received) == 1:  # a repeat must not cut the clean-up short
            raise KeyboardInterrupt

    with _handling([s for s in SIGNALS if signal.getsignal(s) == signal.SIG_DFL], interrupt):
        yield


@contextmanager
def _handling(numbers: list[int], action: Callable[[int], None]) -> Iterator[dict[int, Any]]:
    """Handle those of the signals that are not ignored. Gives their usual handlers."""
    process, usual = os.getpid(), dict[int, Any]()

    def handle(number: int, frame: object) -> None:
        if os.getpid() == process:
            action(number)
        else:  # a forked child has the handler, but not the code that would act on it
            signal.signal(number, usual[number])
            signal.raise_signal(number)

    try:
        if threading.current_thread() is threading.main_thread():
            for number in numbers:
                if (handler := signal.getsignal(number)) not in (None, signal.SIG_IGN):
                    usual[number] = handler
                    signal.signal(number, handle)
        yield usual
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def as_task(abandoned: Callable[[], bool], function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function. Searches inside it stop once `abandoned` says so."""
    token = ABANDONED.set(abandoned)
    try:
        return function(*arguments)
    finally:
        ABANDONED.reset(token)
