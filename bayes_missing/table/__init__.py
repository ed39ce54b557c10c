"""From a DataFrame to checked numbers."""
