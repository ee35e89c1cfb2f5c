"""Ways to choose among models, and to judge the choice."""
