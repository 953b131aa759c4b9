"""`Part`: a frozen, checked dataclass that is also a pytree. Everything in an experiment is one.

A field is of one of three kinds:

* traced: a leaf of the pytree. A new value needs no new compile. Floats, arrays and other parts are traced.
* static: part of the compiled program. Integers, strings, flags and everything else are static. A static array,
  such as a table of prices, is never batched: all runs share one copy.
* capacity: a size, derived from other fields, that `stack` raises to the greatest in the group.
"""

import copy
import dataclasses
import functools
import operator
import typing
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import jax
import numpy as np

from jaxrl_cont.core.coerce import ARRAYS, coerce, options

Kind = Literal["traced", "static", "capacity"]
P = TypeVar("P", bound="Part")

_LIMITS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


def setting(default: Any = dataclasses.MISSING, *, kind: Kind | None = None, **limits: float) -> Any:
    """Declares a field with limits (`at_least`, `above`, `at_most`, `below`), or of a kind other than the usual."""
    if unknown := limits.keys() - _LIMITS.keys():
        raise TypeError(f"setting() knows the limits {', '.join(_LIMITS)}, not {', '.join(unknown)}")
    return dataclasses.field(default=default, metadata={"kind": kind, "limits": limits})


def derived(kind: Kind = "capacity", init: Literal[False] = False) -> Any:
    """Declares a field that `Part.derive` computes."""
    return dataclasses.field(init=init, default=None, metadata={"kind": kind})


@dataclass_transform(frozen_default=True, field_specifiers=(derived,))
class Part:
    """Subclass it and annotate the settings, as in a dataclass. No decorator is needed."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _hints: ClassVar[dict[str, Any]]
    _kinds: ClassVar[dict[str, Kind]]

    def __init_subclass__(cls) -> None:
        for name, inherited in getattr(cls, "__dataclass_fields__", {}).items():
            if name in getattr(cls, "_kinds", {}) and name in vars(cls):
                _override(cls, inherited)
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        cls._hints = typing.get_type_hints(cls)
        cls._kinds = {
            f.name: f.metadata.get("kind") or _usual_kind(cls._hints[f.name]) for f in dataclasses.fields(cls)
        }
        jax.tree_util.register_pytree_with_keys(cls, _flatten, functools.partial(_unflatten, cls))

    def __post_init__(self) -> None:
        for field in settings(self):
            name, value = f"{type(self).__name__}.{field.name}", getattr(self, field.name)
            if self._kinds[field.name] == "traced" and isinstance(value, jax.core.Tracer):
                continue
            value = coerce(name, value, self._hints[field.name])
            _check_limits(name, value, field.metadata.get("limits", {}))
            object.__setattr__(self, field.name, value)
        vars(self).update(self.derive())
        if is_concrete(self):
            self.check()

    def derive(self) -> dict[str, Any]:
        """Values of the `derived` fields."""
        return {}

    def check(self) -> None:
        """Raises ValueError where settings do not fit together."""

    def lower(self) -> Any:
        """The form that is compiled. Parts that lower to the same class can share a program."""
        return map_children(self, lambda child: child.lower())

    def evolve(self, **changes: Any) -> Self:
        """A copy with other values, unchecked. Users call `dataclasses.replace`."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def __repr__(self) -> str:
        pairs = ((field, getattr(self, field.name)) for field in settings(self))
        shown = (f"{field.name}={brief(value)}" for field, value in pairs if not same(value, field.default))
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            same(getattr(self, name), getattr(other, name)) for name in self._kinds
        )

    def __hash__(self) -> int:
        return hash(jax.tree.structure(self))


def settings(part: Any) -> list[dataclasses.Field[Any]]:
    """The fields of a dataclass that users set."""
    return [field for field in dataclasses.fields(part) if field.init]


def same(a: Any, b: Any) -> bool:
    """Equality that also suits arrays, and the containers and dataclasses that hold them."""
    if a is b:
        return True
    if isinstance(a, ARRAYS) or isinstance(b, ARRAYS):
        return np.array_equal(a, b)
    if hasattr(a, "equals") or hasattr(b, "equals"):  # These are pandas's tables, whose `==` goes cell by cell.
        return type(a) is type(b) and a.equals(b)
    if isinstance(a, tuple | list) and type(a) is type(b):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and type(a) is type(b):
        return list(a) == list(b) and all(same(a[name], b[name]) for name in a)
    if dataclasses.is_dataclass(type(a)) and type(a) is type(b) and not isinstance(a, Part):
        return all(same(getattr(a, field.name), getattr(b, field.name)) for field in settings(a))
    return bool(a == b)


def brief(value: Any) -> str:
    """`repr`, with arrays on one line and large ones by their shape."""
    if isinstance(value, np.ndarray):
        return repr(value.tolist()) if value.size <= 12 else f"<array {'×'.join(map(str, value.shape))}>"
    return getattr(value, "__name__", None) or " ".join(repr(value).split())


