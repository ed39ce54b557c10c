"""The compiled sampler of the two-level model."""
