"""The best subsets of predictors for a linear model, with proof."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `parsubset --help` needs no numerical library.
_HOMES = {
    "ClusterError": "errors",
    "InputError": "errors",
    "Interrupted": "errors",
    "best_subsets": "api.subsets",
    "cluster": "parallel.clusters",
    "read_table": "io.files",
    "Result": "results.result",
    "load": "results.storage",
    "BestSubsetRegressor": "selection.estimator",
    "all_subsets": "selection.all_subsets",
    "compare": "selection.compare",
    "cross_validate": "selection.cross_validation",
    "selection_frequency": "selection.bootstrap",
    "stepwise": "selection.stepwise",
    "adaptive_lasso": "solvers.paths.elastic_net",
    "cluster_variables": "solvers.paths.clustering",
    "group_lasso": "solvers.paths.grouped",
    "lars": "solvers.paths.least_angle",
    "lasso": "solvers.paths.elastic_net",
    "pc_lasso": "solvers.paths.grouped",
    "pcr": "solvers.paths.spectral",
    "ridge": "solvers.paths.spectral",
    "vp_lasso": "solvers.paths.grouped",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'parsubset' has no attribute {name!r}")
    return getattr(import_module(f"parsubset.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
