"""Strategies that choose which configurations to measure. They do no I/O."""
