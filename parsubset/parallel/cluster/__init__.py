"""Starting a Dask cluster, and running tasks on one. Local threads need none of this."""
