"""The likelihood kernel's state. solver.py lays it out in memory."""

from parsubset.compiled.native import Bytes, Indices, Row, opener
from parsubset.solvers.perspective.state import BoundedSearch, Node


class LikelihoodSearch(BoundedSearch):
    rows: int  # that carry information
    full_rank: bool
    close_enough: float  # the decrement at which a node's fit stops
    diving: bool  # whether nodes go without a bound, for the sake of first models

    # The node in hand
    node: Node
    status: Bytes
    members: Indices  # its fixed columns, and then its free ones
    tilt: Row  # by column: the multiplier that keeps its coefficient in range, or its relaxed z
    centred: bool  # whether its fit is at such a z, and not at the full model
    futile_width: int  # as `futile`
    damping: Row  # by row: the share of its variance with which it answers a change of z
    mean_damping: float  # weighted by the variances

    # What a node leaves for the subtree at each place of the stack, to start from
    levels: int
    places: Indices  # the place that each level serves, from 1
    futile: Indices  # 0 if a parent had prices; else a number of columns that needs no new fit
    guesses: Row
    dampings: Row
    tilts: Row

    # Sets of columns that closed a node, as bits; and then room for three more
    sets: Indices
    set_words: int
    set_count: int
    set_floors: Row

    next_polish: int  # the count of nodes at which incumbents are next polished
    losses: Row  # by column: what its drop costs the incumbent that was polished last
    reaches: Row  # by column: how far its coefficient could move, when it was last a variable
    polished: Row  # by heap: the best score that has been

    # The latest linearisation
    full_beta: Row  # the full model's coefficients
    directions: Row  # row j: how the fitted coefficients answer free variable j's z; then the step
    targets: Row  # row j: what that z adds to the fitted columns' score equations
    leader_count: int
    leaders: Indices  # the slots that have a z. One stands for all of its term.
    leader_of: Indices  # by slot,
    heading: Row  # and its share of that one's z
    centre: Row  # by slot: the z at which it was taken
    local: Row  # the same in the raw columns' coefficients
    move_rows: Row  # the same in η,
    moves: Indices  # and their addresses
    falls: Row  # by row: how far the caps let η fall,
    rises: Row  # and rise
    score: Row  # for branching, by slot

    # Scratch
    estimate: Row  # by size: what the local quadratic would give, which is no bound
    event_means: Row
    means_rise: Row  # by row
    heavy_rows: Indices
    together: Indices  # the slots of one term
    child: Bytes
    shrunk: Row  # `local` and `full_beta`, as columns are dropped
    shrunk_coefficients: Row


open_search = opener(LikelihoodSearch)
