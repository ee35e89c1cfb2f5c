"""The planner, checkpoints and clusters: the one place that builds Dask tasks."""
