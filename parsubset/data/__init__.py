"""From arrays, frames, formulas and files to one checked design, and then to R."""
