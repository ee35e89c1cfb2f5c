"""Each term's share of the weight of the models."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import softmax

from parsubset.options.shown import Per
from parsubset.results.all_models import AllModels
from parsubset.results.averaging import log_weights, weighing_criterion
from parsubset.results.chains import Shares, totals
from parsubset.results.subset_table import SubsetTable
from parsubset.search.criteria import Criterion
from parsubset.search.incumbents import as_models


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
        shares = AllModels(result.source.problem, result.request, criterion).shares(listed)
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
