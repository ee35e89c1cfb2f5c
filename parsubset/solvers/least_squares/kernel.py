"""Branch and bound over the regression tree: pop, bound, scan, fix, branch."""

import math

from parsubset.compiled.jit import cached
from parsubset.compiled.native import inlined
from parsubset.compiled.rows import fill
from parsubset.search.heaps import close_heaps, open_heaps
from parsubset.search.state import EVALUATE, HAND_BACK, MOST_STEPS
from parsubset.solvers.least_squares.branching import choose
from parsubset.solvers.least_squares.exchange import exchange_through_sizes
from parsubset.solvers.least_squares.implications import (
    drop_dependent,
    follow_constraints,
)
from parsubset.solvers.least_squares.offer import evaluate, loses_every_tie
from parsubset.solvers.least_squares.rebuild import hand_back, rebuild
from parsubset.solvers.least_squares.ruling import close_below_ceiling, screen_out
from parsubset.solvers.least_squares.scan import SCANNED_MOVES, scan
from parsubset.solvers.least_squares.sides import apply_verdicts, backtrack, catch_up, decide
from parsubset.solvers.least_squares.state import BRANCH, EXCHANGE, SquaresSearch, open_search
from parsubset.solvers.least_squares.triples import scan_triples
from parsubset.solvers.perspective.bounds import (
    improve_dual,
    narrow,
    perspective_bound,
    read_ranges,
)
from parsubset.solvers.perspective.dominant import find_dominant
from parsubset.solvers.perspective.fixing import find_fixable
from parsubset.solvers.perspective.state import Node

# An inherited W stays valid but grows loose. It is found afresh once this share is left free.
REFRESH = 0.96
ROUNDS = 4
# A node whose sibling took more nodes than this is large too, and does better by starting its u
# afresh, as a root does, with twice the rounds.
LARGE_SIBLING = 50
# A root inherits no W, and catches up in so many turns of rounds, unless it is too wide for that.
ROOT_TURNS, CHEAP_ROOT = 6, 256
# With so few adds left, a wide node whose bound gets less than this share of the way from its floor
# to its cutoff is quicker to enumerate than to bound. Spectra are like that.
ENUMERATED, WIDE, HOPELESS = 4, 32, 0.5
# A rebuild costs as much as some hundred forward nodes, which a node with fewer adds or free
# variables than these cannot repay.
ADDS_TO_REBUILD, FREE_TO_REBUILD = 5, 9


@cached
def run(address: int, task: int) -> bool:
    """Do a task of `search.state`. Returns whether nothing is left to sweep."""
    search = open_search(address)
    if task == EVALUATE:
        evaluate(search)
        return True
    open_heaps(search)
    if task == EXCHANGE:
        exchange_through_sizes(search)
        return True
    for _ in range(MOST_STEPS):
        if search.waiting + search.levels > search.capacity or search.abandoned:
            break
        node, stop = search.nodes + search.level, task == HAND_BACK
        if not stop and (search.work >= search.work_limit or search.visited >= search.visit_limit):
            break
        if search.level < 0:
            if stop or not (search.waiting and search.roots):
                break
            search.roots -= 1
            if rebuild(search):  # which is wasted unless the root gets its visit
                search.level = 0
                search.work_limit = max(search.work_limit, search.work + 1)
        elif not stop and node.depth >= search.depth:
            hand_back(search, search.level)
        elif stop or not visit(search, node):
            hand_back(search, 0)
    if task == HAND_BACK or search.abandoned:
        close_heaps(search)
    return search.level < 0 and not (search.waiting and search.roots)


