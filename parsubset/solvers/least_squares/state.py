"""The least-squares kernel's state, as records. solver.py lays them out in memory."""

from parsubset.compiled.native import Bytes, Row, Struct, opener
from parsubset.solvers.perspective.state import BoundedSearch, Node

# Beside the statuses, a step's action may be a branch: IN, with a sibling that has it OUT.
BRANCH = 2
# Beside the tasks that every kernel has.
EXCHANGE = 3


class Step(Struct):
    """One decision on the way from the top of the whole tree to the current node."""

    column: int
    slot: int  # its place among the variables that were free
    action: int


class SquaresSearch(BoundedSearch):
    r: Row  # `length` rows of k + 1
    gram: Row  # R'R, unless the columns are many
    well_conditioned: bool  # whether refits may use that
    full_rank: bool  # of all the live columns

    # The subtree in hand
    nodes: Node
    level: int  # of the current node; -1 between subtrees
    levels: int
    trail: Step
    replayed: int  # steps of the trail that the forward sides have followed
    replayed_level: int
    two_sided: bool  # whether the root has a backward side
    independent: bool  # whether every subset has full rank
    ill_conditioned: bool  # whether children must be rebuilt, and not derived from the root
    looseness: float  # the share by which rounding can move what the sides give
    root_free: int
    root_rss: float
    root_diagonal: Row  # by column

    # A split
    roots: int  # subtrees that may still be started
    depth: int  # nodes this deep are handed back

    # Scratch
    status: Bytes
    triangle: Row
    variances: Row  # the diagonal of the inverse cross-products, from `invert`
    scales: Row  # these three serve the scans
    gains: Row
    correlations: Row


open_search = opener(SquaresSearch)
