"""Weigh every allowed model: with proof as far as that reaches, and then by sampling."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from parsubset.api.identity import SearchIdentity
from parsubset.api.passes import FINEST, Passes
from parsubset.arrays import Floats, Ints
from parsubset.errors import InputError
from parsubset.io.messages import warn
from parsubset.options.subsets import Averaging
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.planner import Planner
from parsubset.parallel.progress import Display, Status
from parsubset.parallel.run import load, run_search
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers
from parsubset.results.averaging import Moments, Weights
from parsubset.results.subset_table import SubsetTable
from parsubset.search import incumbents as heaps
from parsubset.search.criteria import default_criterion
from parsubset.search.enumeration import log_count
from parsubset.search.ranked import Stats
from parsubset.search.solver import UNLIMITED, Budget
from parsubset.solvers.averaging import tally
from parsubset.solvers.averaging.landmarks import neighbours, search_landmarks
from parsubset.solvers.averaging.sampling import Sampled, Sampler
from parsubset.solvers.averaging.solver import Enumerating, Summing
from parsubset.solvers.averaging.squares import SquaresSums
from parsubset.solvers.averaging.weighing import Weighing
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.problem import Problem

# The arithmetic to spend on each stage of a default call. It is not timed, so that answers repeat.
WORK, TREE_WORK = 5e9, 600_000_000
LEAST_FITS, MOST_FITS = 500, 300_000
ESTIMATE_COST = 3e5  # under a ridge penalty, each model's degrees of freedom take a call in Python
MOST_ENUMERATED = 2e4  # times as many fits as that, for a tolerance
MOST_EFFORT = 256  # of sampling for a tolerance, as a multiple of the default
BEST, LANDMARKS, AVERAGED = 100, 500, 4096  # models
ALWAYS_AVERAGED, LEAST_LOG = 1024, -20.0  # of more, one with a lesser share is not fitted
SCOUTED_NODES, MOST_NODES = 1_000, 30_000
MANY_TERMS = 1_000  # beyond which a node's time grows with their square
# The tree's kernel takes so many columns, of which so many may depend on the others.
MOST_COLUMNS, MOST_DEPENDENT = 128, 12
MOST_PIVOTED = 500  # columns, for chains that keep their cross-products
NARROW = 0.01  # within such bounds, the weight found says more than a sample would
SAMPLING_SHARE, BRIEF_SAMPLING_SHARE = 0.1, 0.75  # of a time limit, with a tolerance and without
# Pivots lose the digits of the greatest variance inflation, and of the share left unexplained.
MOST_INFLATION, LEAST_RESIDUAL = 1e7, 1e-6
LEAST_VARIANCE = 1e3  # as a multiple of the rounding in the moments whose difference it is


def weigh(problem: Problem, options: Averaging, odds: Floats, known: Ints) -> tuple[Weights, Stop]:
    """`odds` are the terms' log prior odds, and `known` are sets of terms that may be good."""
    design = problem.design
    criterion: Any = options.criterion
    if criterion is None and options.g is None:
        criterion = default_criterion(design.encoding.candidates, problem.criteria.evidence)
    weighing = Weighing(
        problem.solver(problem.every_size(options.max_size)),
        problem.criteria,
        criterion,
        options.g,
        options.min_size,
        isinstance(options.model_prior, str) and options.model_prior == "beta-binomial",
        odds,
        (replace(design, is_whole=False), problem.ridge) if problem.ridge else None,
    )
    load(weighing.fitter)
    stages = _Stages(problem, options, weighing, known, Stop(options.time_limit))
    return stages.weights(), stages.stop


def weigh_all(table: SubsetTable, criterion: Any) -> Weights:
    """The models that a search allowed."""
    request = table.request
    problem = choose_problem(table.design, table.ridge, request.max_size)
    options = Averaging(criterion=criterion, min_size=request.min_size, max_size=request.max_size)
    known = heaps.as_models([table.term_numbers(row) for row in table.leaders(criterion)[:BEST]])
    return weigh(problem, options, np.zeros(len(table.term_names)), known)[0]


class _Found(NamedTuple):
    shares: Floats
    errors: Floats
    sizes: Any
    log_total: float
    candidates: Ints  # sets of terms, among which are the best
    models: Ints  # that stand for all,
    logs: Floats  # with these log weights,
    moments: Moments | None = None  # unless the tree has summed them


