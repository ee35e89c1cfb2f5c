"""The summing kernel's state. Its weights are in units of the best known model's."""

from parsubset.compiled.native import Bytes, Indices, Row, opener
from parsubset.compiled.simd import LANES
from parsubset.solvers.perspective.state import BoundedSearch, Node

LEAF = 20  # so many free variables are walked with one bound
FEW_COLUMNS = 14  # of so few, every model is weighed and fitted, however light
LANE_BITS = LANES.bit_length() - 1
INNER = 3
BLOCK = LANE_BITS + INNER  # so many are enumerated at once
TRIANGLE = LANES * ((LEAF + 1) * (LEAF + 2) // 2 + 1 | 1)  # an odd length spreads them over the cache


class SumNode(Node):
    status: Bytes
    odds: float  # the summed log prior odds of its fixed columns
    typical: float  # the x of its models that weigh most,
    typical_size: int  # and their size


class SumSearch(BoundedSearch):
    """A model's log weight is prior[size] + its columns' odds − power·log x."""

    power: float  # twice it is whole, and at least 2
    squarings: int  # that it takes
    prior: Row
    is_linear: bool  # whether the prior is, in the size
    odds: Row  # by column,
    column_scales: Row  # exp(−odds/power), and then infinity,
    keep: Row  # and its exponential, with a linear prior's step
    unit: float  # a model's objective is this, less its log weight
    dispersion: Row  # by size, as a multiple of x
    threshold: float  # a node whose weight is proven less is set aside
    light_branch: float  # and so is such a branch of a leaf,
    light_model: float  # and a block whose models all weigh less than this
    light_scaled: float  # the scaled x of such a model
    faint: float  # what a weighed block may leave out,
    faint_scaled: float  # which is each model beyond this
    least_fitted: float  # the coefficients of a lighter block are not found
    entering: float  # a lighter model is no incumbent
    leaf: int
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
    light: Row  # a vector of bounds on the light blocks
    held: Row  # vectors of weight: all, and with each inner variable; then the same of the fitted
    totals: Row

    # The block in hand, by subset
    x: Row
    scaled: Row
    weights: Row
    odds_scales: Row
    # For each size a vector, whose lanes add their own variables to that size
    size_scales: Row  # exp(−prior/power)
    lane_dispersions: Row
    masks: Row  # a vector for each bit of a lane's number


open_search = opener(SumSearch)
