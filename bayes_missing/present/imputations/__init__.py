"""Imputations in print, in a figure, in a methods paragraph and as a paper's first table."""
