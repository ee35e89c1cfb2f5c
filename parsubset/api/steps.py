"""Stepwise selection, and how far it falls short of the best subsets."""

from dataclasses import replace

import numpy as np

from parsubset.api.methods import method
from parsubset.api.subsets import problem_for, search
from parsubset.data.design import Design
from parsubset.data.terms import check_dense_limit
from parsubset.errors import InputError, Interrupted
from parsubset.options.subsets import SearchOptions, Stepwise
from parsubset.parallel.stop import Stop
from parsubset.results.request import Request
from parsubset.results.result import Result
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Problem
from parsubset.solvers.stepwise import TIE, Visit, visits


@method(Stepwise)
def stepwise(design: Design, options: Stepwise) -> Result:
    """Add or drop one term at a time, and report the model of each size on the way.

    `time_limit`, `client`, `n_jobs` and `progress` are for the exact search that follows. Sizes
    that it leaves unproven are held against its lower bound.

    Returns
    -------
    Result
        `proven` is False in every row. With `optimum`, `lower_bound` is the optimum where
        `optimum_proven` is True, and `above_optimum` is the share by which a row exceeds it.

    Examples
    --------
    >>> x = [[1, 0, 1], [0, 1, 1], [2, 1, 4], [1, 3, 4], [3, 0, 2], [0, 2, 2]]
    >>> table = stepwise(x, [1.0, 1.1, 3.0, 4.0, 2.9, 2.0]).table
    >>> table["predictors"][2], bool(table["above_optimum"][2] > 1)
    (('x0', 'x2'), True)
    """
    check_dense_limit(len(design.encoding.names))
    problem = problem_for(design, replace(options, max_size=None))
    result = _walk(design, problem, options)
    if not options.optimum:
        return result
    exact = SearchOptions.among(
        options, min_size=int(result.sizes[0]), max_size=int(result.sizes[-1])
    )
    try:
        return _against_optimum(result, search(design, exact, problem))
    except Interrupted as stopped:
        raise Interrupted(_against_optimum(result, stopped.result)) from None
    except KeyboardInterrupt:
        raise Interrupted(result) from None


def _walk(design: Design, problem: Problem, options: Stepwise) -> Result:
    stop, best, steps = Stop(), dict[int, Visit](), 0
    max_size = problem.space.k if options.max_size is None else options.max_size
    reach = None if options.direction == "backward" else max(max_size, problem.criteria.forced)
    floor = problem.criteria.exact_level
    with stop.on_signals():
        for visit in visits(
            lambda: problem.walk(reach), options.direction, options.min_size, max_size
        ):
            steps, size = steps + 1, len(visit.columns)
            if size not in best or max(visit.objective, floor) < max(
                best[size].objective, floor
            ) * (1 - TIE):
                best[size] = visit
            if stop.interrupted:
                break
    kept = [best[size] for size in sorted(best) if options.min_size <= size <= max_size]
    if not kept and not stop.interrupted:
        raise InputError(
            f"stepwise selection reaches no size from {options.min_size} to {max_size}; its models "
            f"have {min(best)} to {max(best)} predictors"
        )
    objective, count = np.array([visit.objective for visit in kept]), len(kept)
    found = RankedModels(
        as_models([visit.columns for visit in kept]),
        np.ones(count, int),
        objective,
        np.zeros(count, bool),
        np.zeros(count),
    )
    result = Result.of(
        design,
        problem,
        Request.of(options),
        found,
        Stats(steps - 1, 0, stop.elapsed, not stop.interrupted),
    )
    if stop.interrupted:
        raise Interrupted(result)
    return result


def _against_optimum(result: Result, exact: Result) -> Result:
    """A stepwise result with the bounds that an exact search of the same design has shown."""
    bounds, proven = np.zeros(result.sizes[-1] + 1), np.zeros(result.sizes[-1] + 1, bool)
    bounds[exact.sizes], proven[exact.sizes] = exact.found.lower_bound, exact.found.proven
    bounds, objective = bounds[result.sizes], result.found.objective
    optima = {tuple(exact.columns_at(row)) for row in np.flatnonzero(exact.found.proven)}
    same = np.array([tuple(result.columns_at(row)) in optima for row in range(len(objective))])
    bounds = np.where(same | (objective <= bounds * (1 + TIE)), objective, bounds)
    return replace(
        result, found=result.found._replace(lower_bound=bounds), optimum_proven=proven[result.sizes]
    )
