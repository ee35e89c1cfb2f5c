"""The summing kernel's state. Its weights are in units of the best known model's."""

from parsubset.compiled.native import Bytes, Indices, Row, opener
from parsubset.compiled.simd import LANES
from parsubset.solvers.perspective.state import BoundedSearch, Node

LEAF = 10  # so many free variables are enumerated
FEW_COLUMNS = 14  # of so few, every model is weighed and fitted, however light
LANE_BITS = LANES.bit_length() - 1
# A leaf's arrays have one entry for each subset. The odd length spreads them over the cache.
SPAN = 2**LEAF + LANES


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
    odds_roots: Row  # exp(odds/power),
    keep: Row  # and its exponential, with a linear prior's step
    unit: float  # a model's objective is this, less its log weight
    dispersion: Row  # by size, as a multiple of x
    threshold: float  # a node whose weight is proven less is set aside
    least_fitted: float  # the coefficients of a lighter leaf are not found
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
    factors: Row  # a vector for each slot
    polynomial: Row

    # The leaf in hand
    products: Row
    moments: Row
    variances: Row
    weights: Row
    leaf_odds: Row
    ratios: Row
    # For each size a vector, whose lanes add their own variables to that size
    lane_roots: Row  # exp(prior/power)
    lane_dispersions: Row
    masks: Row  # a vector for each bit of a lane's number
    bit_counts: Indices
    heavy: Indices
    places: Indices  # each variable's column, after y's
    totals: Row


open_search = opener(SumSearch)
