"""The tools from which the compiled solvers are built."""
