"""What every compiled solver's record starts with. workspace.py fills it."""

from parsubset.compiled.native import Bytes, Indices, Meter, Row, Struct
from parsubset.fitting.matrix import Matrix
from parsubset.fitting.state import Regression

# What a call of a solver's `run` does.
SWEEP, HAND_BACK, EVALUATE = 0, 1, 2
# It returns after so many steps at the latest, whatever they cost.
MOST_STEPS = 100_000
# What the judge looks at: a fitted model, its columns alone, or those as a node's fixed ones.
FIT, COLUMNS, SCREEN = 0, 1, 2


class Judge(Struct):
    """The fields of a `RuleBook`, and a model before the judge. Matrices have one `stride`."""

    signs: Row
    low: Row
    high: Row
    max_vif: float
    max_correlation: float
    critical: Row
    critical_stride: int  # 0 without a rule on p-values
    freedom: float
    unit: float
    own_fit: int  # the address of a function that replaces the model's slopes and covariance
    robust: bool  # whether its tests always need that,
    by_proxy: bool  # or its slopes too;
    may_separate: bool  # or those of this model
    hopeless: Row  # by column: whether that has found it to break a rule in every model
    table: Row  # all the columns' correlations
    table_stride: int  # 0 if they are found from the rows of
    matrix: Matrix
    centred: Row

    count: int
    stride: int
    slopes: Row
    covariance: Row
    dispersion: float
    thorough: bool  # whether every broken rule is wanted, and not only one
    broken: int
    culprit: int  # the column that is most to blame
    worst: float

    # Scratch
    correlations: Row
    inverse: Row
    block: Row
    picks: Indices
    scratch: Row

    # The screen, by depth among its fixed columns
    plain: Row  # by column: whether it is a term alone, which neither needs nor is needed
    tested: Row  # and not forced
    depth: int
    steps: int
    screened: Indices
    pivots: Row  # what the earlier ones leave of each,
    own_slopes: Row  # and its slopes on them
    inflations: Row
    regressions: Row  # every column's slope on it
    remainders: Row  # by column
    barred: Row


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
    scale: float  # the fields of a `Proxy`,
    lift: float
    true_objective: int  # with the address of its function, or 0,
    proposed: float  # which is given this

    # The terms. List i of a kind runs from its `starts[i]` to `starts[i + 1]`.
    constrained: bool  # whether deciding one column can decide another
    grouped: bool  # whether a term has several columns
    overlapping: bool  # whether a candidate's columns must be checked for dependence
    term_total: int
    term_of: Indices
    column_starts: Indices
    term_columns: Indices  # the live ones
    relation_starts: Indices  # three lists a term: it needs, is needed by, and conflicts with
    relations: Indices
    forced_count: int
    forced: Indices
    linked_count: int
    linked: Indices  # the columns that a constraint touches
    circuit_count: int
    circuit_starts: Indices
    circuits: Indices

    # The rules on a model's fit
    ruled: int  # the address of the judge's function, if there are any
    judge: Judge
    screens: bool  # whether collinearity rules columns out
    ranged: bool  # whether a coefficient, kept or dropped, lies
    least: Row  # from this
    most: Row  # to this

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
    breaches: Indices  # the rules that each breaks, and then its culprit

    # The budget
    work_limit: int
    visited: int
    visit_limit: int
