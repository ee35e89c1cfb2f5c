"""Each loss, once, for searches and paths."""
