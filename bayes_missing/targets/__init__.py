"""The quantities that a user asks about, one to a file."""
