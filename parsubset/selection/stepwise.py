"""Stepwise selection, and how far it falls short of the best subsets."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from parsubset.api.subsets import search
from parsubset.arrays import Bools
from parsubset.data.design import Design, prepare
from parsubset.data.terms import check_search_limit
from parsubset.errors import InputError
from parsubset.options import SearchOptions
from parsubset.results.result import DIRECTIONS, Result
from parsubset.search.standings import Standings, Stats
from parsubset.solvers.stepwise.steps import TIE, Walker

Found = dict[int, tuple[float, Bools]]  # each size's RSS and members


def stepwise(
    X: Any,
    y: Any = None,
    *,
    direction: str = "forward",
    min_size: int = 0,
    max_size: int | None = None,
    optimum: bool = True,
    time_limit: float | None = 10.0,
    client: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **model: Any,
) -> Result:
    """Add or drop one term at a time, and report the model of each size on the way.

    Parameters
    ----------
    X, y
        The data or a formula, as for `best_subsets`.
    direction : {"forward", "backward", "both"}
        "both" goes forward, and steps back whenever that gives a better smaller model.
    min_size, max_size : int
        The sizes to report.
    optimum : bool
        Run the exact search too, to give each size's RSS above the best possible.
    time_limit, client, n_jobs, progress
        For that search. Sizes that it leaves unproven are held against its lower bound.
    **model
        `data`, `include`, `exclude`, `intercept`, `weights`, `groups`, `exclusive` and
        `hierarchy`, as for `best_subsets`.

    Returns
    -------
    Result
        `proven` is False in every row. With `optimum`, `lower_bound` is the optimum's RSS where
        `optimum_proven` is True, and `above_optimum` is rss / lower_bound − 1.

    Examples
    --------
    >>> x = [[1, 0, 1], [0, 1, 1], [2, 1, 4], [1, 3, 4], [3, 0, 2], [0, 2, 2]]
    >>> table = stepwise(x, [1.0, 1.1, 3.0, 4.0, 2.9, 2.0]).table
    >>> table["predictors"][2], bool(table["above_optimum"][2] > 1)
    (('x0', 'x2'), True)
    """
    options = SearchOptions(
        min_size=min_size,
        max_size=max_size,
        time_limit=time_limit,
        client=client,
        n_jobs=n_jobs,
        progress=progress,
    )
    design = prepare(X, y, **model)
    result = walk(design, direction, min_size, max_size)
    if not optimum:
        return result
    options = replace(options, min_size=int(result.sizes[0]), max_size=int(result.sizes[-1]))
    return against_optimum(result, search(design, options))


def walk(
    design: Design, direction: str = "forward", min_size: int = 0, max_size: int | None = None
) -> Result:
    """Stepwise selection on a prepared design, without the exact search."""
    if direction not in DIRECTIONS:
        raise InputError(f"unknown direction {direction!r}; choose from {', '.join(DIRECTIONS)}")
    start, k = time.perf_counter(), len(design.encoding.names)
    check_search_limit(k)
    max_size = k if max_size is None else max_size
    found: Found = {}
    walker = Walker(design.reduction, design.constraints)
    if direction == "backward":
        steps = _backward(walker, found, min_size, bool(design.constraints.conflicts.any()))
    else:
        steps = _forward(walker, found, max_size)
    if direction == "both":
        floated: Found = {}
        steps += _forward(Walker(design.reduction, design.constraints), floated, max_size, True)
        found |= {size: entry for size, entry in floated.items() if _beats(found, size, entry[0])}
    sizes = [size for size in sorted(found) if min_size <= size <= max_size]
    if not sizes:
        raise InputError(
            f"stepwise selection reaches no size from {min_size} to {max_size}; its models have "
            f"{min(found)} to {max(found)} predictors"
        )
    rss, members = map(np.array, zip(*(found[size] for size in sizes), strict=True))
    count = len(sizes)
    standings = Standings(members, np.ones(count, int), rss, np.zeros(count, bool), np.zeros(count))
    stats = Stats(nodes=steps, tasks=0, seconds=time.perf_counter() - start)
    return replace(Result.of(design, standings, stats), direction=direction)


def against_optimum(result: Result, exact: Result) -> Result:
    """A stepwise result with the bounds that an exact search of the same design has shown."""
    bounds, proven = np.zeros(len(result.names) + 1), np.zeros(len(result.names) + 1, bool)
    bounds[exact.sizes], proven[exact.sizes] = exact.standings.lower_bound, exact.standings.proven
    bounds, rss = bounds[result.sizes], result.standings.rss
    optimal = rss <= bounds * (1 + TIE)
    for size, members in zip(exact.sizes, exact.standings.members, strict=True):
        optimal |= proven[size] & (result.standings.members == members).all(axis=1)
    return replace(
        result,
        standings=result.standings._replace(lower_bound=np.where(optimal, rss, bounds)),
        optimum_proven=proven[result.sizes],
    )


def _forward(walker: Walker, found: Found, max_size: int, floating: bool = False) -> int:
    """Add terms while any may enter. Returns the number of steps."""
    steps = 0
    _record(walker, found)
    while (term := walker.best_addition(max_size)) is not None:
        walker.add(term)
        _record(walker, found)
        steps += 1
        # Each step back improves the record of some size, so the walk cannot cycle.
        while floating and (removal := walker.best_removal(0)):
            term, rss = removal
            if not _beats(found, walker.size - len(term), rss):
                break
            walker.drop(term)
            found[walker.size] = min(rss, walker.rss), walker.members.copy()
            steps += 1
    return steps


def _backward(walker: Walker, found: Found, min_size: int, has_conflicts: bool) -> int:
    """Drop terms from the full model, or if that is no model, from where forward steps end."""
    steps = 0
    if walker.regular and not has_conflicts:
        walker.add(np.flatnonzero(~walker.members))
    else:
        steps = _forward(walker, {}, len(walker.members))
    _record(walker, found)
    while removal := walker.best_removal(min_size):
        walker.drop(removal[0])
        _record(walker, found)
        steps += 1
    return steps


def _beats(found: Found, size: int, rss: float) -> bool:
    return size not in found or rss < found[size][0] * (1 - TIE)


def _record(walker: Walker, found: Found) -> None:
    if _beats(found, walker.size, walker.rss):
        found[walker.size] = walker.rss, walker.members.copy()
