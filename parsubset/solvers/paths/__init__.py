"""The numerical solvers of the penalised paths."""