def is_concrete(tree: Any) -> bool:
    """Whether the values are known, as they are outside `jit` and `vmap`."""
    return not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def map_children(part: P, function: Callable[[Any], Any]) -> P:
    """Applies `function` to each field that is itself a part."""
    return part.evolve(**{name: function(child) for name, child in _children(part)})


def walk(part: Part) -> Iterator[Part]:
    """The part and all that it contains, parents first."""
    yield part
    for _, child in _children(part):
        yield from walk(child)


def capacities(part: Part) -> list[Any]:
    """Every capacity in the part, in the order that `with_capacities` takes them."""
    return [getattr(each, name) for each in walk(part) for name, kind in each._kinds.items() if kind == "capacity"]


def can_pad(part: Part) -> bool:
    """Whether capacities in this part may be raised. Another class must say so itself, and does not inherit it."""
    return is_ours(type(part)) or vars(type(part)).get("paddable", False)


def is_ours(code: Any) -> bool:
    """Whether a class or a function is this package's."""
    return getattr(code, "__module__", "").startswith("jaxrl_cont.")


def without_capacities(part: P) -> P:
    """The part with the shapes of its capacities in place of their values, wherever they can be padded."""
    if not can_pad(part):
        return part
    own = {name: np.shape(getattr(part, name)) for name, kind in part._kinds.items() if kind == "capacity"}
    return map_children(part.evolve(**own), without_capacities)


def with_capacities(part: P, values: Iterator[Any]) -> P:
    own = {name: next(values) for name, kind in part._kinds.items() if kind == "capacity"}
    return map_children(part.evolve(**own), lambda child: with_capacities(child, values))


def _override(cls: type[Part], inherited: dataclasses.Field[Any]) -> None:
    """A new default, such as `max_steps = 50`, keeps the field's type, kind, limits and place in the signature."""
    value = vars(cls)[inherited.name]
    if not isinstance(value, dataclasses.Field):
        cls.__annotations__.setdefault(inherited.name, cls._hints[inherited.name])
        field = dataclasses.field(default=value, metadata=inherited.metadata, kw_only=inherited.kw_only is True)
        setattr(cls, inherited.name, field)


def _children(part: Part) -> list[tuple[str, Part]]:
    return [(name, child) for name in part._kinds if isinstance(child := getattr(part, name), Part)]


def _usual_kind(hint: Any) -> Kind:
    def is_traced(option: Any) -> bool:
        origin = typing.get_origin(option) or option
        if origin is tuple:
            return any(_usual_kind(item) == "traced" for item in typing.get_args(option))
        return origin in (float, *ARRAYS) or (isinstance(origin, type) and issubclass(origin, Part))

    return "traced" if any(map(is_traced, options(hint))) else "static"


def _check_limits(name: str, value: Any, limits: dict[str, float]) -> None:
    numbers = [leaf for leaf in jax.tree.leaves(getattr(value, "extremes", value)) if not isinstance(leaf, str)]
    if is_concrete(numbers) and not all(np.all(_LIMITS[k](x, limit)) for k, limit in limits.items() for x in numbers):
        wanted = " and ".join(f"{k.replace('_', ' ')} {limit:,}" for k, limit in limits.items())
        raise ValueError(f"{name} must be {wanted}, not {brief(value)}")


class _Static:
    """A static value, compared by content and type: 1, 1.0 and True compile to different programs."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and (
            self.value is other.value or (_types(self.value) == _types(other.value) and same(self.value, other.value))
        )

    def __hash__(self) -> int:
        return hash(type(self.value))


def _types(value: Any) -> list[Any]:
    if isinstance(value, tuple | list | dict):
        return [_types(item) for item in (value.items() if isinstance(value, dict) else value)]
    if dataclasses.is_dataclass(type(value)):
        return [_types(getattr(value, field.name)) for field in settings(value)]
    return [value.dtype if isinstance(value, ARRAYS) else type(value)]


def _flatten(part: Part) -> tuple[list[Any], tuple[Any, ...]]:
    values = [(name, kind, getattr(part, name)) for name, kind in part._kinds.items()]
    leaves = [(jax.tree_util.GetAttrKey(name), value) for name, kind, value in values if kind == "traced"]
    fixed = (value for _, kind, value in values if kind != "traced")
    return leaves, tuple(value if type(value) in (int, str, type(None)) else _Static(value) for value in fixed)


def _unflatten(cls: type[P], fixed: tuple[Any, ...], leaves: Any) -> P:
    part, sources = object.__new__(cls), ((x.value if isinstance(x, _Static) else x for x in fixed), iter(leaves))
    vars(part).update({name: next(sources[kind == "traced"]) for name, kind in cls._kinds.items()})
    return part


class Holder(Part):
    """State with static fields, such as names. It is made inside compiled code, so its fields are not checked."""

    def __post_init__(self) -> None:
        pass
