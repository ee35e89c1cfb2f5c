"""Penalised least squares at one λ, warm-started from the last: the solvers, and when each runs."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from parsubset.arrays import Bools, Floats, Ints
from parsubset.solvers.paths import active_set, sweeps
from parsubset.solvers.paths.newton import newton_step
from parsubset.solvers.paths.penalty import Penalty

# Past this many columns, and more than there are rows, an elastic net's Cholesky factor costs
# more than sweeps do: it is rebuilt at every λ.
LARGE_FACTOR = 300
SPARE_COLUMNS = 8  # room in the factor for dependent columns that are about to replace others
LEAST_SWEEPS = 200  # about what a few Newton steps cost on a small problem
# Sweeps only estimate the violations, so each attempt aims at this share of the last one's limit.
SWEEP_SHARE, SWEEP_ATTEMPTS = 0.4, 4
ATTEMPTS = 50  # turns of sweeps and Newton steps before the solver gives up
NEWTON_STEPS = 50  # in one turn
# The common factor keeps so many times an average block's curvature, and at least this share.
FACTOR_STIFFNESS, LEAST_SHARE = 2.0, 1e-3
FACTOR_SAMPLE, POWER_STEPS = 100, 4


def root(gram: Floats) -> Floats:
    """A matrix C of few columns with CCᵀ = gram, by pivoted Cholesky."""
    lengths = np.sqrt(np.diag(gram))
    units = np.where(lengths > 0, lengths, 1)
    lower, pivots, rank, _ = lapack.dpstrf(gram / units / units[:, None], lower=True)
    return np.tril(lower[:, : max(rank, 1)])[np.argsort(pivots)] * lengths[:, None]


def compress(table: Floats) -> Floats:
    """The table's columns as rows, shortened if it is tall, with the same inner products."""
    tall = len(table) > 2 * table.shape[1]
    return root(table.T @ table) if tall else np.ascontiguousarray(table.T)


class LeastSquares:
    """Minimises ‖targets − Aβ‖²/2 + βᵀ·extra·β/2 + the penalty, where `columns` is Aᵀ.

    `targets` has one row a response, and `coef` is flat, predictor by predictor. `limits` bounds
    each entry's violation of optimality. Several responses need a grouped penalty, and `extra`
    needs a plain lasso.
    """

    def __init__(
        self,
        columns: Floats,
        targets: Floats,
        penalty: Penalty,
        limits: Floats,
        extra: sparse.csr_array | None = None,
    ) -> None:
        self.columns, self.targets = np.ascontiguousarray(columns), np.ascontiguousarray(targets)
        self.penalty, self.limits, self.extra = penalty, limits, extra
        self.coef = np.zeros(len(columns) * len(targets))
        self.intercept = np.zeros(len(targets))  # centred data needs none
        self.outputs, self.residual = len(targets), self.targets.copy()
        self._slope: Floats | None = None
        self._exact: _ExactSteps | None = None
        self._swept: _Sweeps | None = None

    def slope(self) -> Floats:
        """The loss's negative gradient."""
        if self._slope is None:
            slope = (self.columns @ self.residual.T).ravel()
            self._slope = slope if self.extra is None else slope - self.extra @ self.coef
        return self._slope

    def minimise(self, lam: float, working: Bools) -> bool:
        """Solve for the working entries, which include every non-zero; say if that converged."""
        members, self._slope = np.flatnonzero(working), None
        large = len(members) > max(LARGE_FACTOR, self.columns.shape[1])
        if large and lam and not (self.penalty.l1 or self.penalty.grouped):
            self._solve_ridge(lam * self.penalty.ridge)
            return True
        if self.penalty.grouped or (self.penalty.ridge and large):
            self._swept = self._swept or _Sweeps(self.columns, len(self.targets), self.penalty)
            return self._swept.minimise(self, lam, members)
        self._exact = self._exact or _ExactSteps(len(self.columns), self.extra)
        return self._exact.minimise(self, lam, members)

    def move_to(self, coef: Floats, residual: Floats | None = None) -> None:
        """Set the coefficients, and the residuals, which are computed unless given."""
        if residual is None:
            residual = self.targets - coef.reshape(len(self.columns), -1).T @ self.columns
        self.coef, self.residual = coef, residual.reshape(self.targets.shape)
        self._slope = None

    def _solve_ridge(self, ridge: float) -> None:
        """By a system with one equation a row, which is the smaller when columns are many."""
        kernel = self.columns.T @ self.columns + ridge * np.eye(self.columns.shape[1])
        self.move_to(self.columns @ np.linalg.solve(kernel, self.targets[0]))


