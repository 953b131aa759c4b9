"""Calls an environment and checks the shapes and dtypes of what it gives. The checks run while tracing, at no cost."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from jaxrl_cont.core.protocols import Environment, Metrics, Step
from jaxrl_cont.core.spaces import Discrete, Space
from jaxrl_cont.core.trees import by_name, is_key, like


class ConformanceError(ValueError):
    """An environment or an agent breaks its protocol."""


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ConformanceError(problem)


def observe(env: Environment, state: Any, size: int) -> jax.Array:
    """The observation as a vector of floats. `size` is that of the task's observation space."""
    observation = jnp.atleast_1d(jnp.asarray(env.observe(state), float))
    require(
        observation.shape == (size,),
        f"{type(env).__name__}: `observe` gives the shape {observation.shape}, but the space has ({size},). "
        "A Box needs a `low` and a `high` for each observed number",
    )
    return observation


def take_step(env: Environment, key: jax.Array, state: Any, action: jax.Array) -> Step:
    """`env.step`, with the state in the dtypes that it had, and with scalars for all the rest."""
    step, name = env.step(key, state, action), type(env).__name__
    require(isinstance(step, Step), f"{name}: `step` must return jaxrl_cont.Step(state, reward, terminated)")
    return Step(
        carried(step.state, state, "`reset`", f"{name}'s `step`"),
        scalar("reward", step.reward),
        scalar("terminated", step.terminated, bool),
        scalars(step.metrics),
    )


def scalar(name: str, value: Any, dtype: type = float) -> jax.Array:
    value = jnp.asarray(value, dtype)
    require(value.size == 1, f"`{name}` must be a scalar, but has the shape {value.shape}")
    return value.reshape(())


def scalars(metrics: Metrics) -> dict[str, jax.Array]:
    return {name: scalar(name, value) for name, value in metrics.items()}


def carried(new: Any, old: Any, maker: str, changer: str, exactly: bool = False) -> Any:
    """The state `new` in the dtypes of `old`, as a loop needs it.

    A cast that would change its values is refused. With `exactly`, so is any cast.
    """
    require(
        len({jax.tree.structure(old), jax.tree.structure(new)}) == 1,
        f"{maker} and {changer} give states of different structure",
    )
    for (name, before), after in zip(by_name(old).items(), jax.tree.leaves(new), strict=True):
        after = after if is_key(after) else jnp.asarray(after)
        require(
            before.shape == after.shape
            and (before.dtype == after.dtype or (not exactly and _holds(before.dtype, after))),
            f"{name} is {before.dtype}{list(before.shape)} from {maker}, but {after.dtype}{list(after.shape)} from "
            f"{changer}. Give it one dtype and shape in both",
        )
    return like(new, old)


def action_and_extras(space: Space, acted: Any) -> tuple[jax.Array, Any]:
    """What an agent's `act` returned, once it is checked."""
    require(isinstance(acted, tuple) and len(acted) == 2, "`act` must return (action, extras); extras can be None")
    check_action(space, acted[0], "`act`")
    return acted


def check_action(space: Space, action: Any, source: str) -> None:
    shape, dtype = jnp.shape(action), jnp.result_type(action)
    if isinstance(space, Discrete):
        is_whole = not jnp.issubdtype(dtype, jnp.inexact)
        require(shape == () and is_whole, f"{source} must give one integer, not {dtype}{list(shape)}")
    else:
        require(
            shape == (space.size,) or (shape, space.size) == ((), 1),
            f"{source} must give the shape ({space.size},), not {shape}",
        )


@contextlib.contextmanager
def explaining_tracers(what: str) -> Iterator[None]:
    try:
        yield
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise ConformanceError(
            f"{what} cannot be compiled: a traced value is used in Python's `if`, `int()` or `float()`, as a shape, or "
            f"in NumPy. Use jnp.where and jax.numpy, and annotate settings that are sizes as `int`.\n{error}"
        ) from error


def _holds(dtype: Any, value: jax.Array) -> bool:
    """Floats may round and 64-bit integers may become 32-bit ones, as both do when `jax_enable_x64` is off."""
    if is_key(value):
        return False
    if jnp.issubdtype(dtype, jnp.inexact):
        return jnp.issubdtype(dtype, jnp.complexfloating) or not jnp.iscomplexobj(value)
    if jnp.issubdtype(dtype, jnp.integer) and jnp.issubdtype(value.dtype, jnp.integer):
        return dtype.itemsize >= min(value.dtype.itemsize, 4) or jax.typeof(value).weak_type
    return value.dtype == bool
