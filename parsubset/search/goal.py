"""What a search looks for, in terms of an objective that is never negative."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parsubset.arrays import Bools, Floats, Ints
from parsubset.search.space import ModelSpace

# Sizes this near to the smallest or the largest model are cheap, so a gap leaves them exact.
EXACT_MOVES = 2


class Ranking(NamedTuple):
    """A criterion as a search sees it: a smaller score, factor·objective + offset, is better.

    Both go by size. An infinite offset rules a size out.
    """

    factor: Floats
    offset: Floats


class Window(NamedTuple):
    """The scores that are wanted: those up to stretch·(the best) + shift."""

    stretch: float = 1.0
    shift: float = np.inf


class Proxy(NamedTuple):
    """A kernel's objective stands in for the true one, which is at least scale·that + lift."""

    scale: float
    lift: float
    # The true one, from a model's columns and the other. It is infinite if the third says to stop.
    objective: Callable[[Ints, float, Callable[[], bool]], float]


@dataclass(frozen=True, eq=False)
class Goal:
    """The `top` best models of each of `sizes`, or of all together if there is a `ranking`."""

    space: ModelSpace
    sizes: Bools  # by size, up to the largest: whether it is wanted, and may have a model
    top: int = 1
    ranking: Ranking | None = None
    gap: float = 0.0
    exact_level: float = 0.0  # an objective at or below this is rounding: the fit is exact
    window: Window = Window()  # noqa: RUF009  (it is immutable)
    step: int = 1  # the kernel's columns for one of the user's
    proxy: Proxy | None = None  # incumbents have true objectives, and bounds the kernel's

    @property
    def k(self) -> int:
        return self.space.k

    @property
    def largest(self) -> int:
        return len(self.sizes) - 1

    @cached_property
    def scores(self) -> Ranking:
        """The ranking within a heap. Without a criterion, it is by the objective."""
        return self.ranking or Ranking(np.ones(len(self.sizes)), np.zeros(len(self.sizes)))

    @cached_property
    def allowance(self) -> Floats:
        """For each size, the share of its limit that a model must beat to be worth finding."""
        allowance = np.ones(len(self.sizes))
        if self.gap:
            first = self.space.forced + EXACT_MOVES * self.step + 1
            allowance[first : max(self.k - EXACT_MOVES * self.step, 0)] /= 1 + self.gap
        return allowance
