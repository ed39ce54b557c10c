"""From a file to a DataFrame, and back. No statistics."""
