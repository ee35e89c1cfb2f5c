"""One regression on some columns, as compiled code sees it. rows.py fills it."""

from parsubset.compiled.native import Indices, Meter, Row, Struct, opener
from parsubset.families.risk_sets import RiskSets

# How a fit ended.
CONVERGED = 0  # a dual point shows that nothing is left to gain, or the fit is exact
ABOVE = 1  # a dual point shows that its least objective is above the cutoff
BELOW = 2  # its objective is below the cutoff already, or in a rough fit on its way to 0
NEAR = 3  # a dual point is as near as was asked
FAILED = 4  # none of these: the objective bounds the least one from above, and `floor` from below

BY_ROW = (
    *("eta", "residual", "variance", "damping", "weights", "multipliers"),
    *("first_share", "fall_rate", "rise_rate", "direction", "trial"),
)
BY_COLUMN = (
    *("raw", "tolerance", "columns", "rounding", "squares", "rebased_at", "beta", "moments"),
    *("pivots", "is_level", "remainder", "gradient", "step", "change", "errors"),
    *("net_gradient", "pivot_row", "scaled_row", "trial_beta", "tilt", "last_beta"),
)


class Regression(Struct):
    meter: Meter

    # The fields of a `Layout`. Padding has no mass.
    formula: int  # the address of the family's, from `loss.formula_of`
    length: int
    y: Row
    known: Row
    parameter: float
    mass: Row
    offset: Row
    ones: Row
    quadratic: bool
    coupled: bool
    risk_sets: RiskSets
    intercepts: int  # the first columns, which have no penalty
    null_beta: Row
    null_objective: float
    ridge: float
    tilted: bool  # whether the objective also has 2·tilt·β
    tilt: Row
    exact_level: float
    shift: float  # the relative rounding of a sum over the rows

    # The raw columns have unit length. Where the Hessian would lose its digits, the fit is to what
    # the earlier ones leave of a column.
    size: int
    raw: Indices  # their addresses
    tolerance: Row  # of the rank rule
    columns: Indices  # the addresses of those that are fitted,
    rounding: Row  # their tolerances,
    squares: Row  # and their squared lengths
    rebased: bool
    rebased_at: Row  # its moment when a column was last replaced
    remainders: Row  # room for such columns
    reading: Row  # if `rebased`, row j turns fitted coefficients into that of raw column j

    # The current point
    beta: Row  # of the raw columns
    objective: float  # the deviance, and the penalty
    blur: float  # a gain that the rounding of huge coefficients could cause; 0 for most of a fit
    floor: float  # the least objective is no lower
    eta: Row
    residual: Row  # weighted, as the variance is
    variance: Row
    has_gradient: bool
    gradient: Row

    # The Hessian. Matrices have rows `stride` apart.
    stride: int
    damping: Row  # of each row's variance
    weights: Row  # their product
    hessian: Row
    moments: Row  # its diagonal, before risk sets' means are taken out
    inverse: Row
    pivots: Row  # each column's curvature beside the earlier ones
    is_level: Indices  # whether the loss has neither slope nor curvature along it
    has_level: bool
    promise: float  # the decrement of the other columns
    may_separate: bool  # at the end of a fit: whether any direction is flat enough for that
    given: int
    remainder: Row  # each column's curvature beside the first `given`
    drift: float  # how far η has moved since it was formed

    # Newton's step
    step: Row
    change: Row  # of the raw coefficients
    direction: Row  # of η
    reach: float  # the greatest such change
    decrement: float
    toll: float  # what the whole step adds to a penalty that the caller keeps

    # Its dual point
    multipliers: Row  # each row's weight in the Hessian over its present variance, or more
    greatest_multiplier: float
    first_share: Row  # these three are the family's `Chord`
    fall_rate: Row
    rise_rate: Row
    errors: Row  # how far its score equations may be off
    slip: float  # the length of the move that repairs them, by the weights,
    sway: float  # and the most that it changes any η
    distance: float  # the length of the whole move to it, or infinite if there is no such point
    dual: float  # the lower bound that it gives

    # Scratch
    trial: Row
    trial_beta: Row
    last_beta: Row  # of the fit before, for a caller that changes the loss
    net_gradient: Row
    pivot_row: Row
    scaled_row: Row


open_fit = opener(Regression)
