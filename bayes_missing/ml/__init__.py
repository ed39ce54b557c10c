"""Find and verify a maximum of the likelihood."""
