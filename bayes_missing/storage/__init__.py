"""Saved fits. ``docs/saved-fits.md`` defines the format, which every later release must open."""
