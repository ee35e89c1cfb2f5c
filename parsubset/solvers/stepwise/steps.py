"""A model that gains or loses one term at a time, by orthogonal updates of R."""

import numpy as np
from scipy.linalg import lapack, qr, qr_delete

from parsubset.arrays import Bools, Floats, Ints
from parsubset.data import rank
from parsubset.data.reduce import Reduction
from parsubset.errors import InputError
from parsubset.results.criteria import rounding_level
from parsubset.search.constraints import Constraints

# RSS values this close, relatively, differ by rounding alone: the earlier columns then win.
TIE = 1e-10


def check_forced(reduction: Reduction, constraints: Constraints) -> None:
    """Refuse forced columns that no model can hold together."""
    if not rank.has_full_rank(reduction.r, reduction.tolerance, np.flatnonzero(constraints.forced)):
        raise InputError(
            "the included columns are constant or depend on each other, so no model holds them "
            "all; include fewer"
        )


class Walker:
    """The current model of a stepwise search. It starts as the forced columns.

    A term is a set of columns that enter and leave together. Terms of different widths are
    compared by their change in log RSS for each column, as a penalty on size would compare them.
    """

    def __init__(self, reduction: Reduction, constraints: Constraints) -> None:
        check_forced(reduction, constraints)
        self._constraints, self._tolerance = constraints, reduction.tolerance
        self._floor = rounding_level(reduction)
        self._room = reduction.n - reduction.intercept
        self._work = np.array(reduction.r, order="F")  # rotated to make the model triangular
        self._order: list[int] = []
        k = len(constraints.forced)
        self.regular = k <= self._room and rank.has_full_rank(
            reduction.r, reduction.tolerance, np.arange(k)
        )
        together = constraints.needs & constraints.needs.T
        self._heads = np.unique(together.argmax(axis=1))
        self._terms = [np.flatnonzero(together[head]) for head in self._heads]
        self._widths = np.array([len(term) for term in self._terms])
        self._prerequisites = constraints.needs & ~together
        self.members: Bools = np.zeros(k, bool)
        self.add(np.flatnonzero(constraints.forced))

    @property
    def size(self) -> int:
        return len(self._order)

    @property
    def rss(self) -> float:
        """In R's units, and never below the rounding level."""
        residual = self._work[self.size :, -1]
        return max(float(residual @ residual), self._floor)

    def add(self, term: Ints) -> None:
        """Bring these columns in, by one reflection each."""
        for column in term:
            rest = self._work[self.size :]
            _, tail, tau = lapack.dlarfg(len(rest), rest[0, column], rest[1:, column])
            mirror = np.append(1.0, tail)
            rest -= np.outer(tau * (mirror @ rest), mirror).T
            rest[1:, column] = 0
            self._order.append(column)
        self.members[term] = True

    def drop(self, term: Ints) -> None:
        """Take these columns out, by rotations."""
        for column in term:
            top, position = self._work[: self.size], self._order.index(column)
            both = np.hstack([top[:, self._order], top])
            rotated = qr_delete(np.eye(self.size), both, position, which="col")[1]
            top[:] = rotated[:, self.size - 1 :]
            del self._order[position]
        self.members[term] = False

    def best_addition(self, max_size: int) -> Ints | None:
        """The term that may enter and lowers RSS most, if any."""
        members, conflicts = self.members, self._constraints.conflicts
        rest = self._work[self.size :]
        lengths = np.linalg.norm(rest[:, :-1], axis=0)
        barred = (lengths <= self._tolerance[:-1]) | members | conflicts.diagonal()
        barred |= conflicts[members].any(axis=0) | (self._prerequisites & ~members).any(axis=1)
        fits = self.size + self._widths <= min(max_size, self._room)
        options = np.flatnonzero(~barred[self._heads] & fits)
        heads, y = self._heads[options], rest[:, -1]
        units = rest[:, heads] / lengths[heads]
        rss = ((y[:, None] - units * (y @ units)) ** 2).sum(axis=0)
        for place in np.flatnonzero(self._widths[options] > 1):
            term = self._terms[options[place]]
            rss[place] = (qr(rest[:, [*term, -1]], mode="r")[0][len(term) :, -1] ** 2).sum()
        changes = self._changes(rss, options)
        while np.isfinite(changes).any():
            place = np.flatnonzero(changes <= changes.min() + TIE)[0]
            term = self._terms[options[place]]
            trial = np.array([*self._order, *term])
            if self.regular or rank.has_full_rank(self._work, self._tolerance, trial):
                return term
            changes[place] = np.inf
        return None

    def best_removal(self, min_size: int) -> tuple[Ints, float] | None:
        """The term that may leave and raises RSS least, with the RSS that it leaves, if any."""
        held = self._constraints.forced | self._prerequisites[self.members].any(axis=0)
        fits = self.size - self._widths >= min_size
        options = np.flatnonzero((self.members & ~held)[self._heads] & fits)
        if not len(options):
            return None
        # A row of the triangle's inverse is the direction that only its own column reaches.
        directions = np.zeros((len(self.members), self.size))
        directions[self._order] = lapack.dtrtri(np.triu(self._work[: self.size, self._order]))[0]
        fitted, own = self._work[: self.size, -1], directions[self._heads[options]]
        losses = (own @ fitted) ** 2 / (own**2).sum(axis=1)
        for place in np.flatnonzero(self._widths[options] > 1):
            span = np.linalg.qr(directions[self._terms[options[place]]].T)[0]
            losses[place] = ((fitted @ span) ** 2).sum()
        rss = (self._work[self.size :, -1] ** 2).sum() + losses
        changes = self._changes(rss, options)
        place = np.flatnonzero(changes <= changes.min() + TIE)[-1]
        return self._terms[options[place]], max(rss[place], self._floor)

    def _changes(self, rss: Floats, options: Ints) -> Floats:
        return np.log(np.maximum(rss, self._floor) / self.rss) / self._widths[options]
