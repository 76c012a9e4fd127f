"""A distributed OpenCL tuning farm."""
