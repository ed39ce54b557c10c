"""The compiled sampler of a chain of regressions."""
