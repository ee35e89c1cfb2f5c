"""Shrinkage methods. Each takes its data as `best_subsets` does, and returns a `Path`."""

from parsubset.penalised.clustering import cluster_variables
from parsubset.penalised.elastic_net import adaptive_lasso, lasso
from parsubset.penalised.grouped import group_lasso, pc_lasso, vp_lasso
from parsubset.penalised.least_angle import lars
from parsubset.penalised.path import Path
from parsubset.penalised.spectral import pcr, ridge

__all__ = [
    "Path",
    "adaptive_lasso",
    "cluster_variables",
    "group_lasso",
    "lars",
    "lasso",
    "pc_lasso",
    "pcr",
    "ridge",
    "vp_lasso",
]
