"""Short formulas for what a model has learned."""
