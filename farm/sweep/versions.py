"""Names the version of a function that was given in code, from its text and the values that it uses."""

import inspect
import marshal
import sys
from argparse import Namespace
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

from farm.model.values import digest, fingerprint

_PLAIN = (bool, int, float, complex, str, bytes, range, PurePath, np.generic, np.dtype, np.ufunc, type(None))
_DEEPEST = 6


def version_of(function: Callable[..., Any]) -> str:
    return fingerprint(_describe(function, 0))


def _describe(thing: Any, depth: int) -> object:
    if isinstance(thing, _PLAIN):
        return repr(thing)
    if hasattr(type(thing), "__array__"):
        return digest(np.asarray(thing).tobytes())
    if depth > _DEEPEST:
        return None
    deeper = partial(_describe, depth=depth + 1)
    if isinstance(thing, tuple | list):
        return list(map(deeper, thing))
    if isinstance(thing, Mapping):
        return [[deeper(key), deeper(value)] for key, value in thing.items()]
    if isinstance(thing, set | frozenset):
        return sorted(repr(deeper(each)) for each in thing)
    if isinstance(thing, partial):
        return [deeper(thing.func), deeper(thing.args), deeper(thing.keywords)]
    if inspect.ismethod(thing):
        return [deeper(thing.__func__), deeper(thing.__self__)]
    if inspect.isfunction(thing):
        return _describe_function(thing, deeper)
    if isinstance(thing, SimpleNamespace | Namespace):
        return deeper(vars(thing))
    if _is_the_users(kind := thing if isinstance(thing, type) else type(thing)):
        names = (name for name in dir(thing) if name == "__call__" or not name.startswith("__"))
        members = {name: inspect.getattr_static(thing, name, None) for name in names}
        slots = {name: getattr(thing, name, None) for name in getattr(kind, "__slots__", ())}
        return [kind.__name__, deeper(members | slots)]
    return getattr(thing, "__name__", type(thing).__name__)


def _describe_function(function: Any, deeper: Callable[[Any], object]) -> object:
    used = inspect.getclosurevars(function)
    # A library's functions come and go with its releases; only the user's own are followed.
    own = {
        name: value
        for name, value in used.globals.items()
        if not callable(value) or getattr(value, "__module__", None) == function.__module__
    }
    values = {name: deeper(value) for name, value in {**own, **used.nonlocals}.items()}
    try:
        code = inspect.getsource(function)
    except OSError:
        code = digest(marshal.dumps(function.__code__.replace(co_filename="", co_firstlineno=1), 2))
    return [code, values, deeper(function.__defaults__), deeper(function.__kwdefaults__)]


def _is_the_users(kind: type) -> bool:
    """A library's objects hold caches and registries, which differ from run to run."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return kind.__module__.partition(".")[0] not in sys.stdlib_module_names and "-packages/" not in file
