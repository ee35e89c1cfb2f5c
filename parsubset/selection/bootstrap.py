"""How stable a choice of predictors is: repeat the search on resampled rows."""

from functools import partial

import numpy as np
import pandas as pd

from parsubset.api.methods import read
from parsubset.data.design import Design
from parsubset.errors import Interrupted
from parsubset.options.declare import takes
from parsubset.options.selection import SelectionFrequency
from parsubset.options.subsets import SearchOptions, Where
from parsubset.search.constraints import Constraints
from parsubset.selection.one_model import check_samples, first_row, search_options
from parsubset.selection.resampling import IN_THIS_THREAD, over_samples


@takes(SelectionFrequency)
def selection_frequency(options: SelectionFrequency) -> pd.Series:
    """The share of bootstrap samples whose best model holds each column's term.

    Without `size` or `criterion`, BIC chooses, or EBIC when the candidates outnumber half the rows.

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
    design = read(options).with_rows()
    rules, names = Constraints.of(design.rules, design.encoding.names), design.encoding.names
    task = partial(
        _sample, design, search_options(options, design, **vars(IN_THIS_THREAD)), options.seed
    )
    outcomes = over_samples(task, range(options.samples), "samples", Where.among(options))
    check_samples(outcomes, sum(not proven for _, proven in outcomes.values.values()), "samples")
    held = np.array([term for terms, _ in outcomes.values.values() for term in terms], int)
    shares = np.bincount(held, minlength=len(rules.widths))[rules.term_of] / len(outcomes.values)
    frequency = pd.Series(shares, pd.Index(names, name="predictor"), name="frequency")
    frequency = frequency.drop([names[j] for j in design.encoding.spare]).sort_values(
        ascending=False, kind="stable"
    )
    if outcomes.interrupted:
        raise Interrupted(frequency)
    return frequency


def _sample(
    design: Design, options: SearchOptions, seed: int, sample: int
) -> tuple[list[int], bool]:
    rows = np.random.default_rng([seed, sample]).integers(design.n, size=design.n)
    result = first_row(design.take(rows), options)
    return result.term_numbers(0), bool(result.found.proven[0])
