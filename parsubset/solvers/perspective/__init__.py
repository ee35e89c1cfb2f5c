"""The perspective bound, which the least-squares and likelihood searches share."""
