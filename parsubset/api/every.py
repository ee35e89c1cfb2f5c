"""Every regression, one at a time."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from parsubset.api.reading import read
from parsubset.api.subsets import problem_for
from parsubset.data.encoding import Encoding
from parsubset.options.declare import takes
from parsubset.options.subsets import AllSubsets
from parsubset.search.enumeration import stream
from parsubset.search.incumbents import as_models, sizes_of
from parsubset.search.solver import Solver
from parsubset.solvers.problem import Problem

FITS_AT_ONCE = 128


class Subset(NamedTuple):
    """One regression. For another family than least squares, `rss` is the deviance."""

    predictors: tuple[str, ...]
    rss: float


@takes(AllSubsets)
def all_subsets(options: AllSubsets) -> Iterator[Subset]:
    """Stream the fit of every non-empty model, in constant memory.

    Lexicographic order is 1, 12, 123, 13, 2, 23, 3, and natural order 1, 2, 3, 12, 13, 23, 123.

    Returns
    -------
    iterator of Subset
        Named pairs of `predictors` and `rss`. With `ridge`, that includes the penalty.

    Examples
    --------
    >>> for subset in all_subsets([[1, 5], [2, 3], [3, 8], [4, 1]], [3, 5, 7, 10]):
    ...     print(subset.predictors, round(subset.rss, 2))
    ('x0',) 0.3
    ('x0', 'x1') 0.1
    ('x1',) 22.82
    """
    design = read(options)
    problem = problem_for(design, options)
    solver = problem.solver(problem.every_size(options.max_size))
    smallest, largest = max(options.min_size, 1), solver.goal.largest
    ranges = [(smallest, largest)]
    if options.order == "natural":
        ranges = [(size, size) for size in range(smallest, largest + 1)]
    return chain.from_iterable(
        _subsets(problem, solver, design.encoding, *sizes) for sizes in ranges
    )


def _subsets(
    problem: Problem, solver: Solver, encoding: Encoding, smallest: int, largest: int
) -> Iterator[Subset]:
    heads = problem.space.constraints.heads
    sets = stream(problem.space, smallest, largest)
    while batch := list(islice(sets, FITS_AT_ONCE)):
        found = solver.evaluate(heads[as_models(batch)])
        sizes = sizes_of(found.models)
        losses = problem.criteria.reported(found.objective)
        models = encoding.recoded(found.models)
        for row in np.flatnonzero(
            found.allowed & (sizes >= smallest) & (sizes <= largest)
        ).tolist():
            columns = models[row, : sizes[row]].tolist()
            yield Subset(tuple(encoding.names[j] for j in columns), float(losses[row]))
