"""How a column is observed."""
