"""Numbers that an operator may set through the environment."""

import math
import os

from farm.model.errors import InputError


def number(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    try:
        value = float(text)
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise InputError(f"{name}={text}: must be a number above 0")
    return value


def lease_seconds() -> float:
    """How long a silent worker or coordinator keeps its work. The other fault timings are shares of it."""
    return number("FARM_LEASE", 10)
