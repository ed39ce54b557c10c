"""A trial in print, in figures and in a report."""