@inlined
def visit(search: SquaresSearch, node: Node) -> bool:
    """Take one step at the current node. Returns False if it has to be rebuilt first."""
    is_root = node.free == search.root_free
    if (search.ill_conditioned and not is_root) or search.level == search.levels - 1:
        return False
    if not search.independent and (is_root or not search.two_sided):
        if not catch_up(search, node):
            return False
        if drop_dependent(search, node):
            return True
    if search.constrained and node.enforced < search.k - node.free:
        follow_constraints(search, node)
        return True
    if search.screens and screen_out(search, node):
        return True
    search.visited += 1
    search.work += 100 + 10 * node.free

    if node.two_sided:
        bound(search, node, is_root)
        if search.ranged and narrow(search, node):
            close_below_ceiling(search, node)
    if not scan_ends(search, node):
        return False
    if not narrow(search, node):
        backtrack(search)
    elif node.two_sided and find_fixable(search, node):
        apply_verdicts(search, node)
    else:
        if (not is_root and gains_a_side(search, node)) or not catch_up(search, node):
            return False
        decide(search, node, choose(search, node), BRANCH)
    return True


@inlined
def scanned_moves(search: SquaresSearch) -> int:
    """A scan knows no rules, and so would propose too much."""
    return 1 if search.ruled else SCANNED_MOVES


@inlined
def least_scanned_drop(search: SquaresSearch, node: Node) -> int:
    """The smallest size that the backward side scans. Ill-conditioned, it proposes all."""
    trusted = node.two_sided and not search.ill_conditioned
    return node.fixed + node.free + (-scanned_moves(search) if trusted else 1)


@inlined
def bound(search: SquaresSearch, node: Node, is_root: bool) -> None:
    """Close the sizes that the perspective bound can, unless scans will close them all."""
    if not narrow(search, node):
        return
    if node.high <= node.fixed + scanned_moves(search) or node.low >= least_scanned_drop(
        search, node
    ):
        return
    afresh = (is_root and not search.ill_conditioned) or search.visited - node.seen > LARGE_SIBLING
    node.seen = search.visited
    if afresh:
        fill(node.dual, node.free + node.held, 0.0)
    if search.ranged:
        read_ranges(search, node)
    turns = ROOT_TURNS if is_root and node.free <= CHEAP_ROOT else 2
    for done in range(turns * ROUNDS if afresh else ROUNDS):
        first = node.certified > search.k
        if first or (done % ROUNDS == 1 and (afresh or node.free <= REFRESH * node.certified)):
            find_dominant(search, node, not first)
        perspective_bound(search, node)
        if not narrow(search, node):
            return
        improve_dual(search, node)
    if (
        node.high <= node.fixed + ENUMERATED
        and node.free >= WIDE
        and search.independent
        and not search.ill_conditioned
    ):
        floor = node.backward.objective
        reached = (node.bound[node.high] - floor) / (search.cutoff[node.high] - floor)
        node.two_sided = reached > HOPELESS
        node.held *= node.two_sided


@inlined
def scan_ends(search: SquaresSearch, node: Node) -> bool:
    """Close the sizes near either end, and lost ties. Returns False if it needs a rebuild."""
    first_drop = least_scanned_drop(search, node)
    for size in range(node.low, node.high + 1):
        if node.bound[size] >= search.cutoff[size]:
            continue
        if size >= first_drop or size <= node.fixed + scanned_moves(search):
            if size < first_drop and not catch_up(search, node):
                return False
            scan(search, node, size, size < first_drop)
            node.bound[size] = math.inf
        elif size == node.fixed + 3 and not search.ruled and not catch_up(search, node):
            return False
        elif (size == node.fixed + 3 and not search.ruled and scan_triples(search, node)) or (
            node.bound[size] >= search.tie_cutoff[size]
            and not search.overlapping
            and loses_every_tie(search, node, size)
        ):
            node.bound[size] = math.inf
    return True


@inlined
def gains_a_side(search: SquaresSearch, node: Node) -> bool:
    """Whether a rebuild would give the node a backward side, with enough below it to pay."""
    if search.two_sided or node.fixed + node.free >= search.length - 1:
        return False
    return node.high - node.fixed >= ADDS_TO_REBUILD and node.free >= FREE_TO_REBUILD
