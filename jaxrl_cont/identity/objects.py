"""Digests of Python objects that are no plain data: functions, classes, gymnax tasks and the like."""

import dataclasses
import enum
import functools
import hashlib
import inspect
import re
import types
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl_cont.core.trees import is_key

DEPTH = 12  # Deeper objects count by their names alone, which also ends cycles.


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def array_digest(array: Any) -> str:
    array = np.asarray(jax.random.key_data(array) if is_key(array) else array)
    content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + content).hexdigest()[:32]


def name_of(value: Any) -> str:
    return getattr(value, "__name__", type(value).__name__)


def settings_digest(value: Any) -> str:
    """Of the data that an object holds, such as its attributes or the arguments of a `partial`."""
    return _Reader(with_code=False).read(value)


def source_digest(value: Any) -> str:
    """Also of its bytecode and closures. This tells apart objects of one name, within one version of Python."""
    return _Reader(with_code=True).read(value)


def stable_repr(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


class _Reader:
    def __init__(self, with_code: bool) -> None:
        self.with_code = with_code
        self.seen: dict[int, tuple[Any, str]] = {}  # It holds each object, so that its id cannot go to another.

    def read(self, value: Any, depth: int = 0) -> str:
        if value is None or isinstance(value, bool | int | float | complex | str | bytes | enum.Enum):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic | jax.Array) and not isinstance(value, jax.core.Tracer):
            return array_digest(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, name_of(value)
            contents = [self.read(each, depth + 1) for each in self._contents(value, depth)] if depth < DEPTH else []
            contents = sorted(contents) if isinstance(value, set | frozenset | dict) else contents
            self.seen[id(value)] = value, digest(repr((name_of(value), contents)))
        return self.seen[id(value)][1]

    def _contents(self, value: Any, depth: int) -> list[Any]:
        if isinstance(value, tuple | list | set | frozenset | dict):
            return list(value.items() if isinstance(value, dict) else value)
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return [np.asarray(each) for each in (value, *getattr(value, "axes", ()))]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, type):
            members = vars(value).items() if self.with_code and not depth else ()
            return [member for name, member in members if not name.startswith("_") or name == "__call__"]
        if isinstance(value, property):
            return [value.fget]
        if dataclasses.is_dataclass(value):
            return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value) if field.init]
        if hasattr(value, "__name__"):  # A function, also under `jit` or another decorator, or a module.
            function = inspect.unwrap(value)
            if not (self.with_code and isinstance(function, types.FunctionType)):
                return []
            closure = inspect.getclosurevars(function).nonlocals
            return [function.__code__, function.__defaults__, function.__kwdefaults__, closure]
        return [vars(value) if hasattr(value, "__dict__") else stable_repr(value)]