class _ExactSteps:
    """Keeps the active set's factor from one λ to the next."""

    def __init__(self, width: int, extra: sparse.csr_array | None) -> None:
        starts, indices, values = np.zeros(width + 1), np.zeros(0), np.zeros(0)
        if extra is not None:
            starts, indices, values = extra.indptr, extra.indices, extra.data
        self.extra = active_set.Quadratic(starts.astype(np.int64), indices.astype(np.int64), values)
        self.factor = active_set.Factor.empty(0)

    def minimise(self, loss: LeastSquares, lam: float, members: Ints) -> bool:
        if not len(members):
            return True
        width, rows = loss.columns.shape
        ridge = lam * loss.penalty.ridge
        most = width if ridge or loss.extra is not None else min(width, rows + SPARE_COLUMNS)
        if len(self.factor.active) < min(len(members), most):
            self.factor = active_set.Factor.empty(
                min(max(4 * len(members), rows + SPARE_COLUMNS), most)
            )
        if loss.penalty.ridge:
            self.factor.size[0] = 0
        problem = (loss.columns, loss.targets[0], self.extra, lam * loss.penalty.l1, ridge)
        return active_set.descend(
            *problem, members, loss.limits, self.factor, loss.coef, loss.residual[0]
        )


def _common_factor(columns: Floats) -> Floats:
    """Roughly the first principal direction of a sample of the columns; zero if they are."""
    sample = columns[:: max(len(columns) // FACTOR_SAMPLE, 1)]
    factor = sample[np.einsum("ij,ij->i", sample, sample).argmax()]
    for _ in range(POWER_STEPS):
        factor = sample @ factor @ sample
        factor /= np.linalg.norm(factor) or 1
    return factor


class _Sweeps:
    """Sweeps, and Newton steps once the sweeps have cost as much as those would."""

    def __init__(self, columns: Floats, responses: int, penalty: Penalty) -> None:
        if not penalty.grouped:
            singles = np.arange(len(columns))
            penalty = Penalty(penalty.l1, penalty.ridge, singles, np.zeros(len(columns)))
        self.columns, self.responses, self.penalty = columns, responses, penalty
        self.sizes = np.bincount(penalty.labels, minlength=len(penalty.weights))
        self.gram_starts = np.append(0, np.cumsum(self.sizes**2))
        self.grams = np.zeros(self.gram_starts[-1])
        self.curvatures = np.full(len(self.sizes), np.nan)  # until the group is first needed
        self.factor = _common_factor(columns) * (responses == 1)
        self.loadings = np.zeros(len(columns) * responses)
        self.solved: list[tuple[float, Floats]] = []

    def minimise(self, loss: LeastSquares, lam: float, members: Ints) -> bool:
        count, rows = len(members), self.columns.shape[1]
        budget = LEAST_SWEEPS + count // 4 + count**2 // (12 * rows)
        loss.coef = self._guess(lam, loss.coef)
        for attempt in range(1, ATTEMPTS + 1):
            # The lag along the common factor is quicker, but only plain sweeps surely converge.
            blocks = self._blocks(lam, members, lagging=attempt == 1)
            state = np.concatenate([loss.coef[blocks.members], loss.targets.ravel(), [0.0]])
            limits = loss.limits * SWEEP_SHARE ** min(attempt, SWEEP_ATTEMPTS)
            spent = sweeps.descend(self.columns, blocks, limits, state, budget)
            loss.coef[blocks.members] = state[:count]
            loss.move_to(loss.coef, state[count:-1])
            if spent == budget or attempt >= SWEEP_ATTEMPTS:
                self._newton(loss, lam)
            if self._optimal(loss, lam, members):
                self.solved = [past for past in self.solved[-2:] if past[0] != lam]
                self.solved.append((lam, loss.coef.copy()))
                return True
        return False

    def _optimal(self, loss: LeastSquares, lam: float, entries: Ints) -> bool:
        off = self.penalty.on(entries).violations(loss.slope()[entries], loss.coef[entries], lam)
        return bool((off <= loss.limits[entries]).all())

    def _guess(self, lam: float, coef: Floats) -> Floats:
        """Continue the non-zero coefficients along the line through their last two solutions."""
        if len(self.solved) < 2 or self.solved[-1][0] == lam:
            return coef
        (before, older), (last, newer) = self.solved[-2:]
        step = (newer - older) * min((lam - last) / (last - before), 1)
        return np.where(coef == 0, 0, coef + step)

    def _gram(self, members: Ints) -> Floats:
        predictors, responses = np.divmod(members, self.responses)
        part = self.columns[predictors]
        return (part @ part.T) * (responses[:, None] == responses)

    def _blocks(self, lam: float, members: Ints, lagging: bool) -> sweeps.Blocks:
        penalty = self.penalty
        members = members[np.argsort(penalty.labels[members], kind="stable")]
        groups = np.unique(penalty.labels[members])
        starts = np.append(0, np.cumsum(self.sizes[groups]))
        # Groups of one entry may be thousands, so they are done together.
        is_single = np.isnan(self.curvatures[groups]) & (self.sizes[groups] == 1)
        new = members[np.isnan(self.curvatures[penalty.labels[members]])]
        self.loadings[new] = self.columns[new // self.responses] @ self.factor
        singles = members[starts[:-1][is_single]]
        squares = (self.columns[singles // self.responses] ** 2).sum(axis=1)
        squares = (squares - self.loadings[singles] ** 2).clip(0)
        self.curvatures[groups[is_single]] = squares
        self.grams[self.gram_starts[groups[is_single]]] = squares
        for place in np.flatnonzero(np.isnan(self.curvatures[groups])):
            group = groups[place]
            own = members[starts[place] : starts[place + 1]]
            gram = self._gram(own) - np.outer(self.loadings[own], self.loadings[own])
            self.grams[self.gram_starts[group] : self.gram_starts[group + 1]] = gram.ravel()
            self.curvatures[group] = np.linalg.eigvalsh(gram)[-1]
        loadings, curvatures = self.loadings[members], self.curvatures[groups].clip(0)
        along = np.bincount(np.repeat(np.arange(len(groups)), self.sizes[groups]), loadings**2)
        stiffness = FACTOR_STIFFNESS * curvatures.sum() / max(len(groups), 1)
        share = (
            max(stiffness / along.sum(), LEAST_SHARE)
            if lagging and along.sum() > stiffness
            else 1.0
        )
        return sweeps.Blocks(
            members,
            starts,
            self.grams,
            self.gram_starts[groups],
            curvatures + share * along,
            loadings,
            share,
            lam * penalty.weights[groups],
            lam * penalty.l1,
            lam * penalty.ridge,
            self.responses,
        )

    def _newton(self, loss: LeastSquares, lam: float) -> None:
        """Step until the non-zero entries are optimal."""
        for _ in range(NEWTON_STEPS):
            support = np.flatnonzero(loss.coef)
            if self._optimal(loss, lam, support):
                return
            problem = (self._gram(support), loss.slope()[support], loss.coef[support])
            loss.coef[support] = newton_step(*problem, self.penalty.on(support), lam)
            loss.move_to(loss.coef)
