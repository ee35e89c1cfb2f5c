"""How stable a choice of predictors is: repeat the search on resampled rows."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parsubset.api.subsets import search
from parsubset.arrays import Ints
from parsubset.data.design import Design, prepare
from parsubset.errors import InputError
from parsubset.options import SearchOptions
from parsubset.parallel.workers import map_tasks
from parsubset.results.model import Model

MOST_SAMPLES = 1_000_000
MOST_TASKS = 256  # a small search costs less than its task, so further samples share tasks


def selection_frequency(
    X: Any,
    y: Any = None,
    *,
    samples: int = 200,
    criterion: str | None = None,
    size: int | None = None,
    min_size: int = 0,
    max_size: int | None = None,
    seed: int = 0,
    client: Any = None,
    n_jobs: int | None = None,
    **model: Any,
) -> pd.Series:
    """The share of bootstrap samples whose best model holds each column.

    Parameters
    ----------
    X, y
        The data or a formula, as for `best_subsets`.
    samples : int
        How often to draw n rows with replacement, and search them exactly.
    criterion : str, optional
        What chooses each sample's model: BIC, unless `size` is given.
    size : int, optional
        Choose the best model of this size instead.
    min_size, max_size : int
        The sizes among which the criterion chooses.
    seed : int
        The same seed gives the same answer, on any number of workers.
    client, n_jobs
        Where the samples run, as for `best_subsets`.
    **model
        `data`, `include`, `exclude`, `intercept`, `weights`, `groups`, `exclusive` and
        `hierarchy`, as for `best_subsets`.

    Returns
    -------
    Series
        Indexed by column, the most frequent first. Samples that admit no model, such as those
        with a constant response, are left out with a warning.

    Examples
    --------
    >>> x, noise = np.split(np.random.default_rng(0).normal(size=(60, 4)), [3], axis=1)
    >>> selection_frequency(x, 3 * x[:, 1] + noise[:, 0], samples=20).head(1).to_dict()
    {'x1': 1.0}
    """
    if not isinstance(samples, int | np.integer) or not 1 <= samples <= MOST_SAMPLES:
        raise InputError(f"samples must be a whole number from 1 to {MOST_SAMPLES:,}: {samples!r}")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}")
    if size is not None and (criterion, min_size, max_size) != (None, 0, None):
        raise InputError("size fixes the model's size, so give no criterion, min_size or max_size")
    options = choice(criterion or "bic", size, min_size, max_size, n_jobs=1)
    design = prepare(X, y, **model)
    batches = np.array_split(np.arange(samples), min(samples, MOST_TASKS))
    task = partial(_tally, design, options, seed)
    tallies = map_tasks(task, batches, name="bootstrap", client=client, n_jobs=n_jobs)
    faults = [fault for _, batch in tallies for fault in batch]
    if len(faults) == samples:
        raise InputError(f"no bootstrap sample gives a model: {faults[0]}")
    if faults:
        message = f"{len(faults)} of {samples} samples are left out; in the first, {faults[0]}"
        warnings.warn(message, stacklevel=2)
    shares = sum(counts for counts, _ in tallies) / (samples - len(faults))
    index = pd.Index(design.encoding.names, name="predictor")
    return pd.Series(shares, index, name="frequency").sort_values(ascending=False, kind="stable")


def choice(
    criterion: str, size: int | None, min_size: int, max_size: int | None, **running: Any
) -> SearchOptions:
    """A quiet search for one model: the best of this size, or without one, by the criterion."""
    if size is not None:
        if not isinstance(size, int | np.integer) or size < 0:
            raise InputError(f"size must be a whole number of at least 0, not {size!r}")
        return SearchOptions(min_size=size, max_size=size, progress=False, **running)
    return SearchOptions(
        criterion=criterion, min_size=min_size, max_size=max_size, progress=False, **running
    )


def chosen(design: Design, options: SearchOptions) -> Model:
    """The one model that these options search for."""
    result = search(design, options)
    return result.best() if options.criterion else result.model(options.min_size)


def _tally(
    design: Design, options: SearchOptions, seed: int, batch: Ints
) -> tuple[Ints, list[str]]:
    counts, faults, n = np.zeros(len(design.encoding.names), int), [], len(design.y)
    for sample in batch:
        rows = np.random.default_rng([seed, sample]).integers(n, size=n)
        try:
            counts[chosen(design.take(rows), options).columns] += 1
        except InputError as error:
            faults.append(str(error))
    return counts, faults
