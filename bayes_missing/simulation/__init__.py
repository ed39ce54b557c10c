"""Tables with a known truth, and repeats of a design."""
