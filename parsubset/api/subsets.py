"""`best_subsets`: the stages of the search, in order."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parsubset.api.identity import SearchIdentity
from parsubset.api.methods import method
from parsubset.api.refitting import refit
from parsubset.api.rules import blame, cost_of_rules, refuse_collinear_forced_terms, seed_by_steps
from parsubset.api.weights import weigh_all
from parsubset.arrays import Floats, Ints
from parsubset.data.rank import basis
from parsubset.design.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.io.messages import listed, warn
from parsubset.options.declare import Options
from parsubset.options.subsets import MOST_TOP, BestSubsets, ModelOptions, SearchOptions
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.planner import Planner
from parsubset.parallel.run import run_search
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers
from parsubset.results.request import Request
from parsubset.results.result import Result, Searches
from parsubset.results.subset_table import SubsetTable
from parsubset.search import incumbents as heaps
from parsubset.search.criteria import label_of
from parsubset.search.goal import Goal
from parsubset.search.ranked import RankedModels, Stats, ranks_within
from parsubset.search.solver import Budget
from parsubset.solvers.by_proxy import Warped, solver_for
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.problem import Problem

# Rows of the table times their greatest size.
MOST_CELLS = 200_000_000
# With `within`, the best model alone is first sought for so long, which lets a refusal come early.
SCOUTING_SECONDS = 2.0
# Poisson data is clearly overdispersed at this dispersion, if chance is so many errors short of it.
OVERDISPERSED, STANDARD_ERRORS = 1.5, 4
# Unless the model with every candidate costs less than this, the table's largest shows that.
QUICK_FIT = 2e9


@method(BestSubsets)
def best_subsets(design: Design, options: BestSubsets, earlier: Result | None = None) -> Result:
    """Find the sets of terms that fit best, with proof.

    A size counts the coefficients that are estimated, without the intercept. Models are ranked by
    their residual sum of squares or deviance, plus any ridge penalty.

    Returns
    -------
    Result
        The `top` best models of each size, or of any size by the `criterion`.

    Raises
    ------
    parsubset.InputError
        If the data or the options are bad. This ValueError names the cause.
    parsubset.ClusterError
        If the workers cannot run the search. A checkpoint keeps the work done.
    parsubset.Interrupted
        On Ctrl-C or SIGTERM. This KeyboardInterrupt has the best models so far in `result`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> y = X[:, 1] - X[:, 5] + 0.1 * X.prod(axis=1)
    >>> best_subsets(X, y, top=3).model(size=2).predictors
    ('x1', 'x5')
    """
    return as_result(search(design, options, earlier=earlier))


def search(
    design: Design,
    options: SearchOptions,
    problem: Problem | None = None,
    earlier: Result | None = None,
) -> SubsetTable:
    """Reduce; then seed and split; then sweep and merge on the workers."""
    workers = choose_workers(options.client, options.n_jobs)
    stop = Stop(options.time_limit)
    problem = problem or problem_for(design, options)
    planner = Planner(solver_for(problem, goal_for(problem, options)), options.depth)
    if earlier:
        planner.incumbents = planner.solver.incumbents_of(earlier._subsets.found.models)
    elif options.within is None:
        seed_by_steps(problem, planner, options, stop)
    checkpoint, watchers = None, []
    if options.checkpoint is not None:
        checkpoint = Checkpoint(
            options.checkpoint, planner, SearchIdentity(design, options, planner.solver.goal)
        )
    if options.within is not None:
        watchers.append(_Overflow(problem, planner, options, stop))
    stats = run_search(
        planner, workers, stop, options.progress, checkpoint, watchers, options=options
    )
    for watcher in watchers:
        watcher(last=True)
    found = planner.ranked()
    if isinstance(planner.solver, Warped):
        objective, lower_bound = map(problem.criteria.unwarp, (found.objective, found.lower_bound))
        found = found._replace(objective=objective, lower_bound=lower_bound)
    if planner.finished and not len(found.rank):
        raise InputError(
            blame(search, problem, options)
            or "no set of terms has one of the sizes asked for and meets the constraints; "
            "check include, groups, exclusive, min_size and max_size"
        )
    table = table_of(problem, options, found, stats)
    if options.ridge and options.criterion is not None and len(found.rank):
        table = _best_of_each_size_by_criterion(table, options)
    if stop.interrupted:
        raise Interrupted(as_result(table))
    if len(found.rank) and not _fits_all_quickly(problem):
        _warn_if_overdispersed(problem, table.columns_at(int(table.sizes.argmax())))
    return table


def table_of(problem: Problem, options: Options, found: RankedModels, stats: Stats) -> SubsetTable:
    models = problem.design.encoding.recoded(found.models)
    design = problem.design.snapshot(np.unique(models[models != heaps.ABSENT]))
    constraints, found = problem.space.constraints, found._replace(models=models)
    table = SubsetTable(design, Request.of(options), constraints, problem.criteria, found, stats)
    if problem.design.family.is_profiled:  # whose table shows what the search has fitted already
        keys = [table.columns_at(row) for row in range(len(models))]
        fits = problem.estimates(keys)
        table.fits.update(zip((tuple(key.tolist()) for key in keys), fits, strict=True))
    if design.rows is None and not table.fits_any_model:  # too many cells to keep
        replace(table, design=problem.design).fits_of(models)
    return table


def as_result(table: SubsetTable) -> Result:
    return Result(table, Searches(weigh_all, partial(cost_of_rules, search), refit))


def problem_for(design: Design, options: ModelOptions) -> Problem:
    """The problem, after refusing sizes that it cannot have."""
    problem = choose_problem(design, options.ridge, options.max_size)
    criteria, rank = problem.criteria, problem.space.rank
    if options.min_size > rank:
        raise InputError(
            f"min_size is {options.min_size}, but no model has more than {rank} of the "
            f"{design.encoding.candidates} predictors"
        )
    if options.max_size is not None and options.max_size < criteria.forced:
        raise InputError(
            f"max_size is {options.max_size}, but {criteria.forced} columns must be included"
        )
    if design.is_whole and not options.ridge:
        _refuse_determined_terms(problem)
    if design.is_whole and design.response.groups and not design.response.random:
        _name_absorbed_terms(problem)
    if design.is_whole and design.response.random:
        _warn_if_groups_leave_no_room(problem.design, options.max_size)
    refuse_collinear_forced_terms(problem)
    if _fits_all_quickly(problem):
        _warn_if_overdispersed(problem, None)
    return problem


def _refuse_determined_terms(problem: Problem) -> None:
    """Their effects would be arbitrary. A term is not held against one that needs it."""
    design, rules = problem.design, problem.space.constraints
    if not rules.forced or (problem.space.independent and problem.space.live.all()):
        return
    columns = np.flatnonzero(rules.columns_of(rules.forced))
    span, owners = design.only(columns).reduction.span, rules.term_of[columns]
    names = np.fromiter(map(design.encoding.term_at, columns.tolist()), "O")
    involved = sorted({j for one, sources in span.dependencies.items() for j in (one, *sources)})
    for name in dict.fromkeys(names[involved]):
        own = names == name
        held = ~np.isin(owners, list(rules.needed_by.get(owners[own][0], ())))
        ranks = [
            len(basis(span.r[:, [*np.flatnonzero(part), -1]], span.tolerance[:-1][part]))
            for part in (held, held & ~own)
        ]
        if ranks[0] == ranks[1] and span.varies[own].any():
            rivals = dict.fromkeys(other for other in names[involved] if other != name)
            raise InputError(
                f"include forces {name!r}, which is determined by {listed(rivals)}, so it has no "
                "effect of its own to estimate; leave one of them out"
            )


def _name_absorbed_terms(problem: Problem) -> None:
    encoding, varies = problem.design.encoding, problem.design.reduction.span.varies
    if names := [name for name, own in encoding.terms.items() if not varies[list(own)].any()]:
        warn(f"the absorbed factors leave nothing of {listed(names)}, so no model estimates that")


def _warn_if_groups_leave_no_room(design: Design, max_size: int | None) -> None:
    room = design.n - design.grouping.rank
    largest = design.encoding.candidates if max_size is None else max_size
    if room <= largest and room <= len(design.grouping.absorbed().span.basis):
        warn(
            f"there are only {room} more rows than groups, so {room} columns can fit exactly "
            f"within the groups, and the likelihood then has no maximum; set max_size={room - 1}"
        )


def _fits_all_quickly(problem: Problem) -> bool:
    k = problem.space.k
    return k < problem.design.n and problem.fit_cost(k) < QUICK_FIT


def _warn_if_overdispersed(problem: Problem, columns: Ints | None) -> None:
    """By a model's dispersion; by default, that of the one with every candidate."""
    design = problem.design
    if not (design.family.if_overdispersed and design.is_whole):
        return
    if columns is not None:
        columns = columns[design.only(columns).reduction.span.basis] if len(columns) else columns
    room = design.n - 1 - (problem.space.rank if columns is None else len(columns))
    by_chance = 1 + STANDARD_ERRORS * (2 / max(room, 1)) ** 0.5
    if (dispersion := problem.dispersion(columns)) > max(OVERDISPERSED, by_chance):
        warn(
            f"the counts vary {dispersion:.3g} times as much as the family allows, so the criteria "
            f"will choose too many predictors; {design.family.if_overdispersed}"
        )


