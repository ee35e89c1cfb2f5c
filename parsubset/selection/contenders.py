"""The methods that `compare` runs, and the options that it gives each."""

from typing import Any

import numpy as np
import pandas as pd

from parsubset.api import paths, steps, subsets  # noqa: F401  (importing a method registers it)
from parsubset.api.methods import Method
from parsubset.data.terms import MAX_DENSE_COLUMNS
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.options.declare import declared
from parsubset.options.paths import METHODS
from parsubset.options.selection import Compare
from parsubset.options.subsets import ModelOptions
from parsubset.selection import variable_clusters  # noqa: F401

# Methods that are another's with some options set.
PRESETS: dict[str, tuple[str, dict[str, Any]]] = {
    "ridge_subsets": ("best_subsets", {}),
    "elastic_net": ("lasso", {"l1_ratio": 0.5}),
    "sparse_group_lasso": ("group_lasso", {"l1_ratio": 0.95}),
}
# LARS traces the lasso's path again, so it runs only on request.
USUAL = ("stepwise", "lasso", "elastic_net", "adaptive_lasso", "ridge", "pcr", "vp_lasso")
FOR_GROUPS = ("group_lasso", "sparse_group_lasso", "pc_lasso")
QUADRATIC = ("best_subsets", "stepwise", "vp_lasso", "pc_lasso")  # in the number of columns
RIDGE_SHARES = (0.1, 0.3, 1.0)  # of the rows: the penalties that subsets try if none is given
WIDE_SIZE = 10  # the default `max_size` of an exact search among more columns than rows


def contenders(design: Design, options: Compare) -> dict[str, list[Method]]:
    """Each method's variants, of which its tuning chooses one."""
    given = _usual_names(design, options) if options.methods is None else options.methods
    if not pd.api.types.is_list_like(given) or not len(given):
        given = [given]
    names = [getattr(one, "__name__", str(one)) for one in given]
    for name in names:
        if name not in METHODS | PRESETS:
            raise InputError(f"methods must be among {', '.join(METHODS | PRESETS)}, not {name!r}")
        if not _serves(name, design, options):
            raise InputError(f"{name} does not take family={design.family.name!r}")
    return {name: _variants(name, design, options) for name in names}


def _usual_names(design: Design, options: Compare) -> list[str]:
    k = design.encoding.candidates
    names = ["best_subsets"]
    if options.ridge is not None or k > design.n:
        names.append("ridge_subsets")
    names += USUAL
    if design.without_spares().rules.groups:
        names += FOR_GROUPS
    if k > MAX_DENSE_COLUMNS:
        names = [name for name in names if name not in QUADRATIC]
    return [name for name in names if _serves(name, design, options)]


def _variants(name: str, design: Design, options: Compare) -> list[Method]:
    base, preset = _preset(name, options)
    family: str = options.family
    if not issubclass(METHODS[base], ModelOptions):
        family = family.removeprefix("quasi")  # which has the estimates of its plain family
    max_size = options.max_size
    if max_size is None and base == "best_subsets" and design.encoding.candidates > design.n:
        max_size = WIDE_SIZE
    method = Method.of(METHODS[base](None)).changed(
        **preset,
        family=family,
        theta=options.theta,
        power=options.power,
        time_limit=options.time_limit,
        max_size=max_size,
        optimum=False,
        folds=options.inner_folds,
        seed=options.seed,
        groups=() if design.without_spares().rules.groups else None,
    )
    if name != "ridge_subsets":
        return [method]
    usual = np.multiply(RIDGE_SHARES, design.n)
    return method.with_ridges(usual if options.ridge is None else options.ridge)


def _preset(name: str, options: Compare) -> tuple[str, dict[str, Any]]:
    if name == "ridge" and options.family != "gaussian":
        return "lasso", {"l1_ratio": 0.0}
    return PRESETS.get(name, (name, {}))


def _serves(name: str, design: Design, options: Compare) -> bool:
    base, _ = _preset(name, options)
    if design.response.groups:
        return issubclass(METHODS[base], ModelOptions)
    if "family" not in (known := declared(METHODS[base])):
        return options.family == "gaussian"
    choice: Any = known["family"].option
    return options.family.removeprefix("quasi") in choice.names
