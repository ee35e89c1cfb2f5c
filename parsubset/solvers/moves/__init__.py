"""Stepwise selection for a likelihood, which fits only the moves that could win."""
