"""Data augmentation: the fast sampler, and its steps."""
