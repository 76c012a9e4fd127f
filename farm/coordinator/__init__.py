"""Plans sweeps, leases their batches to a fleet, and stores what comes back."""
