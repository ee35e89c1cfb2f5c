"""Each term's share of the weight of all allowed models: counted, or else sampled."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import softmax

from parsubset.arrays import Floats, Ints
from parsubset.options.shown import Per
from parsubset.results.averaging import log_weights, weighing_criterion
from parsubset.results.chains import Chains, Shares, totals
from parsubset.results.subset_table import SubsetTable, df_and_loss_of
from parsubset.search.criteria import Criterion
from parsubset.search.enumeration import term_sets
from parsubset.search.incumbents import as_models, sizes_of

# The arithmetic to spend, which takes a few seconds. It is not timed, so that answers repeat.
WORK = 2e10
LEAST_FITS = 5_000
MOST_FITS = 600_000
FITS_AT_ONCE = 50_000
ESTIMATE_COST = 1e6  # under a ridge penalty, each model's degrees of freedom take a call in Python


def importance(
    result: SubsetTable, criterion: Criterion | None, top: int | None, by: Per
) -> pd.DataFrame:
    criterion = weighing_criterion(result, criterion)
    names = result.source.term_names
    rows, logs = log_weights(result, criterion, top)
    listed = as_models([result.term_numbers(row) for row in rows])
    if top is not None:
        shares = Shares(totals(listed, softmax(logs), len(names)), 0.0)
    elif result.source.rules is None:
        warnings.warn(
            "a file of parsubset 0.1 lacks its constraints, so only the table's models are "
            "weighed; search again to weigh all",
            stacklevel=3,
        )
        shares = Shares(totals(listed, softmax(logs), len(names)), np.nan)
    else:
        shares = _AllModels(result, criterion).shares(listed, logs)
    columns = {
        "frequency": totals(listed, np.ones(len(rows)), len(names)) / len(rows),
        "weight": shares.weight.clip(0, 1),
        "error": shares.error,
    }
    table = pd.DataFrame(columns, pd.Index(names, name="term"))
    if by == "column":
        usual = np.delete(np.arange(len(result.names)), result.training.encoding.spare)
        table = table.iloc[result.source.constraints.term_of[usual]]
        table.index = pd.Index(result.names, name="predictor")[usual]
    return table.sort_values(["weight", "frequency"], ascending=False, kind="stable")


class _AllModels:
    """Weighs sets of terms, which are rows of their numbers, like models."""

    def __init__(self, result: SubsetTable, criterion: Criterion) -> None:
        self._problem = result.source.problem
        self._request = result.request
        self._criterion = criterion
        self._solver = self._problem.evaluator(result.request.max_size)

    def shares(self, listed: Ints, logs: Floats) -> Shares:
        """If there are too many to fit, chains start from the listed sets, by their log weights."""
        space = self._problem.space
        largest = self._solver.goal.largest
        sets = term_sets(space, largest, self._affordable(largest // 2 + 1))
        if sets is None:
            typical_size = int(softmax(logs) @ sizes_of(listed)) + 2
            chains = Chains(self._log_weights, space.constraints, listed, logs)
            return chains.shares(self._affordable(typical_size))
        parts = np.array_split(sets, len(sets) // FITS_AT_ONCE + 1)
        weights = softmax(np.concatenate([self._log_weights(part) for part in parts]))
        return Shares(totals(sets, weights, len(space.widths)), 0.0)

    def _affordable(self, size: int) -> int:
        """How many models of this size may be fitted."""
        cost = self._problem.fit_cost(size) + (ESTIMATE_COST if self._request.ridge else 0)
        return int(np.clip(WORK / cost, LEAST_FITS, MOST_FITS))

    def _log_weights(self, sets: Ints) -> Floats:
        """The sets must hold all that their terms need."""
        found = self._solver.evaluate(self._problem.space.constraints.heads[sets])
        sizes = sizes_of(found.models)
        allowed = found.listed & (sizes >= self._request.min_size)
        sizes = sizes[allowed]
        df, loss = sizes.astype(float), found.objective[allowed]
        if self._request.ridge and allowed.any():
            models = [row[:size] for row, size in zip(found.models[allowed], sizes, strict=True)]
            df, loss = df_and_loss_of(self._problem.estimates(models))
        logs = np.full(len(sets), -np.inf)
        logs[allowed] = -0.5 * self._problem.criteria.scores(self._criterion, sizes, df, loss)
        return logs
