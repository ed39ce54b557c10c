"""Longitudinal trials: from the long table to treatment effects under each assumption."""
