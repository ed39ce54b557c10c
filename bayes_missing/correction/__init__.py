"""A doubly robust correction: fit each regression where its gaps are, not only its values."""
