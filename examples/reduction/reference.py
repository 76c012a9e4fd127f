"""The right answer for reduction.toml."""


def total(values):
    return {"total": values.sum(dtype=float)}
