"""Branch and bound for logistic, Poisson and Cox models."""
