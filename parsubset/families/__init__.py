"""A file for each family, with all that is particular to it."""
