"""The methods that we compare with."""
