"""Factor, path and growth models: a structure for the means and covariances."""
