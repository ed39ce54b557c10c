"""Why values are missing."""
