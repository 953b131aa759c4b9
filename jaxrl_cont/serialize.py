"""Experiments to JSON and back. No name in the JSON is ever imported."""

import dataclasses
import hashlib
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxrl_cont import agents, bases, envs, rewards
from jaxrl_cont.core import ExponentialSchedule, LinearSchedule
from jaxrl_cont.core.parts import settings
from jaxrl_cont.envs.prices import Prices
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.interop.gymnax_tasks import GymnaxTask

_EXPORTED = [getattr(module, name) for module in (agents, bases, envs, rewards) for name in module.__all__]
BUILT_IN = {c.__name__: c for c in (*_EXPORTED, Experiment, ExponentialSchedule, GymnaxTask, LinearSchedule, Prices)}


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON data. Arrays go into `arrays` under a digest, so that many experiments share one copy."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"items": encode(list(value.items()), arrays)}
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        array = np.asarray(value)
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()[:32]
        if digest not in arrays:
            arrays[digest] = {"dtype": array.dtype.name, "shape": list(array.shape), "data": array.ravel().tolist()}
        return {"array": digest}
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return {"object": _name(value)}
    fields = {field.name: encode(getattr(value, field.name), arrays) for field in settings(value)}
    kind = "type" if BUILT_IN.get(type(value).__name__) is type(value) else "custom"
    return {kind: type(value).__name__, "fields": fields}


def decode(data: Any, arrays: dict[str, Any], types: Iterable[Any] = ()) -> Any:
    """The inverse of `encode`. Users' classes, functions and other objects are found by name among `types`."""
    own = {_name(each): each for each in types}

    def find(name: str, table: dict[str, Any]) -> Any:
        if name not in table:
            raise ValueError(f"These results were made with your own {name}. Open them with load(path, types=[{name}])")
        return table[name]

    def build(data: Any) -> Any:
        if isinstance(data, list):
            return tuple(map(build, data))
        if not isinstance(data, dict):
            return data
        if "items" in data:
            return dict(build(data["items"]))
        if "array" in data:
            array = arrays[data["array"]]
            return np.array(array["data"], array["dtype"]).reshape(array["shape"])
        if "object" in data:
            return find(data["object"], own)
        cls = find(data["type"], BUILT_IN) if "type" in data else find(data["custom"], own)
        defaults = {field.name: field.default for field in settings(cls)}
        # An object that is the field's own default, as a flax layer's initializer mostly is, need not be supplied.
        usual = {name for name, x in data["fields"].items() if x == {"object": _name(defaults.get(name))}}
        return cls(**{name: build(x) for name, x in data["fields"].items() if name not in usual})

    return build(data)


def _name(value: Any) -> str:
    return getattr(value, "__name__", type(value).__name__)
