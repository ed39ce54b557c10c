"""Structural models in print, in a report and as a diagram."""
