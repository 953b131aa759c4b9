"""Turns a setting, as people type it, into the one form that its annotation names."""

import contextlib
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import jax
import numpy as np

ARRAYS = (np.ndarray, jax.Array)


class _Mismatch(Exception):
    pass


def options(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the hint by itself."""
    return typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)


def coerce(name: str, value: Any, hint: Any) -> Any:
    """Returns `value` as the first member of `hint` that it fits: 1 as 1.0, 1e6 as 1000000, a range as a tuple."""
    if isinstance(value, ARRAYS) and value.ndim == 0:
        value = value.item()
    with contextlib.suppress(_Mismatch):
        return _convert(value, hint)
    advice = ""
    if isinstance(value, type):
        advice = f". Add the brackets: {value.__name__}()"
    elif isinstance(value, (list, range, *ARRAYS)) and {float, int} & set(options(hint)):
        advice = ". To try several values, put them in a sweep's grid"
    elif hasattr(hint, "_advice"):
        advice = f". {hint._advice}"
    raise ValueError(f"{name} must be {_describe(hint)}, not {value!r}{advice}")


def _convert(value: Any, hint: Any) -> Any:
    if len(options(hint)) > 1:
        for option in options(hint):
            with contextlib.suppress(_Mismatch):
                return _convert(value, option)
        raise _Mismatch
    origin = typing.get_origin(hint) or hint
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if origin is float and is_number and np.isfinite(float(value)):
        return float(value)
    if origin is int and is_number and float(value).is_integer():
        return int(value)
    if origin is bool and isinstance(value, bool | np.bool_):
        return bool(value)
    if origin is Literal and isinstance(value, str) and value in typing.get_args(hint):
        return str(value)
    if origin is tuple and isinstance(value, Iterable) and not isinstance(value, str | Mapping | set):
        items, hints = list(value.tolist() if isinstance(value, ARRAYS) else value), typing.get_args(hint) or (Any, ...)
        hints = hints[:1] * len(items) if hints[-1] is ... else hints
        if len(items) == len(hints):
            return tuple(map(_convert, items, hints))
    if origin in ARRAYS and value is not None:
        with contextlib.suppress(TypeError, ValueError):
            array = np.array(value)
            if array.dtype.kind in "biuf" and not np.isnan(array).any():
                array.flags.writeable = False
                return array
    if origin in (float, int, bool, Literal, tuple, *ARRAYS):
        raise _Mismatch
    if origin is Any or not isinstance(origin, type) or isinstance(value, origin):
        return value
    raise _Mismatch


def _describe(hint: Any) -> str:
    if len(options(hint)) > 1:
        return " or ".join(map(_describe, options(hint)))
    origin = typing.get_origin(hint) or hint
    if origin is Literal:
        return "one of " + ", ".join(map(repr, typing.get_args(hint)))
    if origin is tuple:
        first, *rest = typing.get_args(hint) or (Any, ...)
        return f"a sequence{'' if rest == [...] else f' of {1 + len(rest)}'} (each {_describe(first)})"
    if origin in ARRAYS:
        return "a rectangular array of numbers"
    words = {float: "a finite number", int: "a whole number", bool: "True or False", type(None): "None"}
    return words.get(origin, f"an instance of {getattr(origin, '__name__', origin)}")
