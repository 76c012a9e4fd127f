"""Models that pick the faster of two devices for a kernel, from its features."""
