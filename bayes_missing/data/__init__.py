"""Read, check and standardise a table, and group its rows by pattern."""
