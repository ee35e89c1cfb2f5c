"""`best_subsets`: the stages of the search, in order."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from parsubset.api.identity import SearchIdentity
from parsubset.api.methods import method
from parsubset.api.reading import family_of
from parsubset.arrays import Floats
from parsubset.data.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.options.subsets import MOST_TOP, BestSubsets, ModelOptions, SearchOptions
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.planner import Planner
from parsubset.parallel.run import run_search
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers
from parsubset.results.request import Request
from parsubset.results.result import Result
from parsubset.search import incumbents as heaps
from parsubset.search.criteria import label_of
from parsubset.search.goal import Goal
from parsubset.search.ranked import ranks_within
from parsubset.search.solver import Budget
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.problem import Problem

# Rows of the table times their greatest size.
MOST_CELLS = 200_000_000
# With `within`, the best model alone is first sought for so long, which lets a refusal come early.
SCOUTING_SECONDS = 2.0
# Poisson data is clearly overdispersed at this dispersion, if chance is so many errors short of it.
OVERDISPERSED, STANDARD_ERRORS = 1.5, 4


@method(BestSubsets)
def best_subsets(design: Design, options: BestSubsets) -> Result:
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
    return search(design, options)


def search(design: Design, options: SearchOptions, problem: Problem | None = None) -> Result:
    """Reduce; then seed and split; then sweep and merge on the workers."""
    workers = choose_workers(options.client, options.n_jobs)
    stop = Stop(options.time_limit)
    problem = problem or problem_for(design, options)
    planner = Planner(problem.solver(goal_for(problem, options)), options.depth)
    if options.ridge and "models" in design.cache:  # the best under another penalty
        planner.incumbents = planner.solver.incumbents_of(design.cache["models"])
    checkpoint, watchers = None, []
    if options.checkpoint is not None:
        checkpoint = Checkpoint(
            options.checkpoint, planner, SearchIdentity(design, options, planner.solver.goal)
        )
    if options.within is not None:
        watchers.append(_Overflow(problem, planner, options, stop))
    stats = run_search(planner, workers, stop, options.progress, checkpoint, watchers)
    for watcher in watchers:
        watcher(last=True)
    found = planner.ranked()
    if planner.finished and not len(found.rank):
        raise InputError(
            "no set of terms has one of the sizes asked for and meets the constraints; "
            "check include, groups, exclusive, min_size and max_size"
        )
    if options.ridge:
        design.cache["models"] = found.models
    result = Result.of(design, problem, Request.of(options), found, stats)
    if options.ridge and options.criterion is not None and len(found.rank):
        result = _best_of_each_size_by_criterion(result, options)
    if stop.interrupted:
        raise Interrupted(result)
    return result


def problem_for(design: Design, options: ModelOptions) -> Problem:
    """The problem, after refusing sizes that it cannot have."""
    family = family_of(options)
    problem = choose_problem(design, family, options.ridge, options.max_size)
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
    room = design.n - rank - 1
    by_chance = 1 + STANDARD_ERRORS * (2 / max(room, 1)) ** 0.5
    if (
        family.name == "poisson"
        and criteria.dispersion > max(OVERDISPERSED, by_chance)
        and design.is_whole
    ):
        warnings.warn(
            f"the counts vary {criteria.dispersion:.3g} times as much as Poisson counts would, "
            "so the criteria will choose too many predictors; use family='quasipoisson'",
            stacklevel=6,
        )
    return problem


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


def _best_of_each_size_by_criterion(result: Result, options: Any) -> Result:
    """Under a ridge penalty the objective finds each size's models. The criterion orders them."""
    rows = replace(
        result, source=replace(result.source, request=result.request._replace(criterion=None))
    ).leaders(options.criterion)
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
        scout = problem.solver(replace(goal, top=1, gap=0.0, window=type(goal.window)()))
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
