"""Stepwise selection, and how far it falls short of the best subsets."""

from dataclasses import replace
from functools import partial

import numpy as np

from parsubset.api.methods import method
from parsubset.api.subsets import as_result, problem_for, search, table_of
from parsubset.data.terms import check_dense_limit
from parsubset.design.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.options.subsets import SearchOptions, Stepwise
from parsubset.parallel.stop import Stop
from parsubset.report.rule_words import stated
from parsubset.results.result import Result
from parsubset.results.subset_table import SubsetTable
from parsubset.search.incumbents import as_models
from parsubset.search.ranked import RankedModels, Stats
from parsubset.solvers.problem import Problem
from parsubset.solvers.stepwise import TIE, Visit, visits


@method(Stepwise)
def stepwise(design: Design, options: Stepwise, earlier: Result | None = None) -> Result:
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
    steps = _walk(problem, options)
    if not options.optimum:
        return as_result(steps)
    smallest, largest = steps.sizes[[0, -1]].tolist()
    exact = SearchOptions.among(options, min_size=smallest, max_size=largest)
    try:
        return _against_optimum(steps, search(design, exact, problem))
    except Interrupted as stopped:
        raise Interrupted(_against_optimum(steps, stopped.result._subsets)) from None
    except KeyboardInterrupt:
        raise Interrupted(as_result(steps)) from None


def _walk(problem: Problem, options: Stepwise) -> SubsetTable:
    min_size = options.min_size
    max_size = problem.space.k if options.max_size is None else options.max_size
    reach = None if options.direction == "backward" else max(max_size, problem.criteria.forced)
    exact_fit = problem.criteria.exact_level
    best: dict[int, Visit] = {}  # by size
    stop, steps = Stop(), -1
    with stop.on_signals():
        for visit in visits(partial(problem.walk, reach), options.direction, min_size, max_size):
            steps += 1
            record = best.setdefault(len(visit.columns), visit)
            if max(visit.objective, exact_fit) < max(record.objective, exact_fit) * (1 - TIE):
                best[len(visit.columns)] = visit
            if stop.interrupted:
                break

    kept = [best[size] for size in sorted(best) if min_size <= size <= max_size]
    if not best and not stop.interrupted:
        rules = " and ".join(stated(problem.design, problem.design.rules.on_fit))
        raise InputError(f"no model on the way keeps {rules}; best_subsets tries every one")
    if not kept and not stop.interrupted:
        raise InputError(
            f"stepwise selection reaches no size from {min_size} to {max_size}; its models have "
            f"{min(best)} to {max(best)} predictors"
        )
    found = RankedModels(
        models=as_models([visit.columns for visit in kept]),
        rank=np.ones(len(kept), int),
        objective=np.array([visit.objective for visit in kept]),
        proven=np.zeros(len(kept), bool),
        lower_bound=np.zeros(len(kept)),
    )
    stats = Stats(steps, 0, stop.elapsed, not stop.interrupted)
    table = table_of(problem, options, found, stats)
    if stop.interrupted:
        raise Interrupted(as_result(table))
    return table


def _against_optimum(result: SubsetTable, exact: SubsetTable) -> Result:
    """A stepwise result with the bounds that an exact search of the same design has shown."""
    objective = result.found.objective
    bounds, proven = np.zeros(len(objective)), np.zeros(len(objective), bool)
    _, rows, others = np.intersect1d(result.sizes, exact.sizes, return_indices=True)
    for row, other in zip(rows.tolist(), others.tolist(), strict=True):
        bounds[row], proven[row] = exact.found.lower_bound[other], exact.found.proven[other]
        is_optimum = proven[row] and np.array_equal(result.columns_at(row), exact.columns_at(other))
        if is_optimum or objective[row] <= bounds[row] * (1 + TIE):  # they differ by rounding
            bounds[row] = objective[row]
    found = result.found._replace(lower_bound=bounds)
    return as_result(replace(result, found=found, optimum_proven=proven))
