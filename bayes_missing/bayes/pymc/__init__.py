"""The model in PyMC, which is its definition, and the general engine."""
