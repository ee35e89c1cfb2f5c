"""Which coefficients are infinite, and their signs. The data decide that, and a fit only helps.

The loss never rises along d exactly if every margin a·d is at least 0. A margin is tied if it is 0
along every such d. The coefficients that can change while the tied margins stay 0 are infinite.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from parsubset.arrays import Bools, Floats
from parsubset.families.risks import Risks
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.rows import FitRows

# As shares of the greatest singular value: what rounding can change, and one that counts as 0.
ROUNDING, NO_RANK = 1e-14, 1e-12
# A fit would have gained by widening a margin that pulls with this share of its loss.
SURE_PULL = 1e-8
SURE_WEIGHT = 1e-4  # in a sum of margins that is 0, as a share of the greatest weight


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
    middle = np.median(x, axis=0) * bool(rows.intercepts)  # a mean would follow an outlier
    lifted = (x - middle)[layout.source, :, None] * layout.loadings.T[:, None]
    margins, pulls = _margins(
        rows, np.hstack([layout.intercepts.T, *lifted.swapaxes(0, 1)]), eta, residual
    )
    sizes = np.array([np.median(abs(one[one != 0])) if one.any() else 1.0 for one in margins.T])

    # From the coefficients of those columns to the levels at `middle` and the slopes.
    reading = np.diag(1 / sizes)
    if layout.contrasts is not None:
        reading = np.kron(np.eye(len(sizes) // outputs), layout.contrasts) @ reading
    reading = np.pad(reading, ((count - rows.intercepts, 0), (0, 0)))

    def at(centre: Floats, start: Floats, values: Floats) -> Floats:
        """These coefficients with their levels moved from one centre to another."""
        slopes = values[count:].reshape(len(centre), outputs, -1)
        shift = np.tensordot(centre - start, slopes, 1) * bool(rows.intercepts)
        return np.vstack([values[:count] + shift, values[count:]])

    fitted = np.append(estimate.levels, estimate.slopes)[:, None]
    own = slice(count - rows.intercepts, None)
    guess = np.linalg.solve(reading[own], at(middle, estimate.centre, fitted)[own, 0])
    is_tied = pulls > SURE_PULL * estimate.loss + 1e3 * rows.exact_level
    if not (found := _escape(_unit_rows(margins / sizes), is_tied, guess)):
        return estimate

    reported = at(0 * middle, middle, reading)
    infinite = _exceeds_doubt(reported, found.free, found.doubt)
    values, rates = at(0 * middle, estimate.centre, fitted)[:, 0], reported @ found.way
    # One that hardly changes along this way can go either way.
    is_wrong = (
        infinite & (values * rates < 0) & _exceeds_doubt(reported, found.way[:, None], found.doubt)
    )
    length = 2 * (-values[is_wrong] / rates[is_wrong]).max(initial=0)
    moved = (fitted + length * at(estimate.centre, middle, reading @ found.way[:, None]))[:, 0]
    slopes = np.where(infinite[count:], moved[count:], fitted[count:, 0])
    return estimate._replace(
        infinite=infinite, levels=moved[:count], slopes=slopes.reshape(estimate.slopes.shape)
    )


def _margins(rows: FitRows, z: Floats, eta: Floats, residual: Floats) -> tuple[Floats, Floats]:
    """Each margin's a, and its pull on the fit. One that may move neither way pulls infinitely."""
    if line := rows.layout.timeline:
        events, others = line.comparisons()
        shares = line.mass[others] * np.exp(eta[others] - Risks(line, eta).log_totals[events])
        return z[line.event_row[events]] - z[others], line.tied_mass[events] * shares
    y = rows.layout.y
    is_extreme = (y == 0) | (y == rows.family.greatest_mean)
    return np.where(y[:, None] == 0, -z, z), np.where(is_extreme, abs(residual), np.inf)


def _escape(margins: Floats, is_tied: Bools, guess: Floats) -> Escape | None:
    """Each round finds a way to widen all the margins that are left, or ties some more."""
    for _ in range(len(guess)):
        values, directions = _singular(margins[is_tied])
        rank = int((values > NO_RANK * values[0]).sum())
        free, doubt = (
            directions[:, rank:],
            directions[:, :rank] * ROUNDING * values[0] / values[:rank],
        )
        loose = np.flatnonzero(~is_tied)
        loose = loose[_exceeds_doubt(margins[loose], free, doubt)]
        if not len(loose):
            break
        left = _unit_rows(margins[loose] @ free)
        values, directions = _singular(left)
        is_seen = values > NO_RANK * values[0]
        whitening = directions[:, is_seen] / values[is_seen]  # which widens a near copy's thin cone
        weights, way = np.zeros(0), free @ (guess @ free)
        for attempt in range(2):
            if attempt:  # the point of the margins' hull that is nearest to 0
                points = _unit_rows(left @ whitening).T
                target = np.append(np.zeros(len(points)), 1)
                weights = nnls(
                    np.vstack([points, np.ones(len(loose))]),
                    target,
                    maxiter=100 * len(guess) + len(loose),
                )[0]
                way = free @ (whitening @ (points @ weights))
            way = _unit_rows(way[None])[0]
            if (margins[loose] @ way > _doubt_of(margins[loose], doubt)).all():
                return Escape(free @ directions[:, is_seen], doubt, way)
        is_tied[loose[weights > SURE_WEIGHT * weights.max()]] = True
    return None


def _singular(matrix: Floats) -> tuple[Floats, Floats]:
    """A singular value and a direction for each column, however few the rows."""
    padded = np.pad(matrix, ((0, max(matrix.shape[1] - len(matrix), 0)), (0, 0)))
    _, values, directions = np.linalg.svd(np.linalg.qr(padded, mode="r"))
    return values, directions.T


def _unit_rows(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(np.finfo(float).tiny)


def _doubt_of(rows: Floats, doubt: Floats) -> Floats:
    return np.linalg.norm(rows @ doubt, axis=1) + ROUNDING * np.linalg.norm(rows, axis=1)


def _exceeds_doubt(rows: Floats, directions: Floats, doubt: Floats) -> Bools:
    """Whether each row surely changes along these directions."""
    return np.linalg.norm(rows @ directions, axis=1) > _doubt_of(rows, doubt)
