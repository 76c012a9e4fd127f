"""The best-parameter database and its lookup. It needs only the standard library."""
