"""Strategies by name."""

import pkgutil

from farm.model.errors import InputError
from farm.model.values import suggest
from farm.search.strategy import Strategy

_BUILT_IN = {
    "exhaustive": "farm.search.exhaustive:Exhaustive",
    "random": "farm.search.random:Random",
}


def default_strategy(*, limited: bool) -> str:
    """The strategy for a sweep that names none. `limited`: it has a budget, a time or a patience."""
    return "random" if limited else "exhaustive"


def find_strategy(name: str) -> type[Strategy]:
    if name not in _BUILT_IN:
        raise InputError(f"--strategy {name}: no such strategy; {suggest(name, _BUILT_IN)}")
    strategy: type[Strategy] = pkgutil.resolve_name(_BUILT_IN[name])
    return strategy
