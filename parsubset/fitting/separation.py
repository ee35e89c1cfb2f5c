"""Which coefficients are infinite, and their signs. The data decide that, and a fit only helps.

The loss never rises along d exactly if every margin a·d is at least 0. A margin is tied if it is 0
along every such d. The coefficients that can change while the tied margins stay 0 are infinite.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, svd
from scipy.optimize import nnls

from parsubset.arrays import Bools, Floats, Ints
from parsubset.families.base import Layout
from parsubset.families.risks import Risks
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.rows import FitRows

# As shares of the greatest singular value: what rounding can change, and one that counts as 0.
ROUNDING, NO_RANK = 1e-14, 1e-12
# A fit would have gained by widening a margin that pulls with this share of its loss.
SURE_PULL = 1e-8
SURE_WEIGHT = 1e-4  # in a sum of margins that is 0, as a share of the greatest weight
NO_ROW, ROWS_AT_ONCE = -1, 4096


class Escape(NamedTuple):
    """Each matrix has a row for each coefficient."""

    free: Floats  # an orthonormal basis of the directions that leave the tied margins at 0
    doubt: Floats  # how far rounding may have turned them
    way: Floats  # one that widens every other margin


def with_separation(
    estimate: Estimate, rows: FitRows, x: Floats, eta: Floats, residual: Floats
) -> Estimate:
    """Name the infinite coefficients of a fit to x, and move it on until they show their signs."""
    layout, outputs, count = rows.layout, rows.outputs, len(estimate.levels)
    # Means would follow an outlier.
    middle = np.median(x, axis=0) * bool(rows.intercepts or layout.timeline)
    sizes = np.array([np.median(one[one > 0]) if one.any() else 1 for one in abs(x - middle).T])

    # From the coefficients of the scaled columns to the levels at `middle` and the slopes.
    reading = np.diag(np.append(np.ones(rows.intercepts), 1 / sizes.repeat(outputs)))
    if layout.contrasts is not None:
        reading = np.kron(np.eye(len(sizes) + 1), layout.contrasts) @ reading
    own = slice(count - rows.intercepts, None)
    reading = np.pad(reading, ((own.start, 0), (0, 0)))

    def at(centre: Floats, start: Floats, values: Floats) -> Floats:
        """These coefficients with their levels moved from one centre to another."""
        slopes = values[count:].reshape(len(centre), outputs, -1)
        shift = np.tensordot(centre - start, slopes, 1) * bool(rows.intercepts)
        return np.vstack([values[:count] + shift, values[count:]])

    fitted = np.append(estimate.levels, estimate.slopes)[:, None]
    guess = np.linalg.solve(reading[own], at(middle, estimate.centre, fitted)[own, 0])
    above, below, pulls = _pairs(rows, eta, residual)
    is_tied = pulls > SURE_PULL * estimate.loss + 1e3 * rows.exact_level
    margins = partial(_margins, layout, (x - middle) / sizes)
    tied, places = np.zeros((len(guess), len(guess))), np.flatnonzero(is_tied)
    for part in np.array_split(places, len(places) // ROWS_AT_ONCE + 1):
        tied = _triangle(np.vstack([tied, margins(above[part], below[part])]))
    if not (found := _escape(tied, margins(above[~is_tied], below[~is_tied]), guess)):
        return estimate

    reported, way = at(0 * middle, middle, reading), found.way[:, None]
    infinite = _exceeds_doubt(reported, found.free, found.doubt)
    values, rates = at(0 * middle, estimate.centre, fitted)[:, 0], reported @ found.way
    # One that hardly changes along this way can go either way.
    is_wrong = infinite & (values * rates <= 0) & _exceeds_doubt(reported, way, found.doubt)
    length = (1 - 2 * values[is_wrong] / rates[is_wrong]).max(initial=0)
    moved = (fitted + length * at(estimate.centre, middle, reading @ way))[:, 0]
    slopes = np.where(infinite[count:], moved[count:], fitted[count:, 0])
    return estimate._replace(
        infinite=infinite, levels=moved[:count], slopes=slopes.reshape(estimate.slopes.shape)
    )


def _pairs(rows: FitRows, eta: Floats, residual: Floats) -> tuple[Ints, Ints, Floats]:
    """Each margin is one row's η less another's, either of which may be NO_ROW; and its pull."""
    if line := rows.layout.timeline:
        events, others = line.comparisons()
        shares = line.mass[others] * np.exp(eta[others] - Risks(line, eta).log_totals[events])
        return line.event_row[events], others, line.tied_mass[events] * shares
    y, each = rows.layout.y, np.arange(rows.count)
    pulls = np.where((y == 0) | (y == rows.family.greatest_mean), abs(residual), np.inf)
    return np.where(y == 0, NO_ROW, each), np.where(y == 0, each, NO_ROW), pulls


def _margins(layout: Layout, x: Floats, above: Ints, below: Ints) -> Floats:
    def columns(rows: Ints) -> Floats:
        lifted = x[layout.source[rows], :, None] * layout.loadings.T[rows, None]
        whole = np.hstack([layout.intercepts.T[rows], *lifted.swapaxes(0, 1)])
        return whole * (rows != NO_ROW)[:, None]

    return _unit_rows(columns(above) - columns(below))


def _escape(tied: Floats, loose: Floats, guess: Floats) -> Escape | None:
    """Each round finds a way to widen all the loose margins, or ties some more."""
    for _ in range(len(guess)):
        values, directions = _singular(tied)
        rank = int((values > NO_RANK * values[0]).sum())
        free = directions[:, rank:]
        doubt = directions[:, :rank] * ROUNDING * values[0] / values[:rank]
        if not len(loose := loose[_exceeds_doubt(loose, free, doubt)]):
            break
        values, directions = _singular(_unit_rows(loose @ free))
        is_seen = values > NO_RANK * values[0]
        free, least = free @ directions[:, is_seen], _doubt_of(loose, doubt)
        way = _unit_rows(guess[None] @ free @ free.T)[0]
        if not (loose @ way > least).all():
            whitened = free / values[is_seen]  # which widens the thin cone of a near copy
            points = _unit_rows(loose @ whitened)
            weights = _nearest_to_zero(points)
            way = _unit_rows(weights[None] @ points @ whitened.T)[0]
        if (loose @ way > least).all():
            return Escape(free, doubt, way)
        tied = np.vstack([tied, loose[weights > SURE_WEIGHT * weights.max()]])
    return None


def _nearest_to_zero(points: Floats) -> Floats:
    """The weights, but for a factor, of that point of their convex hull."""
    lifted = np.vstack([points.T, np.ones(len(points))])
    return nnls(lifted, np.eye(len(lifted))[-1], maxiter=100 * len(lifted) + len(points))[0]


def _triangle(matrix: Floats) -> Floats:
    """A square R, however few the rows."""
    count = matrix.shape[1]
    padded = np.pad(matrix, ((0, max(count - len(matrix), 0)), (0, 0)))
    return qr(padded, mode="r", check_finite=False)[0][:count]


def _singular(matrix: Floats) -> tuple[Floats, Floats]:
    # The default driver can fail to converge where many values are equal.
    _, values, directions = svd(_triangle(matrix), check_finite=False, lapack_driver="gesvd")
    return values, directions.T


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(np.finfo(float).tiny)


def _doubt_of(rows: Floats, doubt: Floats) -> Floats:
    return np.linalg.norm(rows @ doubt, axis=1) + ROUNDING * np.linalg.norm(rows, axis=1)


def _exceeds_doubt(rows: Floats, directions: Floats, doubt: Floats) -> Bools:
    """Whether each row surely changes along these directions."""
    return np.linalg.norm(rows @ directions, axis=1) > _doubt_of(rows, doubt)