@dataclass(frozen=True)
class _Stages:
    problem: Problem
    options: Averaging
    weighing: Weighing
    known: Ints
    stop: Stop
    may_pivot: bool = True

    def weights(self) -> Weights:
        space, tolerance = self.problem.space, self.options.tolerance
        solver, sums, stats = self._solver(), tally.nothing(space.k), Stats(0, 0, 0.0, False)
        if solver:
            planner, sums = self._sweep(solver)
            stats = Stats(planner.nodes, planner.tasks, 0.0, planner.finished)
            width = tally.Shares.of(sums).width
            if planner.finished and tolerance and width > tolerance:
                warn(f"rounding keeps the bounds up to {width:.1g} apart, beyond the tolerance")
        elif tolerance is not None:
            warn("the models are too many to fit, so they are sampled and no bound is proven")
        first_live = np.lexsort([~space.live, space.constraints.term_of])
        heads = first_live[np.append(0, space.constraints.widths.cumsum()[:-1])]
        shares = tally.Shares(*(part[heads] for part in tally.Shares.of(sums)))
        for part in shares:  # even a constant, which the sums pass over
            part[list(space.constraints.forced)] = 1
        if sums[tally.FOUND, -1] == -np.inf or shares.width > max(NARROW, tolerance or 0):
            found = self._by_sample(shares, sums[tally.FOUND, -1], is_all=solver is None)
        elif isinstance(solver, Enumerating):
            found = self._by_enumeration(shares, sums, *solver.sample(planner.incumbents))
        else:
            found = self._by_tree(shares, sums, planner)
        best, costs = self._best(found.candidates)
        return Weights(
            found.shares,
            found.errors,
            found.models,
            found.logs,
            shares.low,
            shares.high,
            np.trim_zeros(found.sizes, "b"),
            best,
            np.exp(-costs - found.log_total),
            self.weighing.criterion,
            self.weighing.g,
            stats._replace(seconds=self.stop.elapsed),
            found.moments,
        )

    def _by_sample(self, shares: tally.Shares, log_found: float, is_all: bool) -> _Found:
        sampled, candidates = self._sample(is_all)
        sets, counts = np.unique(-np.sort(-sampled.sets), axis=0, return_counts=True)
        models = self.weighing.evaluate(sets, rough=True).models
        return _Found(
            sampled.shares.clip(shares.low, shares.high),
            sampled.errors,
            np.bincount(heaps.sizes_of(models), counts / counts.sum()),
            np.fmax(sampled.log_total, log_found if log_found > -np.inf else np.nan),
            candidates,
            self.problem.design.encoding.recoded(models),
            np.log(counts),
        )

    def _by_enumeration(
        self, shares: tally.Shares, sums: Floats, models: Ints, own: Floats, logs: Floats
    ) -> _Found:
        if len(logs) > ALWAYS_AVERAGED:
            kept = logs > LEAST_LOG
            models, own, logs = models[kept], own[kept], logs[kept]
        counted = self._counted(shares, sums, models[np.argsort(-own)[:BEST]])
        return _Found(*counted, self.problem.design.encoding.recoded(models), logs)

    def _by_tree(self, shares: tally.Shares, sums: Floats, planner: Planner) -> _Found:
        models = heaps.models_in(planner.solver.goal, planner.incumbents)
        counted = self._counted(shares, sums, models)
        if (moments := self._moments(sums)) is None:
            return _Found(*counted, *self._by_fits())
        return _Found(*counted, self.problem.design.encoding.recoded(models), np.zeros(0), moments)

    def _counted(
        self, shares: tally.Shares, sums: Floats, best: Ints
    ) -> tuple[Floats, Floats, Floats, float, Ints]:
        """The first fields of what was found, if it was not sampled."""
        log_total = sums[tally.FOUND, -1]
        candidates = heaps.as_models([*map(self._terms, best), *map(set, self._scouted.tolist())])
        sizes = np.exp(sums[tally.BY_SIZE] - log_total)
        return shares.found, 0 * shares.low, sizes, log_total, candidates

    def _by_fits(self) -> tuple[Ints, Floats]:
        """Models that stand for all, with their log weights, found without the tree."""
        options = replace(self.options, tolerance=None, checkpoint=None)
        found = replace(self, options=options, may_pivot=False).weights()
        return found.models, found.logs

    def _terms(self, model: Ints) -> frozenset[int]:
        return self.problem.space.constraints.terms_of(model[model != heaps.ABSENT])

    def _best(self, sets: Ints) -> tuple[Ints, Floats]:
        found = self.weighing.evaluate(np.unique(-np.sort(-sets), axis=0))
        order = np.argsort(found.objective, kind="stable")[:BEST]
        order = order[found.objective[order] < np.inf]
        return found.models[order], found.objective[order]

    def _solver(self) -> Summing | None:
        """None if nothing could be proven in the time."""
        if not self._has_tree:
            return self._enumerating
        tolerance, reduction = self.options.tolerance, self.problem.design.reduction
        precision = max((NARROW / 10 if tolerance is None else tolerance) / 10, FINEST)
        return SquaresSums(self.weighing.goal(BEST), self.weighing, reduction, precision)

    @cached_property
    def _enumerating(self) -> Enumerating | None:
        weighing = self.weighing
        goal = weighing.goal(AVERAGED + 1)
        fits = self._affordable(min(goal.largest, goal.k // 2) + 1)
        most = 2 * fits if self.options.tolerance is None else MOST_ENUMERATED * fits
        is_feasible = log_count(goal.space, goal.largest, 2 * fits) <= np.log(most + 0.5)
        return Enumerating(goal, weighing, max(fits // 8, 1)) if is_feasible else None

    @cached_property
    def _is_quadratic(self) -> bool:
        """Whether R gives each model's weight, coefficients and errors."""
        design = self.problem.design
        is_plain = design.family.logarithmic and not design.family.is_profiled
        is_odd = self.problem.ridge or design.response.sampling or len(design.encoding.spare)
        is_power = self.weighing.criterion != "cp" and self.weighing.power >= 1
        return bool(is_plain and design.known_reduction and is_power and not is_odd)

    def _sweep(self, solver: Summing) -> tuple[Planner, Floats]:
        options, planner = self.options, Planner(solver, self.options.depth)
        load(solver)
        planner.incumbents = solver.incumbents_of(
            self.problem.space.constraints.heads[self._scouted]
        )
        is_brief = options.tolerance is None and options.checkpoint is None
        passes = self._sweep_briefly(planner) if is_brief else self._sweep_to_tolerance(planner)
        self._display.close()
        return planner, passes.latest

    def _sweep_briefly(self, planner: Planner) -> Passes:
        most = TREE_WORK // (planner.solver.goal.k + 5) ** 2 if self._has_tree else UNLIMITED
        passes = Passes(planner, 0.0, most)
        with self.stop.keeping(BRIEF_SAMPLING_SHARE):
            while (left := self.stop.seconds_left) and planner.nodes < most:
                if planner.finished and not passes():
                    break
                planner.sweep_here(Budget(left, most - planner.nodes if self._has_tree else 1))
                self._show(passes, planner)
        return passes

    def _sweep_to_tolerance(self, planner: Planner) -> Passes:
        """A checkpoint without a tolerance asks for the exact sum."""
        options, design, odds = self.options, self.problem.design, (*self.weighing.odds,)
        passes, checkpoint = Passes(planner, options.tolerance or 0.0), None
        if options.checkpoint is not None:
            identity = SearchIdentity(design, options, planner.solver.goal, odds)
            checkpoint = Checkpoint(os.fspath(options.checkpoint), planner, identity)
        workers = choose_workers(options.client, options.n_jobs)
        watchers = [lambda: self._show(passes, planner)]
        with self.stop.keeping(SAMPLING_SHARE):
            run_search(planner, workers, self.stop, False, checkpoint, watchers, passes)
        return passes

    @property
    def _has_tree(self) -> bool:
        space = self.problem.space
        is_small = space.k <= MOST_COLUMNS and space.live.sum() <= space.rank + MOST_DEPENDENT
        # With more columns than rows, most of the tree is branched in Python. Fits are quicker.
        is_saturated = self.problem.criteria.coefficients(space.rank) >= self.problem.criteria.n
        if is_small and is_saturated and not space.independent and self._enumerating:
            return False
        return self.may_pivot and self._is_quadratic and is_small

    @cached_property
    def _display(self) -> Display:
        return Display(self.options.progress, "")

    def _show(self, passes: Passes, planner: Planner) -> None:
        if self._display.due:
            shares = tally.Shares.of(passes.latest)
            done = int((shares.high - shares.low <= (self.options.tolerance or 1e-9)).sum())
            detail = f"widest bounds {shares.width:.2g}, {planner.nodes:,} nodes"
            self._display.show(Status(done, len(shares.low), "probabilities proven", detail))

    @cached_property
    def _scouted(self) -> Ints:
        """Good sets of terms, best first."""
        sets = self._landmarks(self.known, BEST, SCOUTED_NODES)
        if not len(sets) and not len(sets := self._landmarks(self.known, 1, 2**40)):
            raise InputError(
                "no model has a weight: none of the sizes asked for meets the constraints and "
                "rules, and leaves enough rows over"
            )
        return sets

    def _landmarks(self, known: Ints, count: int, most_nodes: int) -> Ints:
        terms = len(self.weighing.odds)
        nodes = int(WORK / self.problem.fit_cost(10) / terms / max(terms / MANY_TERMS, 1))
        nodes = most_nodes if most_nodes > MOST_NODES else min(max(nodes, 10), most_nodes)
        count = min(count, self._affordable(10) // 20)
        return search_landmarks(self.problem, self.weighing, known, count, nodes)

    def _sample(self, is_all: bool) -> tuple[Sampled, Ints]:
        """If it `is_all` that is done, it goes on until its errors suit any tolerance."""
        space, weighing, tolerance = self.problem.space, self.weighing, self.options.tolerance
        best = self._scouted[0]
        fits = self._affordable(int(space.widths[best[best != heaps.ABSENT]].sum()) + 2)
        near, promise = neighbours(weighing, self._scouted, fits // 2, fits // 100)
        landmarks = self._landmarks(near, min(LANDMARKS, fits // 20), MOST_NODES)
        span = None
        is_free = space.independent and space.live.all() and not space.rules
        if self._is_quadratic and is_free and space.k <= MOST_PIVOTED:
            span = self.problem.design.reduction.span
            is_safe = span.inflation < MOST_INFLATION and span.residual > LEAST_RESIDUAL
            span = span if is_safe else None
        sampler, display, effort = Sampler(weighing, landmarks, span), self._display, 1

        start, seconds = self.stop.elapsed, self.stop.seconds_left

        def watch(done: float) -> float:
            if display.due:
                display.show(Status(int(100 * done), 100, "per cent sampled"))
            return (self.stop.elapsed - start) / seconds if self.stop.seconds_left else 1.0

        sampled = sampler.run(promise, fits, effort, watch)
        while is_all and tolerance is not None and effort < MOST_EFFORT and self.stop.seconds_left:
            if 4 * sampled.errors.max() <= tolerance:
                break
            start, seconds = self.stop.elapsed, self.stop.seconds_left
            longer = sampler.run(promise, fits, effort := 4 * effort, watch)
            sampled = min(sampled, longer, key=lambda one: one.errors.max())
        display.close()
        return sampled, landmarks

    def _affordable(self, size: int) -> int:
        """How many models of this size may be fitted."""
        cost = self.problem.fit_cost(size) + ESTIMATE_COST * bool(self.problem.ridge)
        return int(np.clip(WORK / cost, LEAST_FITS, MOST_FITS))

    def _moments(self, sums: Floats) -> Moments | None:
        """In the data's units, with the intercept last. None if the sums cannot give the errors."""
        reduction: Any = self.problem.design.reduction
        rows = sums[[tally.FITTED, tally.FIRST, tally.NEGATIVE_FIRST, tally.SECOND]]
        with np.errstate(invalid="ignore"):
            _, rising, falling, second = np.exp(rows - rows[0])
        variance = second - (rising - falling) ** 2
        rounding = np.finfo(float).eps * (abs(rows[0, -1]) + 10) * second
        if self.problem.design.response.is_robust or (variance < LEAST_VARIANCE * rounding).any():
            return None
        units = self.weighing.shrinkage * reduction.scales[-1] / np.append(reduction.scales[:-1], 1)
        mean = (rising - falling) * units
        spread = np.sqrt(variance) * units
        mean[-1] += reduction.means[-1]
        return Moments(np.exp(rows[0] - rows[0, -1]), mean, spread)
