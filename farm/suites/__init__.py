"""Built-in generators of sweeps."""
