"""The two kinds of method, searches and paths, as cross-validation sees them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import parsubset
from parsubset.api.subsets import SearchOptions, best_subsets, search
from parsubset.arrays import Floats, Ints
from parsubset.data.design import Design, prepare
from parsubset.errors import InputError
from parsubset.families import families
from parsubset.results.model import Model
from parsubset.results.path import Path
from parsubset.results.result import Result
from parsubset.selection.folds import path_errors
from parsubset.selection.stepwise import stepwise, walk
from parsubset.solvers.paths import inputs

PATHS = ("lasso", "adaptive_lasso", "lars", "ridge", "pcr", "group_lasso", "pc_lasso", "vp_lasso")
METHODS: dict[str, Callable[..., Any]] = {
    "best_subsets": best_subsets,
    "stepwise": stepwise,
    **{name: getattr(parsubset, name) for name in PATHS},
}
DATA_KEYWORDS = {"data", "exclude", "intercept", "weights"}
RULE_KEYWORDS = {"include", "groups", "exclusive", "hierarchy"}
# The rest of a search's keywords rank models within a size or across them, or serve one long run.
SEARCH_KEYWORDS = {
    "best_subsets": {"min_size", "max_size", "time_limit", "gap", "depth"},
    "stepwise": {"min_size", "max_size", "direction"},
}


@dataclass(frozen=True)
class SearchMethod:
    """`best_subsets` or `stepwise`, whose candidates are sizes."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    shortfall = "stopped at the time limit with sizes unproven"

    def fit(self, design: Design, client: Any = None, n_jobs: int | None = 1) -> Result:
        if self.name == "stepwise":
            return walk(design, **self.options)
        where = {"client": client, "n_jobs": n_jobs, "progress": False if n_jobs == 1 else None}
        return search(design, SearchOptions(**self.options, **where))

    def candidates(self, fit: Any) -> Ints:
        return fit.sizes

    def errors(self, train: Design, test: Design, sizes: Any) -> tuple[Floats, bool]:
        """Each size's loss on the test rows, and whether the fit was finished."""
        fit = self.fit(train)
        losses = {
            size: squared_error(fit.model_at(row), test) for row, size in enumerate(fit.sizes)
        }
        return np.array([losses.get(size, np.nan) for size in sizes]), fit.stats.finished


@dataclass(frozen=True)
class PathMethod:
    """A penalised method, whose candidates are the λ of its fit to all the rows."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    shortfall = "did not converge at every λ"

    def fit(self, design: Design, client: Any = None, n_jobs: int | None = 1) -> Path:
        return METHODS[self.name](design, **self.options)

    def candidates(self, fit: Any) -> tuple[Floats, int]:
        return fit.lambdas, fit.n

    def errors(self, train: Design, test: Design, candidates: Any) -> tuple[Floats, bool]:
        """Each λ's loss on the test rows, and whether every fit converged."""
        lambdas, n = candidates
        if self.name == "pcr":  # its candidates are numbers of components
            found = path_errors(self.fit(train), test)[: len(lambdas)]
            return np.pad(found, (0, len(lambdas) - len(found)), constant_values=np.nan), True
        # These λ weigh against a sum over the rows, so the same shrinkage needs a smaller one.
        powers = {"ridge": 1, "lars": 0.5 if self.options.get("standardize", True) else 1}
        lambdas = lambdas * (len(train.y) / n) ** powers.get(self.name, 0)
        fit = replace(self, options={**self.options, "lambdas": lambdas}).fit(train)
        return path_errors(fit, test), bool(fit.converged.all())


Method = SearchMethod | PathMethod


def method_for(
    method: Any, X: Any, y: Any, seed: int, options: dict[str, Any]
) -> tuple[Design, Method]:
    """Read the data as the method would, and bind the rest of its options."""
    names = [name for name, function in METHODS.items() if method in (name, function)]
    if not names:
        raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    name, own = names[0], dict(options)
    searches = name in SEARCH_KEYWORDS
    for_data = DATA_KEYWORDS | RULE_KEYWORDS if searches else DATA_KEYWORDS
    given = {key: own.pop(key) for key in for_data & options.keys()}
    allowed = SEARCH_KEYWORDS.get(name) or set(inspect.signature(METHODS[name]).parameters)
    if unknown := sorted(own.keys() - allowed):
        takes = ", ".join(sorted((allowed | for_data) - {"X", "y"}))
        raise InputError(f"{unknown[0]} has no use in cross-validating {name}, which takes {takes}")
    if searches:
        return prepare(X, y, **given), SearchMethod(name, own)
    if "seed" in allowed:
        own["seed"] = seed
    if own.get("groups") is not None:
        design, own["groups"] = inputs.read_grouped(X, y, own["groups"], **given)
    else:
        design = inputs.read(X, y, families.named(own.get("family", "gaussian")), **given)
    return design, PathMethod(name, own)


def squared_error(model: Model, test: Design) -> float:
    """A subset's weighted mean squared error on these rows."""
    residuals = test.y - model.predict_encoded(test.x[:, model.columns])
    return float(np.average(residuals**2, weights=test.weights))
