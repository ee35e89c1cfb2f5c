"""From the arguments of any method to one checked design, with its family."""
