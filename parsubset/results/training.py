"""What a result remembers of its data."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import solve_triangular

from parsubset.data import rank
from parsubset.data.reduce import Reduction

if TYPE_CHECKING:
    from parsubset.data.design import Design
    from parsubset.data.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Training:
    """Enough to fit any subset and predict with it. Only PRESS needs the rows."""

    encoding: "Encoding"
    reduction: Reduction
    response: str
    dropped: int
    rows: "Design | None" = None

    @classmethod
    def of(cls, design: "Design") -> "Training":
        rows = design if design.in_memory else None
        return cls(
            design.encoding, design.reduction, design.response_names[0], design.dropped, rows
        )

    @cached_property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        """Each column that others determine, with those others; none for a constant column."""
        r, tolerance, names = self.reduction.r, self.reduction.tolerance, self.encoding.names
        basis = rank.basis(r, tolerance)
        others = np.setdiff1d(np.arange(len(names)), basis)
        q, triangle = np.linalg.qr(r[:, basis])
        inverse = solve_triangular(triangle, np.eye(len(basis))) if len(basis) else triangle
        # What would be left of each dependent column if one column of the basis were missing.
        left = abs(inverse @ q.T @ r[:, others]) / np.linalg.norm(inverse, axis=1)[:, None]
        needed = left > np.maximum.outer(tolerance[basis], tolerance[others])
        return {
            names[column]: tuple(names[source] for source in basis[sources])
            for column, sources in zip(others, needed.T, strict=True)
        }
