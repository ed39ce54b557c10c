"""Observed-data likelihoods and conditional draws, on plain arrays."""
