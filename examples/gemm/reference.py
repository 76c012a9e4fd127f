"""The right answer for gemm.toml."""


def gemm(a, b):
    return {"c": a.astype(float) @ b.astype(float)}
