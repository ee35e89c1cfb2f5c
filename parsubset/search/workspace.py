"""The part of a solver that any compiled one has: its memory, and the calls made on it."""

import time
from abc import abstractmethod
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.compiled.jit import compile_now
from parsubset.compiled.memory import Record, stride_for
from parsubset.search import incumbents as heaps
from parsubset.search.bench import describe_rules, judge_address, seat_judge
from parsubset.search.goal import Goal
from parsubset.search.relations import CONFLICTS, NEEDED_BY, NEEDS
from parsubset.search.solver import UNLIMITED, Budget, Evaluation, Outcome, Solver
from parsubset.search.state import EVALUATE, HAND_BACK, SWEEP, Search
from parsubset.search.subtrees import Subtrees

# Compiled code sees neither clock nor signal, so it returns after about a millisecond's work.
STEP_WORK = 2_000_000
ASK_WORK = 50 * STEP_WORK
PROXY_WORK = STEP_WORK // 4  # of a call to Python for a true objective
# With 64 bits for each incumbent, few new models are mistaken for one and compared with all.
FILTER_WORDS_PER_ENTRY = 1
QUERIES_AT_ONCE = 256
QUICK_STEP = 0.001  # seconds, within which a slow solver gets twice as many


class CompiledSolver(Solver):
    """A solver whose kernel is a compiled `run(address, task)` on a record of type `struct`."""

    struct: ClassVar[type[Search]]
    run: ClassVar[Any]
    # Whether one node can take so long that a stop must not wait for it.
    slow_nodes = False

    @abstractmethod
    def lay_out(self, record: Record) -> None:
        """Fill the fields that are this solver's own, and `headroom` and the rank rule's."""

    def load(self) -> None:
        if not self.run.signatures:
            compile_now(self.run, "(int64, int64)")
        if self.goal.space.rules:
            judge_address()

    def sweep(self, incumbents: Floats, subtrees: Subtrees, budget: Budget) -> Outcome:
        return Workspace(self, incumbents).sweep(subtrees, budget)

    def evaluate(self, models: Ints, warm: bool = False) -> Evaluation:
        workspace = Workspace(self)
        workspace.record.set(warm=warm)
        return workspace.evaluate(models)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The fields that describe the goal and the terms, which no sweep changes."""
        return _describe_goal(self.goal) | describe_terms(self.goal)

    @cached_property
    def rules_described(self) -> tuple[dict[str, Any], dict[str, Any]]:
        assert self.goal.space.rules
        return describe_rules(self.goal, self.goal.space.rules)


class Workspace:
    """One thread's memory for a solver. It improves its own copy of the incumbents."""

    def __init__(self, solver: CompiledSolver, incumbents: Floats | None = None) -> None:
        solver.load()
        self._solver, self._goal = solver, solver.goal
        self.record = Record(solver.struct)
        self._fields = self.record.fields
        self.record.set(**solver.description)
        self._lay_out(0 if incumbents is None else incumbents.shape[0] * incumbents.shape[1])
        if self._goal.space.rules:
            self.record.set(**solver.rules_described[0])
        solver.lay_out(self.record)
        if self._goal.space.rules:
            seat_judge(self.record, self._goal, solver.rules_described[1])
        self._asks = asks = [Budget().abandoned]  # a callback that held `self` would be a cycle
        fields = self._fields

        def gives_up(_: int = 0) -> bool:
            """One node may take hundreds of slow fits or steps, which ask whether to go on."""
            fields["ask_at"] = fields["work"] + ASK_WORK
            if asks[0]():
                fields["abandoned"] = True
            return bool(fields["abandoned"])

        if "fit" in self.record.arrays:
            self.record.set(ask=self.record.python_callback(gives_up))
        if proxy := self._goal.proxy:
            order = self.record.arrays["order"].view(np.int64)

            def true_objective(size: int) -> float:
                fields["work"] += PROXY_WORK
                return proxy.objective(order[:size].copy(), fields["proposed"], gives_up)

            self.record.set(true_objective=self.record.python_callback(true_objective))
        if incumbents is not None:
            self.incumbents = incumbents.copy()
            self.record.set(heaps=self.incumbents, heap_count=len(incumbents))

    @property
    def visited(self) -> int:
        return int(self._fields["visited"])

    def sweep(self, subtrees: Subtrees, budget: Budget) -> Outcome:
        """As `Solver.sweep`, from the incumbents that earlier calls left."""
        start, before, fields = time.perf_counter(), self.visited, self._fields
        fields["visit_limit"] = min(before + budget.nodes, UNLIMITED)
        self._set_waiting(subtrees)
        while True:
            fields["work_limit"] = fields["work"] + STEP_WORK
            finished = self._call(SWEEP, budget)
            seconds = time.perf_counter() - start
            if fields["abandoned"]:
                return Outcome(self.incumbents, subtrees, 0, seconds)
            spent = seconds >= budget.seconds or self.visited >= fields["visit_limit"]
            if finished or spent or budget.abandoned():
                self._call(HAND_BACK, Budget())
                nodes, unresolved = self.visited - before, self.record.arrays["unresolved"].copy()
                return Outcome(self.incumbents, self._waiting(), nodes, seconds, unresolved)

    def evaluate(self, models: Ints) -> Evaluation:
        """As `Solver.evaluate`."""
        count, width = len(models), max(models.shape[1], self._goal.largest)
        queries = np.full((count, width), heaps.ABSENT)
        queries[:, : models.shape[1]] = models
        objective, listed = np.empty(count), np.empty(count, bool)
        breaches = np.zeros((count, 2), np.int64)
        if judge := self.record.arrays.get("judge"):
            judge.set(thorough=True)
        first, step = 0, 1 if self._solver.slow_nodes else QUERIES_AT_ONCE
        while first < count:  # Ctrl-C is seen between steps
            part, start = slice(first, first + step), time.perf_counter()
            self.record.set(queries=queries[part], query_width=width, query_count=len(listed[part]))
            self.record.set(
                objectives=objective[part], verdicts=listed[part], breaches=breaches[part]
            )
            self.run(EVALUATE)
            first += step
            if time.perf_counter() - start < QUICK_STEP:
                step = min(2 * step, QUERIES_AT_ONCE)
        return Evaluation(queries[:, : self._goal.largest], objective, listed, *breaches.T)

    def run(self, task: int) -> bool:
        """Run the kernel. Returns whether it has nothing more to do."""
        finished = self._solver.run(self.record.address, task)
        if self.record.errors:
            raise self.record.errors[0]
        return finished

    def _call(self, task: int, budget: Budget) -> bool:
        """As `run`, with room on the stack, and a watch on slow nodes."""
        fields = self._fields
        if fields["waiting"] + fields["headroom"] > fields["capacity"]:
            self._set_waiting(self._waiting())
        self._asks[0], fields["ask_at"] = budget.abandoned, fields["work"] + ASK_WORK
        if not self._solver.slow_nodes:
            return self.run(task)
        return self.record.watch(partial(self.run, task), budget.abandoned)

    def _waiting(self) -> Subtrees:
        count, arrays = self._fields["waiting"], self.record.arrays
        return Subtrees(arrays["statuses"][:count].copy(), arrays["bounds"][:count].copy())

    def _set_waiting(self, subtrees: Subtrees) -> None:
        count = subtrees.number
        capacity = 2 * (count + int(self._fields["headroom"]))
        statuses = np.empty((capacity, self._goal.k), np.int8)
        bounds = np.empty((capacity, len(self._goal.sizes)))
        statuses[:count], bounds[:count] = subtrees[:2]
        self.record.set(statuses=statuses, bounds=bounds, waiting=count, capacity=capacity)

    def _lay_out(self, entries: int) -> None:
        goal, width = self._goal, int(self._fields["words"]) + 2
        sizes, room = stride_for(len(goal.sizes)), int(self._fields["recent_room"])
        filter_words = 1 << (FILTER_WORDS_PER_ENTRY * entries).bit_length()
        self.record.set(filter_words=filter_words, unresolved=np.full(len(goal.sizes), np.inf))
        self.record.allocate(
            dict.fromkeys(["counts", "recent_counts", "cutoff", "tie_cutoff", "reachable"], sizes)
            | {"filter": filter_words, "term_state": goal.k // 8 + 1},
            dict.fromkeys(["chosen", "order", "terms"], goal.k + 1)
            | {"entry": width, "recent": entries // goal.top * room * width},
        )


def _describe_goal(goal: Goal) -> dict[str, Any]:
    return {
        "k": goal.k,
        "largest": goal.largest,
        "wanted": goal.sizes,
        "exact_level": goal.exact_level,
        "factor": goal.scores.factor,
        "offset": goal.scores.offset,
        "allowance": goal.allowance,
        "stretch": goal.window.stretch,
        "window": goal.window.shift,
        "scale": goal.proxy.scale if goal.proxy else 1.0,
        "lift": goal.proxy.lift if goal.proxy else 0.0,
        "top": goal.top,
        "longest_look": goal.top,
        # A new entry moves half the recent ones, and a merge moves half the heap.
        "recent_room": int(goal.top**0.5),
        **heaps.Packing.of(goal)._asdict(),
    }


def describe_terms(goal: Goal) -> dict[str, Any]:
    space, constraints = goal.space, goal.space.constraints
    term_of, live = constraints.term_of, np.flatnonzero(space.live)
    relations = {
        NEEDS: constraints.needs,
        NEEDED_BY: constraints.needed_by,
        CONFLICTS: constraints.conflicts,
    }
    lists = {
        3 * term + kind: others
        for kind, relation in relations.items()
        for term, others in relation.items()
    }
    relation_starts = np.zeros(3 * len(space.widths) + 1, np.int64)
    relation_starts[1:][list(lists)] = list(map(len, lists.values()))
    circuits = [circuit for circuit in space.circuits if len(circuit) > 2]
    linked = np.flatnonzero(constraints.linked & space.live)
    return {
        "constrained": constraints.links_columns,
        "grouped": bool((space.widths > 1).any()),
        "overlapping": space.overlapping,
        "term_total": len(space.widths),
        "term_of": term_of,
        "column_starts": np.append(0, space.widths.cumsum()),
        "term_columns": np.append(live[np.argsort(term_of[live], kind="stable")], -1),
        "relation_starts": relation_starts.cumsum(),
        "relations": np.array([other for key in sorted(lists) for other in lists[key]], np.int64),
        "forced_count": len(constraints.forced),
        "forced": np.array(sorted(constraints.forced), np.int64),
        "linked_count": len(linked),
        "linked": linked,
        "circuit_count": len(circuits),
        "circuit_starts": np.cumsum([0, *map(len, circuits)]),
        "circuits": np.array([column for circuit in circuits for column in circuit], np.int64),
    }
