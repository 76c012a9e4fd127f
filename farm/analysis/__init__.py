"""Source features, SPIR-V statistics and device mapping."""
