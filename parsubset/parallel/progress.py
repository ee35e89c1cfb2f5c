"""How far long work has got: a bar on a terminal or in a notebook, or else lines in the log."""

import logging
import math
import re
import sys
import time
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from parsubset.parallel.forecast import Forecast
from parsubset.parallel.planner import Planner
from parsubset.search.incumbents import OBJECTIVE, SCORE, limits

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.5
# Then advice is given, and a log gets its first line. Later ones are further apart.
LONG_SECONDS, LONGEST_LOG_INTERVAL = 10.0, 600.0
WAYS = ("a max_size", "a criterion", "a gap", "exclude", "include", "a time_limit")
CLUSTER = "a cluster"
OPTION = re.compile(r"\b(max_size|criterion|gap|exclude|include|time_limit|ridge|bounds)\b")
UNITS = {"year": 31_557_600, "day": 86_400, "hour": 3600, "minute": 60}
# Dives that disagree still show that a search will take days, if the median one says this.
HOPELESS_SECONDS = 100 * UNITS["day"]
# A gap near 1 only says that some subtree has no bound yet.
WIDEST_GAP = 0.99


class Status(NamedTuple):
    done: int
    total: int
    unit: str  # such as "sizes proven"
    detail: str = ""


class Display:
    """Says how far some work is. With `wanted` None, it speaks only once the work is long."""

    def __init__(self, wanted: bool | None, advice: str) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self.as_bar, self._advice = bool(wanted or watched), advice
        self._started, self._bar = time.perf_counter(), None
        first = QUIET_SECONDS if watched else LONG_SECONDS
        self._next = first if wanted is None else 0.0 if wanted else math.inf

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._started

    @property
    def due(self) -> bool:
        return self.elapsed >= self._next

    @property
    def visible(self) -> bool:
        """Whether there is a bar to finish."""
        return self._bar is not None or not self._next

    def show(self, status: Status) -> None:
        elapsed, advice = self.elapsed, ""
        if elapsed >= LONG_SECONDS and status.done < status.total:
            advice, self._advice = self._advice, ""
        if self.as_bar:
            self._next = elapsed + REFRESH_SECONDS
            self._draw(status, advice)
            return
        self._next = min(2 * elapsed, elapsed + LONGEST_LOG_INTERVAL)
        line = f"parsubset after {elapsed:.0f} s: {status.done} of {status.total} {status.unit}"
        line = ", ".join(filter(None, [line, status.detail]))
        logging.getLogger("parsubset").warning(f"{line}. {advice}".rstrip())

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _draw(self, status: Status, advice: str) -> None:
        from tqdm import tqdm

        bar: Any = self._bar
        if bar is None:
            layout = "{n}/{total} {unit} |{bar}| {elapsed}{postfix}"
            bar = self._bar = tqdm(
                total=status.total, unit=status.unit, bar_format=layout, dynamic_ncols=True
            )
            bar.start_t -= self.elapsed
        bar.n, bar.total = status.done, status.total
        bar.set_postfix_str(status.detail)
        if advice:
            bar.write(advice, file=sys.stderr)


class Progress:
    """Of a search. Call it often: it speaks when there is something to say."""

    def __init__(self, planner: Planner, forecast: Forecast, display: Display) -> None:
        self._planner, self._forecast, self._display = planner, forecast, display
        self._closing = False

    def __call__(self) -> None:
        if self._display.due:
            self._display.show(self._status())

    def close(self) -> None:
        self._closing = True
        if self._display.visible:
            self._display.show(self._status())
        self._display.close()

    def _status(self) -> Status:
        planner, goal = self._planner, self._planner.solver.goal
        unexplored, incumbents = planner.unexplored(), planner.incumbents
        with np.errstate(all="ignore"):
            limit = limits(goal, incumbents)
            gaps = np.where(unexplored < limit, 1 - unexplored / limit, 0.0)
        gap = np.nanmax(gaps, initial=0)
        parts = [f"gap {gap:.1%}" * bool(gap < WIDEST_GAP), f"{planner.nodes:,} nodes"]
        detail = ", ".join(filter(None, [*parts, self._outlook()]))
        if goal.ranking:
            done = int(planner.ranked().proven.sum())
            return Status(done, done if planner.finished else goal.top, "models proven", detail)
        found = incumbents[1:, 0, SCORE] < np.inf
        closed = (unexplored >= limit)[1:] | (incumbents[1:, -1, OBJECTIVE] <= goal.exact_level)
        return Status(
            int((found & closed).sum()), int((found | ~closed).sum()), "sizes proven", detail
        )

    def _outlook(self) -> str:
        forecast = self._forecast
        if self._planner.finished or self._closing:
            return ""
        if (nodes := forecast.nodes()) and (seconds := forecast.seconds(nodes)):
            return f"about {_roughly(seconds)} to finish"
        if forecast.seconds(forecast.rough_nodes()) > HOPELESS_SECONDS:
            return "probably over a day to finish"
        return ""


def advice(ways: Iterable[str], options: object) -> str:
    """The ways to shorten some work, but for those that name an option which is set or absent."""

    def is_open(way: str) -> bool:
        values = (getattr(options, word, True) for word in OPTION.findall(way))
        return all(value is None or (isinstance(value, Real) and not value) for value in values)

    useful = ", ".join(filter(is_open, filter(None, ways)))
    return useful and f"These would shorten it: {useful}."


def _roughly(seconds: float) -> str:
    """To one digit: the forecast is good for no more."""
    unit, length = next((pair for pair in UNITS.items() if seconds >= pair[1]), ("second", 1))
    count = max(float(f"{seconds / length:.0e}"), 1)
    return f"{count:{',.0f' if count < 1e9 else '.0e'}} {unit}{'s' * (count > 1)}"
