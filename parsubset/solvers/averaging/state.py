"""The summing kernel's state. Its weights are in units of the best known model's."""

from parsubset.compiled.native import Bytes, Indices, Row, opener
from parsubset.compiled.simd import LANES
from parsubset.solvers.perspective.state import BoundedSearch, Node

LEAF = 16  # so many free variables are walked with one bound
FEW_COLUMNS = 14  # of so few, every model is weighed and fitted, however light
LANE_BITS = LANES.bit_length() - 1
INNER = 3
BLOCK = LANE_BITS + INNER  # so many are enumerated at once
TRIANGLE = LANES * (
    (LEAF + 1) * (LEAF + 2) // 2 + 1 | 1
)  # an odd length spreads them over the cache


class SumNode(Node):
    status: Bytes
    odds: float  # the summed log prior odds of its fixed columns
    typical: float  # the x of its models that weigh most,
    typical_size: int  # and their size


class SumSearch(BoundedSearch):
    """A model's log weight is prior[size] + its columns' odds − power·log x."""

    power: float
    twice_power: int  # at least 2
    squarings: int  # that it takes
    prior: Row
    is_linear: bool  # whether the prior is, in the size
    odds: Row  # by column,
    column_scales: Row  # exp(−odds/power), and then infinity,
    keep: Row  # and its exponential, with a linear prior's step
    unit: float  # a model's objective is this, less its log weight
    dispersion: Row  # by size, as a multiple of x
    threshold: float  # a node whose weight is proven less is set aside
    light: float  # and so is a block whose models all weigh less than this,
    light_scaled: float  # which has this scaled x
    light_inverse: float
    faint: float  # a weighed block leaves out a lighter model
    faint_scaled: float
    rough_scaled: float  # a block that lies wholly beyond this is weighed in single precision,
    rough_unit: float  # in units of a little less than `light`,
    rough_error: float  # and may then weigh more by this share
    surely_fitted: float  # the most that the next may be
    least_fitted: float  # of lighter blocks, only a sample has its coefficients found
    unfitted: float  # their weight, less that for which the sample stands
    entering: float  # a lighter model is no incumbent
    safety: float  # the logarithm of the factor on a bound that covers its rounding
    rates: Row  # of the exponentials whose sum lies above x^−power, for a floor of 1,
    heights: Row  # and their logarithms there
    verify: int  # the address of a function that zeroes the weights of what is no model, or 0

    nodes: SumNode
    level: int
    # For each number of fixed columns, the cross-products of the free ones and y given those, and
    # the fixed ones' slopes on them. The intercept has the last row, variances the last column.
    swept: Row
    caught_up: int  # how many of `chosen` have been swept
    first_fixed: int  # and how many were at the root

    tally: Row  # rows `stride` apart
    by_size: Row  # a vector for each size of a first lane
    with_share: Row  # by slot: the latest bound's part for the models with the variable,
    without_share: Row  # and for those without
    logs: Row  # its exponentials' logarithms, before the prior and the prices
    drops: Row  # a vector for each slot: their factors if it is dropped
    factors: Row  # and the shares of them that keep it
    polynomial: Row

    # The leaf in hand
    slots: Indices  # the block's, and then the others
    leaf_columns: Indices  # in that order
    places: Indices  # each variable's column, after y's
    rest_bounds: Row
    products: Row  # a triangle for each number of variables taken
    moments: Row
    trail: Indices  # by that number: the place last taken, and how things stand without it
    trail_factors: Row
    trail_scales: Row
    unweighed: Row  # a vector of bounds on what its blocks leave out
    held: Row  # vectors of weight: all, and with each inner variable
    held_fitted: Row
    totals: Row

    # The block in hand, by subset
    block_x: Row
    scaled: Row
    weights: Row
    odds_scales: Row
    # For each size a vector, whose lanes add their own variables to that size
    size_scales: Row  # exp(−prior/power)
    lane_dispersions: Row
    masks: Row  # a vector for each bit of a lane's number


open_search = opener(SumSearch)
