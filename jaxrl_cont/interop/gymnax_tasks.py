"""gymnax's tasks as environments."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Environment, Space, Step, derived, setting
from jaxrl_cont.core.protocols import MAX_STEPS
from jaxrl_cont.interop.gymnax_calls import Calls, allow_pickling, endless, limit_of, with_limit
from jaxrl_cont.interop.gymnax_limit import OUT_OF_REACH, Role, role_of_limit
from jaxrl_cont.interop.gymnax_spaces import observation_bounds


class GymnaxState(NamedTuple):
    inner: Any
    observation: jax.Array  # [size]
    time: jax.Array  # [], steps taken in this episode


class GymnaxTask(Environment):
    """See `from_gymnax`."""

    task: Any
    params: Any
    low: tuple[float, ...] | None = setting(None, kind="static")
    high: tuple[float, ...] | None = setting(None, kind="static")
    limit_role: Role = derived("static")
    # This is no setting. `dataclasses.replace`, which a grid uses, reads it from the task that it copies, and so tells
    # the copy what has changed.
    original: dataclasses.InitVar[Any] = property(lambda self: self)

    def __post_init__(self, original: Any) -> None:  # type: ignore[override]
        allow_pickling(self.task)
        usual = limit_of(getattr(self.task, "default_params", None))
        if isinstance(usual, float) and isinstance(limit := limit_of(self.params), int):  # Such a task needs a float.
            vars(self)["params"] = with_limit(self.params, float(limit))
        super().__post_init__()
        if isinstance(original, GymnaxTask) and limit_of(self.params) != limit_of(original.params):
            if self.max_steps not in (original.max_steps, self.gymnax_steps):
                raise ValueError(
                    "`max_steps` and `params.max_steps_in_episode` both set the time limit of a gymnax task. Change "
                    f"one of them, not both ({self.max_steps} and {limit_of(self.params)})"
                )
            vars(self)["max_steps"] = self.gymnax_steps

    def derive(self) -> dict[str, Any]:
        if (limit := limit_of(self.params)) is not None and not limit > 0:
            raise ValueError(f"`params.max_steps_in_episode` must be above 0, not {limit}")
        return {"limit_role": role_of_limit(self.task, self.params)}

    @property
    def terminates(self) -> bool | None:  # type: ignore[override]
        """Without `max_steps`, the task ends its own episodes, unless its limit did nothing else."""
        return None if self.limit_role == "cut" else True

    @property
    def gymnax_steps(self) -> int | None:
        """The `max_steps` with which episodes are as long as they are in gymnax."""
        limit = limit_of(self.params)
        return None if self.limit_role in ("late", "none") or limit > MAX_STEPS else math.ceil(limit)

    @property
    def inner_params(self) -> Any:
        """A limit that only cuts episodes short makes way for a greater `max_steps`."""
        raised = self.limit_role == "cut" and self.horizon > limit_of(self.params)
        return with_limit(self.params, self.horizon) if raised else self.params

    @property
    def observation_space(self) -> Box:
        calls = Calls(self.task, self.params)
        observation = jax.eval_shape(lambda: calls.raw_reset(jax.random.key(0), self.params)[0])
        size = sum(leaf.size for leaf in jax.tree.leaves(observation))
        low, high = (
            observation_bounds(calls.observations, observation, side) if given is None else np.array(given)
            for side, given in (("low", self.low), ("high", self.high))
        )
        if {len(low), len(high)} - {1, size}:
            raise ValueError(f"`low` and `high` need one number for each of the {size} observations")
        return Box(np.broadcast_to(low, size), np.broadcast_to(high, size), strict=False)

    @property
    def action_space(self) -> Space:
        return Calls(self.task, self.params).action_space

    def reset(self, key: jax.Array) -> GymnaxState:
        observation, inner = Calls(self.task, self.params).reset(key, self.inner_params)
        return GymnaxState(inner, observation, jnp.zeros((), int))

    def step(self, key: jax.Array, state: GymnaxState, action: jax.Array) -> Step:
        calls, inputs, params = Calls(self.task, self.params), (key, state.inner, action), self.inner_params
        outcome, time = calls.step(*inputs, params), state.time + 1

        def at_the_end() -> tuple[jax.Array, jax.Array]:
            """The last observation of the episode, and whether its end is a termination."""
            observation, terminated = outcome.observation, outcome.done
            if calls.wrapped:  # Its `step` hides that observation behind the first of the next episode.
                observation = Calls(endless(self.task), self.params).step(*inputs, params).observation
            if self.limit_role == "cut":  # It is a truncation if the limit is reached and makes no other difference.
                free = calls.step(*inputs, with_limit(params, OUT_OF_REACH))
                terminated &= free.done | (free.reward != outcome.reward) | (time < limit_of(params))
                observation = jnp.where(terminated, observation, free.observation)
            return observation, terminated

        if calls.wrapped:
            observation, terminated = jax.lax.cond(outcome.done, at_the_end, lambda: (outcome.observation, False))
        else:  # The compiler shares the work of the two steps.
            observation, terminated = at_the_end()
        return Step(GymnaxState(outcome.state, observation, time), outcome.reward, terminated)

    def observe(self, state: GymnaxState) -> jax.Array:
        return state.observation


def from_gymnax(env: Any, params: Any = None, low: Any = None, high: Any = None) -> GymnaxTask:
    """A gymnax task, with its wrappers, on flat observations and actions.

    Its time limit becomes a truncation, unless the task plays by that limit or shows the time. `low` and `high` replace
    the bounds of the observations, which a basis needs to be finite. A grid reaches the task's parameters as
    "env.params.<name>".
    """
    if isinstance(env, type) or not (hasattr(env, "step_env") or hasattr(env, "default_params")):
        raise ValueError(f"from_gymnax takes a gymnax task, as in from_gymnax(*gymnax.make(name)), not {env!r}")
    bounds = (None if bound is None else tuple(np.ravel(bound).tolist()) for bound in (low, high))
    task = GymnaxTask(env, env.default_params if params is None else params, *bounds)
    return task.evolve(max_steps=task.gymnax_steps)
