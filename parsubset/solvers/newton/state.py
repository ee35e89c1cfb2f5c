"""One regression on some columns, as compiled code sees it. rows.py fills it."""

from parsubset.compiled.native import Indices, Row, Struct
from parsubset.families.risk_sets import RiskSets
from parsubset.search.state import Search

GAUSSIAN, BINOMIAL, POISSON, COX = range(4)
BY_ROW = ("eta", "trial", "direction", "residual", "variance", "chance", "weights")
BY_COLUMN = ("raw", "columns", "tolerance", "beta", "step", "gradient", "pivot", "remainder")


class Regression(Struct):
    search: Search  # for its budget

    # The rows. Padding has no mass.
    length: int
    family: int
    y: Row
    saturated: Row
    mass: Row
    offset: Row
    ones: Row
    risk_sets: RiskSets
    lead: int  # 1 if the first column is an intercept, which has no penalty
    null_level: float
    null_objective: float
    ridge: float

    # The columns
    size: int
    raw: Indices  # their addresses
    tolerance: Row
    preconditioned: bool  # whether the fit is to orthogonal combinations of them
    columns: Indices  # the addresses of what is fitted
    orthogonal: Row
    reading: Row  # row j turns the fitted coefficients into that of raw column j

    # The current point
    beta: Row
    objective: float  # the deviance, and the penalty
    eta: Row
    residual: Row  # weighted, as the variance is
    variance: Row
    chance: Row  # of a binomial event; 0 for the other families

    # Newton's step. Matrices have rows `stride` apart.
    stride: int
    weights: Row  # of the Hessian
    hessian: Row
    inverse: Row
    given: int
    remainder: Row  # each column's curvature beside the first `given`
    drift: float  # how far η has moved since the Hessian was formed
    gradient: Row
    step: Row
    direction: Row  # the step's change of η
    reach: float  # the greatest such change
    decrement: float

    # Scratch
    trial: Row
    pivot: Row
