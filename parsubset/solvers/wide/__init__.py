"""Branch and bound among thousands of columns, in which nothing is quadratic in their number."""
