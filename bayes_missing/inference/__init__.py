"""From a fitted model to numbers with their uncertainty."""
