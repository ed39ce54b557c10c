"""Models that are a chain of regressions: those with an `Outcome` or a `Nominal` column."""
