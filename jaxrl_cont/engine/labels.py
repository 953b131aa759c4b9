"""How the values on a grid's axis are named in results."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxrl_cont.core.parts import Part, brief, same, settings


def plain(value: Any) -> Any:
    """NumPy and JAX scalars as Python's, with a float32 0.1 as 0.1."""
    if not isinstance(value, np.generic | np.ndarray | jax.Array) or np.ndim(value):
        return value
    scalar = np.asarray(value)[()]
    return float(str(scalar)) if isinstance(scalar, np.floating) else np.asarray(scalar).item()


def text(value: Any) -> str:
    value = plain(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(map(text, value))})"
    return value if isinstance(value, str) else brief(value)


def label(values: Sequence[Any]) -> list[Any]:
    """Numbers as typed. Otherwise text: objects by their class, and by the fields in which two of a class differ."""
    if all(isinstance(value, numbers.Real) for value in values):
        return list(values)
    names = [_name(value, values) for value in values]
    return [f"{name} #{place + 1}" if names.count(name) > 1 else name for place, name in enumerate(names)]


def _name(value: Any, among: Sequence[Any]) -> str:
    if not (isinstance(value, Part) or (dataclasses.is_dataclass(value) and not isinstance(value, type))):
        return text(value)
    kin = [other for other in among if type(other) is type(value)]
    fields = [(field.name, getattr(value, field.name)) for field in settings(value)]
    differing = [f"{name}={text(own)}" for name, own in fields if not all(same(own, getattr(k, name)) for k in kin)]
    return type(value).__name__ + (f"({', '.join(differing)})" if differing else "")
