"""Fits by Newton's method on the rows, which the likelihood and wide searches share."""
