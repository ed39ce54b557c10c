"""What follows from a fit: targets, comparison, sensitivity, imputation, simulation."""
