"""The progress bar: sizes proven, the remaining gap, and a word when there is no end in sight."""

import math
import sys
import time
from typing import Any

import numpy as np

from parsubset.parallel.forecast import remaining_nodes
from parsubset.parallel.planner import Planner

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.5
FIRST_FORECAST_SECONDS = 10.0
FORECAST_BUDGET_SECONDS = 0.25
HOPELESS_SECONDS = 3600.0
ADVICE = (
    "This search looks set to take {}. These would help: a smaller max_size, a criterion, "
    "a gap, fewer predictors (include, exclude), a time_limit, or a cluster with a checkpoint."
)


class Progress:
    """Call it often. It draws when there is something to say."""

    def __init__(self, planner: Planner, wanted: bool | None) -> None:
        self._planner = planner
        self._started, self._first_nodes = time.perf_counter(), planner.nodes
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._next_draw = 0.0 if wanted else math.inf
        if wanted is None and watched:
            self._next_draw = QUIET_SECONDS
        self._next_forecast = FIRST_FORECAST_SECONDS
        self._outlook, self._advised = "", False
        self._bar: Any = None

    def __call__(self) -> None:
        elapsed = time.perf_counter() - self._started
        if elapsed >= self._next_draw:
            self._next_draw = elapsed + REFRESH_SECONDS
            self._draw()
            if elapsed >= self._next_forecast:
                self._next_forecast = min(2 * elapsed, elapsed + 60)
                self._forecast(elapsed)

    def close(self) -> None:
        if self._bar is not None or self._next_draw == 0:
            self._outlook = ""
            self._draw()
            self._bar.close()

    def _draw(self) -> None:
        problem, standings = self._planner.problem, self._planner.standings()
        if problem.ranking:
            unit, total, done = "models", problem.top, int(standings.proven.sum())
        else:
            sizes = standings.members.sum(axis=1)
            unit, total = "sizes", int(problem.sizes[1:].sum())
            done = len({*sizes} - {0, *sizes[~standings.proven]})
        if self._planner.finished and standings.proven.all():
            total = done
        with np.errstate(invalid="ignore"):
            gap = np.nanmax(1 - standings.lower_bound / standings.rss, initial=0)
        if self._bar is None:
            from tqdm import tqdm

            layout = "{n}/{total} {unit} proven |{bar}| {elapsed}{postfix}"
            self._bar = tqdm(total=total, unit=unit, bar_format=layout, dynamic_ncols=True)
            self._bar.start_t -= time.perf_counter() - self._started
        self._bar.n, self._bar.total = done, total
        self._bar.set_postfix_str(f"gap {gap:.1%}, {self._planner.nodes:.2g} nodes{self._outlook}")

    def _forecast(self, elapsed: float) -> None:
        planner = self._planner
        if planner.finished or planner.nodes == self._first_nodes:
            return
        subtrees = planner.open_subtrees()
        nodes = remaining_nodes(planner.problem, planner.heaps, subtrees, FORECAST_BUDGET_SECONDS)
        seconds = nodes * elapsed / (planner.nodes - self._first_nodes)
        self._outlook = f", perhaps {_roughly(seconds)} more"
        if seconds > HOPELESS_SECONDS and not self._advised:
            self._advised = True
            self._bar.write(ADVICE.format(_roughly(seconds)), file=sys.stderr)


def _roughly(seconds: float) -> str:
    """Only the unit: the forecast is good for no more."""
    units = {"years": 3e7, "months": 3e6, "days": 1e5, "hours": 3600, "minutes": 60}
    return next((unit for unit, length in units.items() if seconds >= length), "seconds")
