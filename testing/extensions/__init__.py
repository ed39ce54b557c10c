"""A prior, a column type, a mechanism and a target, each added from outside the package."""
