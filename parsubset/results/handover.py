"""A model refitted in statsmodels, which has further robust errors and the diagnostics."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.design.design import Design
from parsubset.errors import InputError

Options = dict[str, Any]


def fit_in_statsmodels(design: Design, columns: Ints, options: Options) -> Any:
    sample = design.require_rows("`to_statsmodels`")
    names = [design.encoding.names[j] for j in columns]
    x = pd.DataFrame(sample.columns(columns), design.labels, names)
    if design.has_intercept:
        x.insert(0, "Intercept", 1.0)
    if not x.shape[1]:
        raise InputError("statsmodels cannot fit a model without coefficients")
    if sample.clusters is not None and not options.keys() & {"groups", "cov_type"}:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": sample.clusters}} | options
        options |= {"use_t": options.get("use_t", True)} if design.family.corrects_clusters else {}
    if "groups" in options:  # which statsmodels reads for a Cox model alone
        options = {"cov_type": "cluster", "cov_kwds": {"groups": options["groups"]}} | options
        del options["groups"]
    options = dict(options)
    if "cov_kwds" in options:
        options["cov_kwds"] = _with_own_groups(design, options["cov_kwds"] or {})
    if design.response.sampling:
        options.setdefault("cov_type", "HC0")
    return design.family.twin(sample, design.response, x, options)


def _with_own_groups(design: Design, options: Options) -> Options:
    """A copy, whose `groups` are codes for the rows that were fitted."""
    if options.get("groups") is None:
        return dict(options)
    return options | {"groups": _codes(design, options["groups"])}


def _codes(design: Design, groups: Any) -> np.ndarray:
    if np.ndim(groups) > 1:
        return np.column_stack([_codes(design, some) for _, some in pd.DataFrame(groups).items()])
    if len(groups) == design.n < design.given:
        return pd.factorize(pd.Series(groups))[0]
    return design.codes_of("groups", groups)
