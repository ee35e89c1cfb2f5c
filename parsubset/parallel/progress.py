"""How far long work has got: a bar on a terminal or in a notebook, or else lines in the log."""

import logging
import math
import sys
import time
from typing import Any, NamedTuple

import numpy as np

from parsubset.parallel.forecast import Forecast
from parsubset.parallel.planner import Planner
from parsubset.search.incumbents import OBJECTIVE, SCORE, limits

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.5
# Then the first forecast is made, and a log gets its first line. Later ones are further apart.
LONG_SECONDS = 10.0
LONGEST_FORECAST_INTERVAL, LONGEST_LOG_INTERVAL = 60.0, 600.0
FORECAST_BUDGET_SECONDS = 0.25
ADVICE = (
    "These would shorten it: {}a smaller max_size, a criterion, a gap, fewer predictors "
    "(include, exclude), a time_limit, or a cluster with a checkpoint."
)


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

    def __init__(self, planner: Planner, wanted: bool | None) -> None:
        self._planner, self._forecast = planner, Forecast(planner)
        self._display = Display(wanted, ADVICE.format(planner.solver.advice))
        self._next_forecast, self._outlook = LONG_SECONDS, ""

    def __call__(self) -> None:
        if not self._display.due:
            return
        if (elapsed := self._display.elapsed) >= self._next_forecast:
            self._next_forecast = min(2 * elapsed, elapsed + LONGEST_FORECAST_INTERVAL)
            seconds = self._forecast.seconds(FORECAST_BUDGET_SECONDS)
            self._outlook = f", perhaps {_roughly(seconds)} more" if seconds else ""
        self._display.show(self._status())

    def close(self) -> None:
        if self._display.visible:
            self._outlook = ""
            self._display.show(self._status())
        self._display.close()

    def _status(self) -> Status:
        planner, goal = self._planner, self._planner.solver.goal
        unexplored, incumbents = planner.unexplored(), planner.incumbents
        with np.errstate(all="ignore"):
            limit = limits(goal, incumbents)
            gaps = np.where(unexplored < limit, 1 - unexplored / limit, 0.0)
        detail = f"gap {np.nanmax(gaps, initial=0):.1%}, {planner.nodes:.2g} nodes{self._outlook}"
        if goal.ranking:
            done = int(planner.ranked().proven.sum())
            return Status(done, done if planner.finished else goal.top, "models proven", detail)
        found = incumbents[1:, 0, SCORE] < np.inf
        closed = (unexplored >= limit)[1:] | (incumbents[1:, -1, OBJECTIVE] <= goal.exact_level)
        return Status(
            int((found & closed).sum()), int((found | ~closed).sum()), "sizes proven", detail
        )


def _roughly(seconds: float) -> str:
    """Only the unit: the forecast is good for no more."""
    units = {"years": 3e7, "months": 3e6, "days": 1e5, "hours": 3600, "minutes": 60}
    return next((unit for unit, length in units.items() if seconds >= length), "seconds")
