"""The right answer for stencil.toml."""


def stencil(before):
    after = before.copy()
    around = before[1:-1, :-2] + before[1:-1, 2:] + before[:-2, 1:-1] + before[2:, 1:-1]
    after[1:-1, 1:-1] = 0.2 * (before[1:-1, 1:-1] + around)
    return {"after": after}
