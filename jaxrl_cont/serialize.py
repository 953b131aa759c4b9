"""Experiments to JSON and back. No name in the JSON is ever imported."""

import collections
import copy
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import jax
import numpy as np

from jaxrl_cont import agents, bases, envs, rewards
from jaxrl_cont.core import ExponentialSchedule, LinearSchedule
from jaxrl_cont.core.parts import settings
from jaxrl_cont.core.trees import is_key
from jaxrl_cont.envs.prices import Prices
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.identity.objects import array_digest, name_of, settings_digest, source_digest
from jaxrl_cont.interop.gymnax_tasks import GymnaxTask

_EXPORTED = [getattr(module, name) for module in (agents, bases, envs, rewards) for name in module.__all__]
BUILT_IN: dict[str, Any] = {
    c.__name__: c for c in (*_EXPORTED, Experiment, ExponentialSchedule, GymnaxTask, LinearSchedule, Prices)
}
DEFAULT = {"default": True}  # an object that is its field's own default, as a flax layer's initializer mostly is
SOURCE = "<source>"


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON data. Arrays go into `arrays` under a digest, so that many experiments share one copy."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list) and not hasattr(value, "_asdict"):
        return [encode(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"items": encode(list(value.items()), arrays)}
    if is_key(value):
        return {"key": encode(jax.random.key_data(value), arrays), "generator": str(jax.random.key_impl(value))}
    if isinstance(value, np.ndarray | np.generic | jax.Array) and value.dtype.kind in "biufU":
        array, digest = np.asarray(value), array_digest(value)
        if digest not in arrays:
            dtype = array.dtype.str if array.dtype.kind == "U" else array.dtype.name
            arrays[digest] = {"dtype": dtype, "shape": list(array.shape), "data": array.ravel().tolist()}
        return {"array": digest}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        fields = {name: encode(item, arrays) for name, item in value._asdict().items()}
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: _encode_field(getattr(value, field.name), field, arrays) for field in settings(value)}
    else:
        return {"object": name_of(value), "settings": settings_digest(value), "source": source_digest(value)}
    if BUILT_IN.get(type(value).__name__) is type(value):
        return {"type": type(value).__name__, "fields": fields}
    return {"custom": type(value).__name__, "source": source_digest(type(value)), "fields": fields}


def _encode_field(value: Any, field: dataclasses.Field[Any], arrays: dict[str, Any]) -> Any:
    data = encode(value, arrays)
    return DEFAULT if value is field.default and isinstance(data, dict) and "object" in data else data


def nodes(data: Any) -> Iterator[dict[str, Any]]:
    """Every part, array and object in encoded data."""
    if isinstance(data, dict):
        yield data
        data = [*data.get("fields", {}).values(), *data.get("items", ())]
    for item in data if isinstance(data, list) else ():
        yield from nodes(item)


def without_sources(data: Any) -> Any:
    """Encoded data without the digests of users' source code."""
    data = copy.deepcopy(data)
    for node in nodes(data):
        node.pop("source", None)
    return data


def flatten(data: Any, path: tuple[str, ...] = ()) -> dict[tuple[str, ...], Any]:
    """Each class name and value in encoded data, under its path. A class of the user's also has its `SOURCE` there."""
    if not (isinstance(data, dict) and "fields" in data):
        return {path: data}
    found = {path: data.get("type") or data["custom"]}
    if "source" in data:
        found[*path, SOURCE] = data["source"]
    for name, value in data["fields"].items():
        found |= flatten(value, (*path, name))
    return found


class Types:
    """Finds the users' classes and objects that some `stored` experiments name, among those that they supply.

    An object must have the stored name and settings, and nothing is chosen among several that fit equally well. Unless
    `strict`, the name is enough.
    """

    def __init__(self, supplied: Iterable[Any] = (), stored: Any = None, strict: bool = True) -> None:
        self.strict, self.supplied = strict, list({id(each): each for each in supplied}.values())
        self.sources = collections.defaultdict(set)
        for node in nodes(stored):
            if "source" in node:
                self.sources[node.get("object") or node["custom"], node.get("settings")].add(node["source"])

    def find(self, node: dict[str, Any]) -> Any:
        name = node.get("object") or node["custom"]
        named = [x for x in self.supplied if name_of(x) == name and ("object" in node or isinstance(x, type))]
        if not named:
            raise ValueError(f"These results were made with your own {name}. Open them with load(path, types=[{name}])")
        fitting = [each for each in named if "settings" not in node or settings_digest(each) == node["settings"]]
        if not fitting and self.strict:
            raise ValueError(
                f"These results were made with a {name} whose settings differ from those of each one in `types`. "
                "Give the one that they were made with, or pass check_code=False"
            )
        fitting = fitting or named
        exact = [each for each in fitting if source_digest(each) == node.get("source")]
        has_namesakes = self.strict and len(self.sources[name, node.get("settings")]) > 1
        if len(exact or fitting) > 1 or (has_namesakes and not exact):
            raise ValueError(
                f"There is more than one {name}, in these results or in `types`, and nothing tells which this run "
                "used. Load them with that one alone, and with check_code=False"
            )
        return (exact or fitting)[0]


def decode(data: Any, arrays: dict[str, Any], types: Types | None = None) -> Any:
    """The inverse of `encode`."""
    own, taken, passed_over = types or Types(), set(), set()

    def build(data: Any, supplied: set[str]) -> Any:
        if isinstance(data, list):
            return tuple(build(item, supplied) for item in data)
        if not isinstance(data, dict):
            return data
        if "items" in data:
            return dict(build(data["items"], supplied))
        if "key" in data:
            return jax.random.wrap_key_data(build(data["key"], supplied), impl=data["generator"])
        if "array" in data:
            array = arrays[data["array"]]
            return np.array(array["data"], array["dtype"]).reshape(array["shape"])
        if "object" in data:
            taken.add(data["object"])
            return own.find(data)
        cls = BUILT_IN[data["type"]] if "type" in data else own.find(data)
        fields = {name: x for name, x in data["fields"].items() if x != DEFAULT}
        for field in settings(cls) if dataclasses.is_dataclass(cls) else ():
            name = name_of(field.default)
            if fields.get(field.name) == {"object": name} and name not in supplied:
                passed_over.add(name)
                del fields[field.name]
        return cls(**{name: build(x, supplied) for name, x in fields.items()})

    # Format 1 knows a default object by its name alone. One in `types` that no other field takes replaces it.
    value = build(data, set())
    left = (passed_over - taken) & {name_of(each) for each in own.supplied}
    return build(data, left) if left else value
