"""A fit's way back to the data's units: its coefficients, their covariance, and separation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from parsubset.arrays import Bools, Floats, Ints
from parsubset.compiled.memory import Record
from parsubset.data.design import Design
from parsubset.errors import InputError
from parsubset.search.workspace import CompiledSolver, Workspace
from parsubset.solvers.newton.rows import FitRows
from parsubset.solvers.problem import Estimate

# Along a separating direction, the rows' mean variance has fallen below this.
VANISHED = 1e-8
# A coefficient is infinite if it has more than this share in such a direction.
INVOLVED = 1e-3


class Standardising(NamedTuple):
    """A column is fitted as (x − centre) / spread."""

    centre: Floats
    spread: Floats  # zero for a constant column


@dataclass(frozen=True, eq=False)
class Estimator:
    rows: FitRows
    design: Design
    scaling: Standardising

    def estimates(self, solver: CompiledSolver, models: list[Ints]) -> list[Estimate]:
        """Fit each model in a workspace that has a `Regression` called `fit`, and read it off."""
        workspace, found = Workspace(solver), []
        for columns in models:
            objective = float(workspace.evaluate(columns[None]).objective[0])
            found.append(self._read(workspace.record.arrays["fit"], columns, objective))
        return found

    def _read(self, fit: Record, columns: Ints, objective: float) -> Estimate:
        rows, lead = self.rows, self.rows.lead
        size, stride = len(columns) + lead, int(fit.fields["stride"])
        if not np.isfinite(objective) or fit.fields["size"] != size:
            raise InputError("these columns depend on each other, so they have no fit")
        hessian, reading = (
            fit.arrays[name][: size * stride].reshape(size, stride)[:, :size]
            for name in ("hessian", "reading")
        )
        reading = reading if fit.fields["preconditioned"] else np.eye(size)
        root, df = self._covariance_root(columns, hessian, reading)
        infinite = np.zeros(len(columns) + 1, bool)
        if not (rows.ridge or rows.family.linear):
            infinite[1 - lead :] = self._infinite(columns, hessian, reading)

        beta, count = fit.arrays["step"][:size], len(rows.order)
        variance = fit.arrays["variance"][:count].clip(np.finfo(float).tiny)
        return Estimate(
            centre=self.scaling.centre[columns],
            level=float(beta[:lead].sum()) + rows.y_centre,
            slopes=beta[lead:] / self.scaling.spread[columns] * rows.y_scale,
            root=root,
            loss=max(objective - rows.ridge * float(beta[lead:] @ beta[lead:]), 0.0),
            df=df,
            pearson=float((fit.arrays["residual"][:count] ** 2 / variance).sum()),
            infinite=infinite,
        )

    def _covariance_root(
        self, columns: Ints, hessian: Floats, reading: Floats
    ) -> tuple[Floats, float]:
        """And the effective degrees of freedom."""
        rows, design, lead = self.rows, self.design, self.rows.lead
        values, directions = np.linalg.eigh(hessian)
        values = values.clip(np.finfo(float).eps * max(values.max(initial=0), 1e-3))
        root, df = reading @ directions / np.sqrt(values), float(len(columns))
        if rows.ridge:  # the covariance of a shrunken fit is a sandwich
            shrinkage = rows.ridge * root[lead:].T @ root[lead:]
            kept, turn = np.linalg.eigh(np.eye(len(root)) - shrinkage)
            root = root @ turn * np.sqrt(kept.clip(0))
            df -= float(shrinkage.trace())
        spreads = np.append(np.ones(lead), self.scaling.spread[columns])
        full = np.zeros((len(columns) + 1, len(root) + 1))
        full[1 - lead :, 1:] = root / spreads[:, None] / rows.unit**0.5
        full[0, 0] = (rows.family.linear and design.intercept) / design.mass.sum() ** 0.5
        return full, df

    def _infinite(self, columns: Ints, hessian: Floats, reading: Floats) -> Bools:
        """Which coefficients, in the data's units, move along a direction with no curvature."""
        design, lead, mass = self.design, self.rows.lead, self.design.mass / self.rows.unit
        if np.linalg.eigvalsh(hessian).min(initial=np.inf) > 100 * VANISHED * mass.sum():
            return np.zeros(len(hessian), bool)
        centre, spread = self.scaling.centre[columns], self.scaling.spread[columns]
        x = np.column_stack(
            [np.ones((design.n, lead)), (design.columns(columns) - centre) / spread]
        )
        lengths = np.sqrt(mass @ x**2)
        x = x @ reading
        curvatures, directions = linalg.eigh(hessian, x.T @ (x * mass[:, None]))
        moves = reading @ directions[:, curvatures < VANISHED]
        sizes = np.linalg.norm(moves * lengths[:, None], axis=0)
        moves[:lead] -= (centre / spread) @ moves[lead:]
        # The intercept's move is a difference, whose error grows with the columns' means.
        lengths[:lead] /= 1 + 1e-3 * abs(centre / spread / lengths[lead:]).sum() * lengths[:lead]
        return np.linalg.norm(moves / sizes, axis=1) * lengths > INVOLVED
