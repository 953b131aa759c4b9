"""gymnax's tasks as environments."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Space, Step, derived, setting
from jaxrl_cont.core.trees import as_arrays, like

# In these the limit is a rule of the task, which they read to compute observations and rewards.
OWN_LIMIT = ("DiscountingChain", "BernoulliBandit", "GaussianBandit", "MNISTBandit", "MetaMaze", "PointRobot")


class GymnaxState(NamedTuple):
    inner: Any
    observation: jax.Array  # [size]


class GymnaxTask(Environment):
    """See `from_gymnax`."""

    task: Any
    params: Any
    low: tuple[float, ...] | None = setting(None, kind="static")
    high: tuple[float, ...] | None = setting(None, kind="static")
    inner_params: Any = derived("static")

    def derive(self) -> dict[str, Any]:
        if type(self.task).__name__ in OWN_LIMIT:
            return {"inner_params": self.params}
        # gymnax reports its time limit as the end of the world. With that limit out of reach, the loop truncates.
        return {"inner_params": dataclasses.replace(self.params, max_steps_in_episode=2**31 - 1)}

    @property
    def observation_space(self) -> Box:
        size = jax.eval_shape(lambda: self.reset(jax.random.key(0))).observation.size
        with jax.ensure_compile_time_eval():
            space = self.task.observation_space(self.params)
        own = [np.ravel(getattr(space, name, default)) for name, default in (("low", -np.inf), ("high", np.inf))]
        low, high = (
            theirs if ours is None else np.array(ours) for theirs, ours in zip(own, (self.low, self.high), strict=True)
        )
        if {len(low), len(high)} - {1, size}:
            raise ValueError(f"`low` and `high` need one number for each of the {size} observations")
        return Box(np.broadcast_to(low, size), np.broadcast_to(high, size), strict=False)

    @property
    def action_space(self) -> Space:
        with jax.ensure_compile_time_eval():
            space = self.task.action_space(self.params)
        if hasattr(space, "n"):
            return Discrete(int(space.n))
        return Box(*(np.broadcast_to(bound, space.shape).ravel() for bound in (space.low, space.high)))

    def reset(self, key: jax.Array) -> GymnaxState:
        observation, state = self.task.reset_env(key, self.inner_params)
        return GymnaxState(as_arrays(state), jnp.asarray(observation, float).ravel())

    def step(self, key: jax.Array, state: GymnaxState, action: jax.Array) -> Step:
        observation, inner, reward, terminated, *_ = self.task.step_env(key, state.inner, action, self.inner_params)
        inner = jax.tree.map(lambda new, old: jnp.reshape(new, old.shape), like(inner, state.inner), state.inner)
        state = GymnaxState(inner, jnp.asarray(observation, float).ravel())
        return Step(state, jnp.asarray(reward, float).reshape(()), jnp.asarray(terminated, bool).reshape(()))

    def observe(self, state: GymnaxState) -> jax.Array:
        return state.observation


def from_gymnax(env: Any, params: Any = None, low: Any = None, high: Any = None) -> GymnaxTask:
    """A gymnax task with flat observations, and its time limit as a truncation.

    `low` and `high` replace the bounds of the observations, which a basis needs to be finite. A grid reaches the
    task's parameters as "env.params.<name>".
    """
    params = env.default_params if params is None else params
    return GymnaxTask(env, params, low, high, max_steps=int(params.max_steps_in_episode))
