"""The kernel's state, as records. workspace.py lays them out in memory."""

from parsubset.compiled.native import Flags, Indices, Row, Struct, opener

# What a step of the trail did to a variable. A branch includes it, and leaves a sibling without.
EXCLUDE, INCLUDE, BRANCH = -1, 1, 2


class Side(Struct):
    """One of a node's two views of its free variables. Its rows are adjacent, in this order.

    Forward: the RSS of the fixed variables, and the cross-products c and A given them.
    Backward: the RSS of all variables, their coefficients b, and V, the inverse of A.
    """

    rss: float
    rhs: Row
    diagonal: Row
    matrix: Row


class Node(Struct):
    """Every subset between the fixed variables and those with all the free ones too."""

    fixed: int
    free: int
    low: int  # the smallest and largest open sizes
    high: int
    depth: int  # branchings since the root
    enforced: int  # steps of the trail whose constraints have been applied
    two_sided: bool  # whether it keeps its backward side
    seen: int  # the count of nodes when it was last bounded
    certified: int  # how many variables were free when `dominant` was found
    bound: Row  # by size: the size is closed once this reaches its cutoff
    columns: Row  # the free variables; this row and the next two are adjacent
    dominant: Row  # the diagonal W of the perspective bound
    dual: Row  # its vector u
    forward: Side  # brought up to date only when it is needed
    backward: Side


class Step(Struct):
    """One decision on the way from the top of the whole tree to the current node."""

    column: int
    slot: int  # its place among the variables that were free
    action: int


class Search(Struct):
    # The problem
    k: int
    rank: int
    rows: int
    r: Row
    tolerance: Row
    exact_level: float
    constrained: bool
    grouped: bool
    needs: Flags
    conflicts: Flags
    group: Indices  # for each column, the first of those that enter and leave with it

    # The best subsets
    heaps: Row
    top: int
    words: int
    one_heap: bool
    factor: Row
    offset: Row
    allowance: Row
    cutoff: Row  # by size: a bound at or above this closes it
    tie_cutoff: Row  # by size: at or above this, a subset can at best tie with the heap's last

    # Subtrees that wait
    statuses: Flags  # status + 1
    bounds: Row
    waiting: int
    capacity: int

    # The subtree in hand
    nodes: Node
    level: int  # of the current node; -1 between subtrees
    levels: int
    trail: Step
    replayed: int  # steps of the trail that the forward sides have followed
    replayed_level: int
    chosen: Indices  # the fixed variables; a candidate's other members follow them
    two_sided: bool  # whether the root has a backward side
    independent: bool  # whether every subset has full rank
    ill_conditioned: bool  # whether the root is too ill-conditioned to derive children from
    root_free: int
    root_rss: float
    root_diagonal: Row  # by column
    noise: float  # how far rounding in R can move the length of a residual
    shift: float  # the relative change of the diagonals that outweighs rounding in the sides

    # The budget
    roots: int  # subtrees that may still be started
    depth: int  # nodes this deep are handed back
    work: int  # roughly in vector operations
    work_limit: int
    visited: int
    visit_limit: int

    # Scratch. Matrices have rows `stride` apart.
    stride: int
    triangle: Row
    inverse: Row
    order: Indices
    marks: Indices
    entry: Row
    variances: Row  # the diagonal of the inverse cross-products, from `invert`
    pivot: Row
    product: Row
    spare: Row
    group_sums: Row
    verdict: Row  # by slot: INCLUDE, EXCLUDE or 0

    # The latest perspective bound, by slot
    shifted: Row
    price: Row
    share: Row  # how far the relaxed solution drops the variable
    margin: Row  # the root of its price over the marginal price
    sums: Row  # by number of drops


open_search = opener(Search)
