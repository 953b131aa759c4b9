"""gymnax's spaces and their members as flat vectors, and back."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Space


def flat_observation(space: Any, observation: Any) -> jax.Array:
    """All numbers of the observation, in the order in which its space lists them."""
    return jnp.concatenate([jnp.asarray(value, float).ravel() for _, value in _paired(space, observation)])


def observation_bounds(space: Any, observation: Any, side: str) -> np.ndarray:
    """The "low" or "high" bound of each number in `flat_observation`. Only the observation's shapes are read."""
    return np.concatenate([_bound(part, side, np.shape(value)) for part, value in _paired(space, observation)])


def flat_action_space(space: Any) -> Space:
    """Several boxes become one longer box, and several choices become one choice among their combinations."""
    parts = list(_leaves(space))
    if all(hasattr(part, "n") for part in parts):
        return Discrete(math.prod(int(part.n) for part in parts))
    if all(hasattr(part, "low") for part in parts):
        return Box(*(np.concatenate([_bound(p, side, _shape(p)) for p in parts]) for side in ("low", "high")))
    raise ValueError(
        f"This gymnax task's actions are a {type(space).__name__} space of "
        f"{' and '.join(sorted({type(part).__name__ for part in parts}))}, but an agent's actions are either all "
        "Discrete or all Box. Give the task a wrapper whose `action_space` has one of those kinds"
    )


def shaped_action(space: Any, action: Any) -> Any:
    """A member of `flat_action_space(space)`, in the form that the task declares."""
    parts = list(_leaves(space))
    if hasattr(space, "n"):
        return action
    if hasattr(parts[0], "n"):
        return _assembled(space, iter(jnp.unravel_index(action, tuple(int(part.n) for part in parts))))
    ends = np.cumsum([math.prod(_shape(part)) for part in parts])
    pieces = jnp.split(jnp.reshape(jnp.asarray(action), ends[-1]), ends[:-1])
    return _assembled(space, map(_member, parts, pieces))


def _member(box: Any, numbers: jax.Array) -> jax.Array:
    numbers = numbers.reshape(_shape(box))
    if jnp.issubdtype(box.dtype, jnp.inexact):
        return numbers
    return jnp.round(numbers).astype(jax.dtypes.canonicalize_dtype(box.dtype))


def _shape(box: Any) -> tuple[int, ...]:
    return tuple(int(size) for size in np.ravel(box.shape))


def _bound(space: Any, side: str, shape: tuple[int, ...]) -> np.ndarray:
    if hasattr(space, "n"):
        return np.full(math.prod(shape), 0 if side == "low" else int(space.n) - 1, float)
    bound = np.asarray(getattr(space, side, -np.inf if side == "low" else np.inf), float)
    if bound.size == math.prod(shape):
        return bound.ravel()
    try:
        return np.broadcast_to(bound.squeeze() if bound.size == 1 else bound, shape).ravel()
    except ValueError:
        raise ValueError(
            f"A space of this gymnax task has a `{side}` of shape {bound.shape} for values of shape {shape}. "
            f"Correct the space or, for observations, pass `{side}=` to from_gymnax"
        ) from None


def _children(space: Any) -> dict[Any, Any] | None:
    """The parts of a Dict space by name, or those of a Tuple space by position."""
    parts = getattr(space, "spaces", None)
    return None if parts is None else dict(parts if isinstance(parts, Mapping) else enumerate(parts))


def _leaves(space: Any) -> Iterator[Any]:
    if (children := _children(space)) is None:
        yield space
    for child in (children or {}).values():
        yield from _leaves(child)


def _assembled(space: Any, values: Iterator[Any]) -> Any:
    if (children := _children(space)) is None:
        return next(values)
    members = {name: _assembled(child, values) for name, child in children.items()}
    return members if isinstance(space.spaces, Mapping) else tuple(members.values())


def _paired(space: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """Each innermost space with the array that belongs to it."""
    if (children := _children(space)) is None:
        if not jax.tree_util.all_leaves([value]):
            raise ValueError(
                f"This gymnax task observes a {type(value).__name__} where its `observation_space` has a "
                f"{type(space).__name__}. Declare it with gymnax's Dict or Tuple space"
            )
        yield space, value
        return
    if isinstance(space.spaces, Mapping):
        members = value if isinstance(value, Mapping) else getattr(value, "_asdict", lambda: _attributes(value))()
    else:
        members = dict(enumerate(value)) if isinstance(value, tuple | list) else {}
    if members.keys() != children.keys():
        raise ValueError(
            f"This gymnax task's `observation_space` is a {type(space).__name__} with the parts {list(children)}, "
            f"but its observation has {list(members) or 'no such parts'}"
        )
    for name, child in children.items():
        yield from _paired(child, members[name])


def _attributes(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in getattr(value, "__dataclass_fields__", ())}
