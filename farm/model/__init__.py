"""Frozen values that every part shares. They are also the wire format."""
