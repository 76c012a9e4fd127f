"""SPIR-V modules: decoding, statistics and coding tables."""
