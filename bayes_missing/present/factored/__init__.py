"""A fit with an outcome model or a nominal column: in print, in figures and in the report."""