def goal_for(problem: Problem, options: SearchOptions) -> Goal:
    space, criteria, criterion = problem.space, problem.criteria, options.criterion
    largest = space.rank if options.max_size is None else min(space.rank, options.max_size)
    sizes = space.possible_sizes(largest)
    sizes[: options.min_size] = False
    goal = Goal(space, sizes, int(options.top), None, options.gap, criteria.exact_level)
    if criterion is not None:
        ranking = criteria.ranking(criterion, largest)
        if options.ridge:  # effective degrees of freedom are not monotone in the objective
            return goal
        if sizes.any() and not (sizes := sizes & (ranking.offset < np.inf)).any():
            raise InputError(f"there are too few rows for {label_of(criterion)} at these sizes")
        goal = replace(goal, sizes=sizes, ranking=ranking)
        if options.within is not None:
            goal = replace(
                goal, top=MOST_TOP + 1, window=criteria.window(criterion, options.within)
            )
    elif options.top * (largest + 1) * largest > MOST_CELLS:
        raise InputError(
            f"top={options.top} for {largest} sizes is too large a table; lower top or max_size"
        )
    return goal


def _best_of_each_size_by_criterion(result: SubsetTable, options: Any) -> SubsetTable:
    """Under a ridge penalty the objective finds each size's models. The criterion orders them."""
    rows = replace(result, request=result.request._replace(criterion=None)).leaders(
        options.criterion
    )
    rows = rows[: options.top]
    found = result.found.take(rows)
    settled = result.stats.finished and result.found.proven.all()
    return replace(
        result,
        found=found._replace(rank=ranks_within(result.sizes[rows]), proven=found.proven & settled),
    )


class _Overflow:
    """Refuses a search as soon as too many models are known to be within reach of the best."""

    def __init__(
        self, problem: Problem, planner: Planner, options: SearchOptions, stop: Stop
    ) -> None:
        self._planner, self._within, self._least = planner, options.within, -np.inf
        goal = planner.solver.goal
        scout = solver_for(problem, replace(goal, top=1, gap=0.0, window=type(goal.window)()))
        budget = Budget(
            min(SCOUTING_SECONDS, stop.seconds_left / 4), abandoned=lambda: not stop.seconds_left
        )
        found = scout.sweep(scout.first_models(budget), scout.root(), budget)
        planner.incumbents[:, :1] = found.incumbents
        if not found.unfinished.number:
            self._least = found.incumbents[0, 0, heaps.SCORE]

    def __call__(self, last: bool = False) -> None:
        scores: Floats = self._planner.incumbents[0, :, heaps.SCORE]
        stretch, shift = self._planner.solver.goal.window
        if np.inf > scores[-1] <= (scores[0] if last else self._least) * stretch + shift:
            raise InputError(
                f"more than {MOST_TOP:,} models, the limit, are within {self._within:g} of the "
                "best; lower within, or use top"
            )
