"""The SQL store, which is the only truth: its tables, their migrations and every query."""
