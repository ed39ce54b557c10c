"""What the gaps look like, and what can be wrong with a result."""
