"""The public functions, each with its result."""
