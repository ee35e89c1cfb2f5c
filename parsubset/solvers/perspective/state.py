"""A node as the perspective bound sees it, and the bound's scratch memory."""

from parsubset.compiled.native import Indices, Row, Struct
from parsubset.search.state import Search

SCRATCH_ROWS = ("product", "pivot", "spare", "group_sums", "group_counts", "verdict")
BOUND_ROWS = (
    "shifted",
    "price",
    "share",
    "margin",
    "sums",
    "lowest",
    "highest",
    "premium",
    "pushed",
    "hole",
    "holes",
)


class Side(Struct):
    """A quadratic in a node's free variables. Its rows are adjacent, in this order.

    Forward: the objective of the fixed variables, and the cross-products c and A given them.
    Backward: the objective of all variables, their coefficients b, and V, the inverse of A.
    """

    objective: float
    rhs: Row
    diagonal: Row
    matrix: Row


class Node(Struct):
    """Every subset between the fixed variables and those with all the free ones too."""

    fixed: int
    free: int
    held: int  # fixed variables that follow the free ones in the backward side, for their ranges
    low: int  # the smallest and largest open sizes
    high: int
    depth: int  # branchings since the root
    enforced: int  # decisions whose constraints have been applied
    screened: int  # how many were fixed when collinearity last ruled some out
    two_sided: bool  # whether it keeps its backward side
    seen: int  # the count of nodes when it was last bounded
    certified: int  # how many variables were free when `dominant` was found
    bound: Row  # by size: the size is closed once this reaches its cutoff
    columns: Row  # the free variables; this row and the next two are adjacent
    dominant: Row  # the diagonal W of the perspective bound
    dual: Row  # its vector u
    forward: Side  # brought up to date only when it is needed
    backward: Side


class BoundedSearch(Search):
    shift: float  # the relative change of the diagonals that outweighs rounding in the sides
    whole_groups: bool  # whether a model that drops one column of a term drops them all
    tests: bool  # whether a rule on p-values gives each coefficient a least size,
    hole: Row  # which is this, by column
    capped: bool  # whether each z must lie between 0 and its cap
    cap: Row
    lowest: Row  # by slot, if `ranged`: the range of a kept variable's coefficient,
    highest: Row
    holes: Row  # if `tests`, less those smaller in size than this;
    premium: Row  # and what is added to its price, which is huge if it is fixed

    # Scratch. Matrices have rows `stride` apart.
    stride: int
    inverse: Row
    product: Row
    pivot: Row
    spare: Row
    group_sums: Row
    group_counts: Indices
    verdict: Row  # by slot: IN, OUT, DETERMINED or FREE

    # The latest perspective bound, by slot
    shifted: Row
    price: Row
    share: Row  # how far the relaxed solution drops the variable
    margin: Row  # the root of its price over the marginal price
    pushed: Row  # the part of the best u that its range calls for
    sums: Row  # by number of drops
