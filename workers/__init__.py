"""What runs on a host with devices: discovery, builders, runners and the two ways to feed them."""
