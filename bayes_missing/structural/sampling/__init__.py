"""The compiled sampler of a structural model, which is tested against `declare`."""
