"""What every exact search shares: the solver contract, subtrees, incumbents and constraints."""
