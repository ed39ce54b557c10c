"""Maximum likelihood, its standard errors, and the classical estimators."""
