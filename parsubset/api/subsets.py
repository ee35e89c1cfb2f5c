"""`best_subsets`: the stages of the search, in order."""

import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from parsubset.data.design import Design, prepare
from parsubset.data.rank import basis, largest_size
from parsubset.data.terms import check_search_limit
from parsubset.errors import InputError, Interrupted
from parsubset.options import SearchOptions
from parsubset.parallel.checkpoint import Checkpoint
from parsubset.parallel.planner import Planner
from parsubset.parallel.progress import Progress
from parsubset.parallel.run import await_kernel, begin, drive
from parsubset.parallel.stop import Stop
from parsubset.parallel.workers import choose_workers
from parsubset.results import criteria
from parsubset.results.result import Result
from parsubset.search.standings import Stats
from parsubset.solvers.least_squares.problem import Problem

if TYPE_CHECKING:
    from distributed import Client

# Rows of the table times predictors: the cells of one array of members.
MOST_CELLS = 200_000_000


def best_subsets(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    top: int = 1,
    min_size: int = 0,
    max_size: int | None = None,
    include: Sequence[str | int] | None = None,
    exclude: Sequence[str | int] | None = None,
    intercept: bool = True,
    weights: Any = None,
    groups: Sequence[Sequence[str | int]] | None = None,
    exclusive: Sequence[Sequence[str | int]] | None = None,
    hierarchy: bool = True,
    criterion: str | None = None,
    time_limit: float | None = None,
    gap: float = 0.0,
    client: "Client | None" = None,
    n_jobs: int | None = None,
    depth: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Find the subsets of predictors with the least residual sum of squares (RSS), with proof.

    Parameters
    ----------
    X, y
        Predictors and response, in NumPy, pandas or Dask. Or X is a formula on `data`.
        Rows with a missing value are dropped, and counted in the result.
    top
        How many subsets to keep of each size.
    min_size, max_size
        A size counts predictor columns, forced ones too, but not the intercept. By default sizes
        run up to the largest that has a subset of full rank.
    include, exclude
        Names or positions of predictors that are in every model, or in none.
    intercept
        Whether every model has an intercept.
    weights
        Non-negative weights of the rows, or the name of their column.
    groups
        Lists of columns that enter and leave together. A factor is a group already.
    exclusive
        Lists of terms of which at most one may enter.
    hierarchy
        Whether an interaction in a formula enters only with the terms that it contains.
    criterion
        "aic", "aicc", "bic", "cp" or "adj_r2": find the `top` best models of whatever size.
    time_limit
        Seconds after which to return the best models found, each with a lower bound.
    gap
        Accept models whose RSS is within this share of the optimum, as 0.01 for 1%.
    client
        A `distributed.Client`. By default the active one, unless `n_jobs` is given.
    n_jobs
        Local threads. By default, every core that the process may use.
    depth
        How many branchings down the tree is cut into subtrees. It never changes the table.
    checkpoint
        A file that is kept up to date, and resumed from if it exists.
    progress
        Whether to show a bar. By default, on a terminal or in a notebook after two seconds.

    Raises
    ------
    ValueError
        If the data or the options are bad. The message names the cause.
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
    options = SearchOptions(
        top=top,
        min_size=min_size,
        max_size=max_size,
        criterion=criterion,
        time_limit=time_limit,
        gap=gap,
        client=client,
        n_jobs=n_jobs,
        depth=depth,
        checkpoint=checkpoint,
        progress=progress,
    )
    design = prepare(
        X,
        y,
        data=data,
        include=include,
        exclude=exclude,
        intercept=intercept,
        weights=weights,
        groups=groups,
        exclusive=exclusive,
        hierarchy=hierarchy,
    )
    return search(design, options)


def search(design: Design, options: SearchOptions) -> Result:
    """Reduce; then seed and split; then sweep and merge on the workers."""
    workers = choose_workers(options.client, options.n_jobs)
    stop = Stop(options.time_limit)
    planner = Planner(pose(design, options), options.depth)
    checkpoint = None if options.checkpoint is None else Checkpoint(design, options, planner)
    await_kernel()
    if checkpoint:
        checkpoint.open()
    progress = Progress(planner, options.progress)
    with stop.on_signals():
        try:
            begin(planner, workers.head_start if options.depth is None else 0, stop)
            drive(planner, workers, stop, [progress, checkpoint] if checkpoint else [progress])
        finally:
            if checkpoint:
                checkpoint.save()
            progress.close()
    standings = planner.standings()
    if planner.finished and not len(standings.rss):
        raise InputError(
            "no subset of the sizes asked for has full rank and meets the constraints; "
            "check include, groups, exclusive, min_size and max_size"
        )
    seconds = stop.elapsed + (checkpoint.earlier_seconds if checkpoint else 0.0)
    stats = Stats(planner.nodes, planner.tasks, seconds, planner.finished)
    result = Result.of(design, standings, stats, options.criterion)
    if stop.interrupted:
        raise Interrupted(result)
    return result


def pose(design: Design, options: SearchOptions) -> Problem:
    """Reduce the design, and refuse sizes that it cannot have."""
    names = design.encoding.names
    k = len(names)
    check_search_limit(k)
    reduction, constraints = design.reduction, design.constraints
    r, tolerance = reduction.r, reduction.tolerance
    rank, forced = largest_size(r, tolerance), np.flatnonzero(constraints.forced)
    independent = forced[basis(r[:, [*forced, k]], tolerance[forced])] if len(forced) else forced
    if len(independent) < len(forced):
        name = names[np.setdiff1d(forced, independent)[0]]
        raise InputError(
            f"the included column {name!r} is constant, or depends on other included columns; "
            "leave it out of include"
        )
    if options.min_size > rank:
        raise InputError(
            f"min_size is {options.min_size}, but the largest subset of full rank has {rank} "
            f"of the {k} predictors"
        )
    largest = rank if options.max_size is None else min(rank, options.max_size)
    if largest < len(forced):
        raise InputError(f"max_size is {largest}, but {len(forced)} columns must be included")
    sizes = constraints.possible_sizes()
    sizes[: options.min_size] = sizes[largest + 1 :] = False
    ranking = None
    if options.criterion:
        ranking = criteria.ranking(options.criterion, reduction)
        if sizes.any() and not (sizes := sizes & (ranking.offset < math.inf)).any():
            raise InputError(f"there are too few rows for {options.criterion} at these sizes")
    elif options.top * (largest + 1) * k > MOST_CELLS:
        raise InputError(
            f"top={options.top} for {largest} sizes of {k} predictors is too large a table; "
            "lower top or max_size"
        )
    return Problem(r, tolerance, rank, constraints, sizes, int(options.top), ranking, options.gap)
