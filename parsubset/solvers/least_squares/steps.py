"""Stepwise selection for least squares, by orthogonal updates of R in place of refits."""

import numpy as np
from scipy.linalg import blas, lapack, qr, qr_delete

from parsubset.arrays import Floats, Ints
from parsubset.data.rank import Span
from parsubset.search.solver import Solver
from parsubset.solvers.stepwise import Visit, Walk

# While every column keeps this much beside the earlier ones, the rank rule is surely met.
CLEARLY_INDEPENDENT = 1e-4
# An RSS that falls to this share loses too many digits when it is found by subtraction.
CANCELLATION = 1e-4


class OrthogonalWalk(Walk):
    """Keeps a copy of R, rotated so that the model's columns are triangular."""

    def __init__(self, solver: Solver, span: Span) -> None:
        self._span, self._work, self._tolerance = span, span.r.copy(), span.tolerance
        self._order: list[int] = []
        super().__init__(solver, relative=True)

    def go_to(self, terms: frozenset[int]) -> bool:
        columns = self.columns_of(terms)
        fits = len(columns) <= self._solver.goal.largest and self.space.widths[list(terms)].all()
        if fits and self._rotate_to(columns):
            residual = self._work[len(columns) :, -1]
            self.terms = terms
            self.here = Visit(columns, float(residual @ residual))
            return True
        moved = super().go_to(terms)
        self._rotate_to(self.here.columns, insist=True)
        return moved

    def columns_of(self, terms: frozenset[int]) -> Ints:
        """The live columns of these terms."""
        return np.flatnonzero(self._rules.columns_of(terms) & self.space.live)

    def nested(self, columns: Ints) -> Floats:
        """The RSS as these further columns enter in turn, until one is nearly dependent."""
        triangle = self._triangle_of([*columns, -1])
        pivots = abs(triangle.diagonal()[: len(columns)]) > CLEARLY_INDEPENDENT * (
            not self.space.independent
        )
        left = np.append(np.cumsum(triangle[::-1, -1] ** 2)[::-1], 0)
        return left[1 : 1 + np.append(pivots, False).argmin()]

    def _triangle_of(self, columns: list[int]) -> Floats:
        """R of these columns beside the model's. For most of them, Cholesky is quicker."""
        r, size = self._span.r, self.size
        if len(r) < 2 * len(columns) and self._span.well_conditioned:
            products = lapack.dlauum(r[::-1, ::-1], lower=1)[0][::-1, ::-1]  # the top half of R'R
            order = self._order + columns
            chosen = products.take(order, axis=0).take(order, axis=1)
            chosen += chosen.T
            chosen.flat[:: len(order) + 1] /= 2
            return lapack.dpotrf(chosen.T, lower=1, overwrite_a=1)[0].T[size:, size:]
        return qr(self._work[size:, columns], mode="r", check_finite=False)[0]

    def _rotate_to(self, columns: Ints, insist: bool = False) -> bool:
        """Make these the triangular columns. Returns False if their rank is in doubt."""
        wanted = set(columns.tolist())
        for column in [column for column in self._order if column not in wanted]:
            top = self._work[: len(self._order)]
            position = self._order.index(column)
            both = np.hstack([top[:, self._order], top])
            top[:] = qr_delete(np.eye(len(top)), both, position, which="col")[1][:, len(top) - 1 :]
            del self._order[position]
        for column in sorted(wanted.difference(self._order)):
            rest = self._work[len(self._order) :]
            _, tail, tau = lapack.dlarfg(len(rest), rest[0, column], rest[1:, column])
            mirror = np.append(1.0, tail)
            blas.dger(-tau, mirror @ rest, mirror, a=rest.T, overwrite_a=True)
            rest[1:, column] = 0
            self._order.append(column)
        pivots = abs(self._work[np.arange(len(columns)), self._order])
        return insist or self.space.independent or bool((pivots > CLEARLY_INDEPENDENT).all())

    def _with_each(self, terms: Ints) -> tuple[Floats, Ints]:
        rest = self._work[self.size :]
        squares = np.einsum("ij,ij->j", rest, rest)
        heads = self._heads[terms]
        y = rest[:, -1]
        adds = (squares[heads] > self._tolerance[heads] ** 2).astype(np.int64)
        rss = squares[-1] - adds * (y @ rest)[heads] ** 2 / np.where(adds, squares[heads], 1)
        for place in np.flatnonzero(
            (self._rules.widths[terms] > 1) | (rss < CANCELLATION * squares[-1])
        ):
            columns = self.columns_of(frozenset([terms[place]]))
            block, adds[place] = rest[:, [*columns, -1]], 0
            for at, column in enumerate(columns):  # Gram-Schmidt, which can skip a column
                if (length := np.linalg.norm(block[:, at])) > self._tolerance[column]:
                    block -= np.outer(unit := block[:, at] / length, unit @ block)
                    adds[place] += 1
            rss[place] = block[:, -1] @ block[:, -1]
        return rss, self.size + adds

    def _without_each(self, terms: list[int]) -> tuple[Floats, Ints]:
        widths = self.space.widths
        if self.size < widths[list(self.terms)].sum() or not widths[terms].all():
            return super()._without_each(terms)  # a column that is left out may come back
        # A row of the triangle's inverse is the direction that only its own column reaches.
        directions = lapack.dtrtri(np.triu(self._work[: self.size, self._order]))[0]
        fitted, owners = self._work[: self.size, -1], self._rules.term_of[self._order]
        losses = np.zeros(len(widths))
        losses[owners] = (directions @ fitted) ** 2 / (directions**2).sum(axis=1)
        for term in terms:
            if widths[term] > 1:
                losses[term] = ((fitted @ np.linalg.qr(directions[owners == term].T)[0]) ** 2).sum()
        return self.here.objective + losses[terms], self.size - widths[terms]
