"""A Newton step for grouped penalties, which finishes what collinearity keeps sweeps from."""

import numpy as np
from scipy.linalg import lapack

from parsubset.arrays import Floats
from parsubset.solvers.paths.penalty import Penalty

JITTER = 1e-12  # relative to the diagonal; keeps the Hessian of dependent columns definite
HALVINGS = 40
ROUNDING = 1e-14  # of an objective: a smaller rise is no reason to halve a step


def newton_step(gram: Floats, slope: Floats, coef: Floats, penalty: Penalty, lam: float) -> Floats:
    """Better values for these non-zero entries, where the objective is smooth.

    The step ends at the first kink, where an entry or a group reaches zero and stays there.
    """
    labels, norms = penalty.labels, penalty.norms(coef)[penalty.labels]
    bend, unit = lam * penalty.weights[labels] / norms, coef / norms
    hessian = gram - (labels[:, None] == labels) * np.outer(bend * unit, unit)
    hessian += np.diag((bend + lam * penalty.ridge) + JITTER * (np.diag(gram) + bend))
    pull = slope - lam * penalty.l1 * np.sign(coef) - (bend + lam * penalty.ridge) * coef
    _, direction, failed = lapack.dposv(hessian, pull)
    if failed:
        return coef
    # Each entry's rate of approach to a kink: at 1 it arrives with the full step.
    approach = -np.bincount(labels, unit * direction)[labels] / norms * (bend > 0)
    if penalty.l1:
        approach = np.maximum(approach, -direction / coef)
    length = 1 / max(approach.max(), 1)
    trial = np.where(approach >= max(approach.max(), 1), 0, coef + length * direction)
    before = lam * penalty.value(coef)
    for _ in range(HALVINGS):
        step = trial - coef
        if step @ (gram @ step / 2 - slope) + lam * penalty.value(trial) <= before * (1 + ROUNDING):
            return trial
        length /= 2
        trial = coef + length * direction
    return coef
