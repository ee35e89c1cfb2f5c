"""The regression tree and its search. Knows neither Dask nor pandas."""
