"""The memory of one sweep, and the calls that Python makes on it."""

import mmap
import weakref

import numpy as np

from parsubset.arrays import Floats
from parsubset.compiled.simd import LANES
from parsubset.search.incumbents import MEMBERS
from parsubset.search.subtrees import Subtrees
from parsubset.solvers.least_squares import kernel
from parsubset.solvers.least_squares.problem import Problem
from parsubset.solvers.least_squares.state import Node, Search, Side, Step

UNLIMITED = 2**62
# The stack stops growing at this many doubles (256 MB, of which it touches a part). Deeper
# nodes wait their turn as subtrees.
STACK_DOUBLES = 2**25
# Touching fresh pages would take a third of a small search, so blocks up to 32 MB are used again.
SPARE_DOUBLES = 2**22
_spare_blocks: list[Floats] = []
_VECTORS = (
    *("cutoff", "tie_cutoff", "chosen", "root_diagonal", "order", "marks", "entry"),
    *("pivot", "product", "spare", "variances", "group_sums", "verdict"),
    *("shifted", "price", "share", "margin", "sums"),
)


class Workspace:
    """Sweeps a stack of subtrees in steps, improving its own copy of the heaps."""

    def __init__(self, problem: Problem, heaps: Floats, subtrees: Subtrees) -> None:
        self.heaps = heaps.copy()
        self._k = problem.k
        self._arrays: dict[str, np.ndarray] = {}  # keeps alive what the records point to
        self._record = np.zeros(1, Search.dtype)
        self._address = self._record.ctypes.data
        self._search = self._record[0]
        self._describe(problem)
        self._lay_out(problem)
        self.start(subtrees)

    @property
    def visited(self) -> int:
        return int(self._search["visited"])

    @property
    def finished(self) -> bool:
        search = self._search
        return bool(search["level"] < 0 and not (search["waiting"] and search["roots"]))

    def cut_only(self, depth: int) -> None:
        """Do no more than replace the last subtree by its open nodes `depth` branchings down."""
        self._set(roots=1, depth=depth)

    def advance(self, work: int, visit_limit: int = UNLIMITED) -> None:
        """Go on for about `work` vector operations, or until `visit_limit` nodes are visited."""
        self._make_room()
        search = self._search
        search["work_limit"], search["visit_limit"] = search["work"] + work, visit_limit
        kernel.run(self._address, False)

    def unfinished(self) -> Subtrees:
        """Stop, and give all that is left as subtrees."""
        if self._search["level"] >= 0:
            self._make_room()
            kernel.run(self._address, True)
        return self._waiting()

    def _make_room(self) -> None:
        search = self._search
        if search["waiting"] + search["levels"] > search["capacity"]:
            self.start(self._waiting())

    def _waiting(self) -> Subtrees:
        count = self._search["waiting"]
        return Subtrees(self._arrays["statuses"][:count] - 1, self._arrays["bounds"][:count].copy())

    def start(self, subtrees: Subtrees) -> None:
        """Make these the subtrees that wait."""
        count = subtrees.number
        capacity = 2 * (count + self._search["levels"])
        statuses, bounds = np.empty((capacity, self._k), np.int8), np.empty((capacity, self._k + 1))
        statuses[:count], bounds[:count] = subtrees.status + 1, subtrees.bounds
        self._set(statuses=statuses, bounds=bounds, waiting=count, capacity=capacity)

    def _set(self, **fields: float | np.ndarray) -> None:
        for name, value in fields.items():
            if isinstance(value, np.ndarray):
                self._arrays[name] = np.ascontiguousarray(value)
                self._search[name] = self._arrays[name].ctypes.data
            else:
                self._search[name] = value

    def _describe(self, problem: Problem) -> None:
        self._set(
            k=problem.k,
            rank=problem.rank,
            rows=len(problem.r),
            r=problem.r,
            tolerance=problem.tolerance,
            exact_level=problem.exact_level,
            heaps=self.heaps,
            top=problem.top,
            words=self.heaps.shape[2] - MEMBERS - 1,
            one_heap=problem.ranking is not None,
            factor=problem.scores.factor,
            offset=problem.scores.offset,
            allowance=problem.allowance,
            level=-1,
            roots=UNLIMITED,
            depth=UNLIMITED,
        )
        if (constraints := problem.constraints).links_columns:
            self._set(constrained=True, needs=constraints.needs, conflicts=constraints.conflicts)
            groups = constraints.groups
            self._set(group=groups, grouped=bool((groups != np.arange(problem.k)).any()))

    def _lay_out(self, problem: Problem) -> None:
        """Carve every row out of one block. Pages that are never touched cost nothing."""
        k = problem.k
        # An odd number of cache lines spreads a matrix's rows over the cache's sets.
        stride = LANES * ((k // LANES + 2) | 1)
        height = k + 2
        level_rows = 4 + 2 * height
        largest = problem.largest_size
        levels = max(3, min(largest + 1, STACK_DOUBLES // (level_rows * stride)))
        row = 8 * stride
        memory = _borrow((len(_VECTORS) + 2 * height + levels * level_rows + 1) * stride, self)
        memory[: len(_VECTORS) * stride] = 0
        free = memory.ctypes.data
        for name in _VECTORS:
            self._search[name], free = free, free + row
        for name in ("triangle", "inverse"):
            self._search[name], free = free, free + height * row

        nodes, sides = np.zeros(levels, Node.dtype), np.zeros((levels, 2), Side.dtype)
        starts = free + np.arange(levels) * (level_rows * row)
        for place, name in enumerate(("bound", "columns", "dominant", "dual")):
            nodes[name] = starts + place * row
        sides["rhs"] = starts[:, None] + [4 * row, (4 + height) * row]
        sides["diagonal"], sides["matrix"] = sides["rhs"] + row, sides["rhs"] + 2 * row
        nodes["forward"] = sides.ctypes.data + np.arange(levels) * (2 * sides.itemsize)
        nodes["backward"] = nodes["forward"] + sides.itemsize
        self._arrays.update(memory=memory, sides=sides)
        self._set(nodes=nodes, levels=levels, trail=np.zeros(k + 1, Step.dtype), stride=stride)


def _borrow(doubles: int, owner: Workspace) -> Floats:
    """A page-aligned block of at least this length, with arbitrary content."""
    small = doubles <= SPARE_DOUBLES
    try:
        block = _spare_blocks.pop() if small else _map(doubles)
    except IndexError:
        block = _map(SPARE_DOUBLES)
    if small:
        weakref.finalize(owner, _spare_blocks.append, block)
    return block


def _map(doubles: int) -> Floats:
    # NumPy would ask for huge pages, and the first touch of each would clear two megabytes.
    return np.frombuffer(mmap.mmap(-1, 8 * doubles, access=mmap.ACCESS_COPY))
