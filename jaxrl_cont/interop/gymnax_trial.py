"""A few steps of a gymnax task with random actions, from which the bridge learns how the task behaves."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Discrete, Space
from jaxrl_cont.interop.gymnax_calls import Calls, limit_of, with_limit

COPIES, STEPS = 16, 10


class Trial(NamedTuple):
    observation: Any  # [copies, steps, size]
    reward: Any  # [copies, steps]
    done: Any  # [copies, steps]
    remembers: Any  # [copies, steps], whether the step would differ if the wrappers had just been reset


def play(calls: Calls, params: Any, limits: list[int]) -> list[Trial]:
    """A trial under each time limit. All have the same actions and the same random numbers."""
    random = np.random.default_rng(0)
    actions = _actions(calls.action_space, random)
    keys = random.integers(2**32, size=(COPIES, 1 + STEPS, 2), dtype=np.uint32)

    def one_copy(limit: jax.Array, keys: jax.Array, actions: jax.Array) -> Trial:
        own, keys = with_limit(params, limit), jax.random.wrap_key_data(keys, impl="threefry2x32")
        start = calls.reset(keys[0], own)[1]

        def advance(state: Any, inputs: tuple[jax.Array, jax.Array]) -> tuple[Any, Trial]:
            key, action = inputs
            observation, following, reward, done = calls.step(key, state, action, own)
            remembers = jnp.array(False)
            if calls.wrapped and (forgetful := _with_wrappers_of(start, state)) is not None:
                other = calls.step(key, forgetful, action, own)
                remembers = ~(jnp.allclose(other.observation, observation) & jnp.allclose(other.reward, reward))
            return following, Trial(observation, reward, done, remembers)

        return jax.lax.scan(advance, start, (keys[1:], actions))[1]

    # Compiling ahead of time gives numbers even where the task is made inside `jit`.
    number = float if isinstance(limit_of(params), float) else int
    program = jax.jit(jax.vmap(one_copy, (None, 0, 0))).lower(number(limits[0]), keys, actions).compile()
    return [jax.device_get(program(number(limit), keys, actions)) for limit in limits]


def _actions(space: Space, random: np.random.Generator) -> np.ndarray:
    if isinstance(space, Discrete):
        return random.integers(space.n, size=(COPIES, STEPS))
    middle, reach = np.clip(0, space.low, space.high), np.inf if space.bounded else 1
    low, high = np.maximum(space.low, middle - reach), np.minimum(space.high, middle + reach)
    return random.uniform(low, high, (COPIES, STEPS, space.size))


def _with_wrappers_of(start: Any, state: Any) -> Any:
    """The task's own part of `state` among the wrappers' parts of `start`, or None where there are not both."""

    def is_own(part: Any) -> bool:
        return hasattr(part, "time")  # as each state of a gymnax task has

    if len(set(map(is_own, jax.tree.leaves(state, is_leaf=is_own)))) < 2:
        return None
    return jax.tree.map(lambda now, first: now if is_own(now) else first, state, start, is_leaf=is_own)
