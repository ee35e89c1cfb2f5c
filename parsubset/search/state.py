"""What every compiled solver's record starts with. workspace.py fills it."""

from parsubset.compiled.native import Bytes, Indices, Meter, Row
from parsubset.fitting.state import Regression

# What a call of a solver's `run` does.
SWEEP, HAND_BACK, EVALUATE = 0, 1, 2
# It returns after so many steps at the latest, whatever they cost.
MOST_STEPS = 100_000


class Search(Meter):
    # The goal
    k: int
    largest: int
    wanted: Bytes  # by size
    exact_level: float
    factor: Row
    offset: Row
    allowance: Row
    stretch: float
    window: float

    # The terms. List i of a kind runs from its `starts[i]` to `starts[i + 1]`.
    constrained: bool  # whether deciding one column can decide another
    grouped: bool  # whether a term has several columns
    overlapping: bool  # whether a candidate's columns must be checked for dependence
    term_total: int
    term_of: Indices
    column_starts: Indices
    term_columns: Indices  # the live ones
    rule_starts: Indices  # three lists a term: it needs, is needed by, and conflicts with
    rules: Indices
    forced_count: int
    forced: Indices
    linked_count: int
    linked: Indices  # the columns that a constraint touches
    circuit_count: int
    circuit_starts: Indices
    circuits: Indices

    # The columns as vectors of unit length, for the rank rule
    vectors: Indices  # the address of each
    length: int
    tolerance: Row
    basis: Row  # orthonormal rows, `basis_stride` apart
    basis_stride: int

    # For a solver that fits by Newton's method
    fit: Regression
    x: Indices  # the address of each standardised column that is at hand
    guess: Row  # coefficients by column, and then the intercepts'

    # The incumbents
    heaps: Row
    heap_count: int
    top: int
    bits: int
    digits: int
    words: int
    opened: bool  # whether `counts` and `filter` describe the heaps
    counts: Indices  # by heap
    recent: Row  # each heap's latest entries, which are merged into it in bulk
    recent_counts: Indices
    recent_room: int
    filter: Indices  # a bit for the hash of each model that has been an incumbent
    filter_words: int
    longest_look: int  # a heap of more entries costs more to look through than a fit does
    noise: float  # how far rounding can move the root of an objective
    cutoff: Row  # by size: a bound at or above this closes it
    tie_cutoff: Row  # by size: at or above this, a model can at best tie with the heap's last

    unresolved: Row  # by size: a lower bound on the models whose fits failed
    reachable: Bytes  # scratch, by size

    # The candidate
    chosen: Indices  # its columns as proposed
    order: Indices  # as they are fitted
    terms: Indices
    term_count: int
    term_state: Bytes  # by term; all FREE between uses
    listed: bool
    entry: Row
    in_doubt: bool  # whether it may be an incumbent already

    # Subtrees that wait
    statuses: Bytes
    bounds: Row
    waiting: int
    capacity: int
    headroom: int  # the most subtrees that one step can add

    # Models to evaluate, `query_width` apart. Each is replaced by the columns that it fits.
    queries: Indices
    query_width: int
    query_count: int
    warm: bool  # whether each fit may start from the last
    objectives: Row
    verdicts: Bytes

    # The budget
    work_limit: int
    visited: int
    visit_limit: int
