"""Branch and bound for least squares, on the triangle R."""
