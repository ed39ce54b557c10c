"""A target along a grid of assumptions, and its tipping points."""
