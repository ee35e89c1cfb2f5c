"""The fitted means of one large model, where Newton's Hessians would take many seconds.

L-BFGS needs only passes over the rows, since the design's R takes the columns' correlation away.
"""

from collections import deque

import numpy as np
from scipy.linalg import block_diag, lapack, qr

from parsubset.arrays import Floats, Ints
from parsubset.design.design import Design
from parsubset.fitting.by_newton import INFORM, START, STEP, pearson_of, run
from parsubset.fitting.columns import Columns
from parsubset.fitting.newton import SETTLED
from parsubset.fitting.rows import FitRows

STEPS, MEMORY = 400, 20
STEPS_A_HESSIAN = 60  # a fit that needs more has variances so unequal that R is a poor guide


def loss_and_pearson(design: Design, columns: Ints) -> tuple[float, float] | None:
    """Of a loss that is a sum over the rows, or None if the fit does not settle."""
    rows = FitRows.of(design)
    record, x = rows.record(0), Columns.measured(design, columns).loaded(rows)[:, : rows.count]
    record.set(size=rows.intercepts)
    run(record.address, START)
    residual, variance, direction = (
        record.arrays[name][: rows.count] for name in ("residual", "variance", "direction")
    )
    ones, r = rows.layout.intercepts / rows.n**0.5, design.reduction.r[:, columns]
    if np.tril(r, -1).any():
        r = qr(r, mode="r", overwrite_a=True, check_finite=False)[0]
    upper = np.asfortranarray(block_diag(np.eye(len(ones)), r[: len(columns)]))
    scale, gradient = 1 / variance.mean(), np.append(ones @ residual, x @ residual)
    past: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    for taken in range(1, STEPS):
        objective = float(record.fields["objective"])
        step = _step(upper, scale, gradient, past)
        if step @ gradient < SETTLED * objective or objective < rows.exact_level / 2:
            run(record.address, INFORM)
            return objective, pearson_of(record, rows)
        direction[:] = step[: len(ones)] @ ones + step[len(ones) :] @ x
        record.set(decrement=step @ gradient)
        move = run(record.address, STEP) * step
        before, gradient = gradient, np.append(ones @ residual, x @ residual)
        if not move @ (fall := before - gradient) > 0:
            return None
        past.append((move, fall))
        scale = (move @ fall) / (lapack.dtrtrs(upper, fall, trans=1)[0] ** 2).sum()
        if taken % STEPS_A_HESSIAN == 0:
            weighted = np.vstack([ones, x]) * np.sqrt(variance)
            factor, failed = lapack.dpotrf(weighted @ weighted.T)
            if not failed:
                upper, scale = factor, 1.0
                past.clear()
    return None


def _step(
    upper: Floats, scale: float, gradient: Floats, past: deque[tuple[Floats, Floats]]
) -> Floats:
    step, parts = gradient.copy(), []
    for move, fall in reversed(past):
        parts.append(move @ step / (move @ fall))
        step -= parts[-1] * fall
    step = scale * lapack.dtrtrs(upper, lapack.dtrtrs(upper, step, trans=1)[0])[0]
    for move, fall in past:
        step += (parts.pop() - fall @ step / (move @ fall)) * move
    return step
