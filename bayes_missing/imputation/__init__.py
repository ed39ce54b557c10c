"""The one imputer: from any model's completions to the tables that a user gets."""
