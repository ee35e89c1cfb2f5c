"""How stable a choice of predictors is: repeat the search on resampled rows."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from parsubset.api.reading import read
from parsubset.design.design import Design
from parsubset.errors import Interrupted
from parsubset.options.declare import takes
from parsubset.options.selection import SelectionFrequency
from parsubset.options.subsets import SearchOptions
from parsubset.search.constraints import Constraints
from parsubset.selection.one_model import check_samples, check_whole, search_one, search_options
from parsubset.selection.resampling import over_samples


@takes(SelectionFrequency)
def selection_frequency(options: SelectionFrequency) -> pd.Series:
    """The share of bootstrap samples whose best model holds each column's term.

    Without `size` or `criterion`, the default criterion of `Result.best` chooses.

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
    design = read(options, needs_rows=True).in_whole_groups()
    search = search_options(options, design)
    check_whole(design, search)
    rules = Constraints.of(design.rules, design.encoding.names)
    task = partial(_sample, design, search, options.seed)
    outcomes = over_samples(task, range(options.samples), "samples", options)
    models = list(outcomes.values.values())
    check_samples(outcomes, sum(not proven for _, proven in models), "samples")

    counts = np.zeros(len(rules.widths))
    for terms, _ in models:
        counts[terms] += 1
    index = pd.Index(design.encoding.names, name="predictor")
    frequency = pd.Series(counts[rules.term_of] / len(models), index, name="frequency")
    frequency = frequency.drop(index[design.encoding.spare])
    frequency = frequency.sort_values(ascending=False, kind="stable")
    if outcomes.interrupted:
        raise Interrupted(frequency)
    return frequency


def resampled(design: Design, seed: int, sample: int) -> Design:
    """Rows, or else whole clusters, drawn with replacement."""
    random, clusters = np.random.default_rng([seed, sample]), design.sample.clusters
    if clusters is None:
        return design.take(random.integers(design.n, size=design.n))
    counts = np.unique(clusters, return_counts=True)[1]
    members = np.split(np.argsort(clusters, kind="stable"), counts.cumsum()[:-1])
    drawn = random.integers(len(members), size=len(members))
    part = design.take(np.concatenate([members[j] for j in drawn]))
    # Each copy of a cluster is a cluster of its own, and so are a random intercept's groups in it.
    copies, groups = np.arange(len(drawn)).repeat(counts[drawn]), part.sample.groups
    if groups is not None and design.response.random:
        groups = np.unique(groups * len(drawn) + copies[:, None], return_inverse=True)[1]
    return replace(part, rows=replace(part.sample, clusters=copies, groups=groups))


def _sample(
    design: Design, options: SearchOptions, seed: int, sample: int
) -> tuple[list[int], bool]:
    """The terms of one sample's best model, and whether it is proven."""
    result = search_one(resampled(design, seed, sample), options)
    return result.term_numbers(0), bool(result.found.proven[0])
