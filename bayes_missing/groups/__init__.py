"""Fits with `group=`: a fit for each group, and their mixture for everyone."""
