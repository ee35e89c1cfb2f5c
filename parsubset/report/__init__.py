"""Text, HTML and plots, for every kind of result."""
