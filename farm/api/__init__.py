"""Wires the parts together, for the commands, the server and Python callers alike."""
