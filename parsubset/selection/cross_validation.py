"""`cross_validate`, for every method."""

from typing import Any

import numpy as np

from parsubset.api import paths, steps, subsets  # noqa: F401  (importing a method registers it)
from parsubset.api.methods import Method
from parsubset.api.reading import read
from parsubset.errors import InputError
from parsubset.options.declare import declared, takes
from parsubset.options.paths import METHODS
from parsubset.options.selection import CrossValidate, Folding
from parsubset.options.subsets import Rows, Where
from parsubset.results.validation import CrossValidation
from parsubset.selection import variable_clusters  # noqa: F401
from parsubset.selection.folds import (
    Arrangement,
    make_folds,
    reserved_columns,
    with_splitter_groups,
)
from parsubset.selection.held_out import validate

# The options that are not passed on to the method.
OWN = {"method", "X", "y", "folds", *declared(Folding), *declared(Where)}


@takes(CrossValidate)
def cross_validate(options: CrossValidate) -> CrossValidation:
    """Choose a size or a λ by the error on rows that the fit did not see.

    The whole fit is repeated inside each fold. Of the methods' keywords, only those that are given
    are passed on, so each method keeps its own defaults. With a splitter that needs them, `groups`
    may be the rows' groups, as in scikit-learn.

    Returns
    -------
    CrossValidation
        Each model's held-out error, and the fit to all the rows.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 5))
    >>> checked = cross_validate("best_subsets", x[:, :4], x[:, 1] + x[:, 4] / 2, folds=5)
    >>> checked.best("1se").predictors
    ('x1',)
    """
    name = getattr(options.method, "__name__", options.method)
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {options.method!r}")
    given = options.given - OWN
    options = with_splitter_groups(options)
    if options.groups is None:
        given -= {"groups"}
    own = _method_options(name, options, given)
    design = read(own, reserved_columns(options), needs_rows=True, client=options.client)
    folds = make_folds(design, options.folds, Arrangement.of(design, options))
    methods = Method.of(own).changed(optimum=False).with_ridges(options.ridge)
    return validate(name, methods, design, folds, Where.among(options))


def _method_options(name: str, options: CrossValidate, given: frozenset[str]) -> Rows:
    known = (declared(METHODS[name]).keys() & declared(CrossValidate).keys()) - {"optimum"}
    if unknown := sorted(given - known):
        names = ", ".join(sorted(known - OWN))
        raise InputError(f"{unknown[0]} has no use in cross-validating {name}, which takes {names}")
    keywords: dict[str, Any] = {key: getattr(options, key) for key in given | (known & {"seed"})}
    if "ridge" in keywords:
        keywords["ridge"] = float(np.max(options.ridge))
    return METHODS[name](options.X, options.y, **keywords)
