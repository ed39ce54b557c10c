"""Priors, PyMC models, samplers and their diagnostics."""
