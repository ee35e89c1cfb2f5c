"""The wide kernel's state. solver.py lays it out in memory."""

from parsubset.compiled.native import Bytes, Indices, Row, opener
from parsubset.fitting.matrix import Matrix
from parsubset.search.state import Search

BY_SLOT = (
    *("newcomers", "held", "used", "role", "addresses", "beta", "slope", "means", "anchor", "full"),
    *("pivots", "pulls", "trial", "support", "coefficients"),
)


class WideSearch(Search):
    ridge: float  # for columns of unit length
    boxed: bool  # whether every coefficient has a finite range
    relaxed: bool  # whether either limits what each column can gain

    # From the matrix's rows to the fit's
    matrix: Matrix
    visitors: Row  # room for the columns of one candidate that are not in the working set

    # The working set, by slot. Its cross-products outlast a node.
    slots: int
    slot_limit: int
    stride: int  # of `gram`, `factor_rows` and `starts`
    slot_of: Indices  # by column, from 1
    held: Indices  # the column
    used: Indices  # the last node that had a use for it
    role: Indices  # its status at this node
    store: Row
    addresses: Indices
    metric: Row  # by row: the variances that the cross-products are weighted by
    metric_total: float
    means: Row  # weighted in the same way
    gram: Row
    newcomer_count: int
    newcomers: Indices  # slots that have no cross-products yet
    weighted: Row  # scratch for their columns

    # The relaxation's point, and its quadratic model since the last true evaluation
    beta: Row
    intercept_move: float  # what the model adds to the intercepts in `guess`
    shifted: Row  # the fit's offset, with Xβ
    deviance: float
    slope: Row  # X'r
    anchor: Row  # β at that evaluation
    residual: Row  # and r, by row
    full: Indices  # whether the column counts whole, and not by a share
    residual_length: float  # by which the latest rough slopes' errors go
    slack: float  # how far the deviance is above that of the dual point
    slope_error: float  # how far a slope may be from that of the dual point

    # The node in hand
    status: Bytes
    bound: Row  # by size
    size: int
    fixed: int
    free: int
    members: Indices  # its fixed columns, and then its free ones
    price: Row  # of the free ones
    primal: float  # the relaxation's value at β
    margin: float  # its marginal price, if coefficients have ranges
    highest: Row  # the greatest prices, in order
    highest_places: Indices

    # What a node leaves for the subtree at each place of the stack, to start from
    levels: int
    starts: Row

    # Scratch
    factor_rows: Row
    pivots: Row
    pulls: Row
    trial: Indices
    support: Indices
    coefficients: Row
    spare: Row  # by free column
    squares: Row
    own: Indices  # the matrix's columns for one output,
    products: Row  # and theirs


open_search = opener(WideSearch)
