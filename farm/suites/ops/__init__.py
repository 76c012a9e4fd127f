"""The `ops` suite: array operations for each type and memory layout."""

from farm.suites.ops.selection import OWN_VALUES, sweeps

__all__ = ["OWN_VALUES", "sweeps"]
