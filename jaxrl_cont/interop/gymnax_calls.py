"""One way to reset and step a gymnax task, with or without wrappers, in gymnax 0.0.9 and in gymnax 1."""

import copyreg
import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.trees import is_key
from jaxrl_cont.interop.gymnax_spaces import flat_action_space, flat_observation, shaped_action


class Outcome(NamedTuple):
    observation: jax.Array  # [size]
    state: Any
    reward: jax.Array  # []
    done: jax.Array  # [], whatever the reason


class Calls:
    """A task's functions on flat observations and actions. `params` is only read for the spaces."""

    def __init__(self, task: Any, params: Any) -> None:
        self.task = task
        with jax.ensure_compile_time_eval():
            self.observations, self.actions = task.observation_space(params), task.action_space(params)
        self.action_space = flat_action_space(self.actions)
        # gymnax's own `step` only adds a reset after each episode, which the training loop does for itself. Any other
        # `step` or `reset` may change what happens, so it has to be called.
        self.wrapped = not (_is_gymnaxs_own(task, "step") and _is_gymnaxs_own(task, "reset"))

    def raw_reset(self, key: jax.Array, params: Any) -> tuple[Any, Any]:
        """The first observation and state, as the task gives them."""
        return (self.task.reset if self.wrapped else self.task.reset_env)(key, params)

    def reset(self, key: jax.Array, params: Any) -> tuple[jax.Array, Any]:
        """The first observation, and a state whose dtypes hold all that later steps put into it."""
        observation, state = self.raw_reset(key, params)
        state = jax.tree.map(lambda x: x if is_key(x) else jnp.asarray(x, jnp.result_type(x)), state)
        action = jax.eval_shape(self.action_space.sample, key)
        while True:  # A sum that starts as the integer 0 becomes a float, and so may what is computed from it.
            later = jax.eval_shape(functools.partial(self._raw_step, params=params), key, state, action)[1]
            earlier, state = state, jax.tree.map(_widened, state, later)
            if all(a is b for a, b in zip(jax.tree.leaves(state), jax.tree.leaves(earlier), strict=True)):
                return flat_observation(self.observations, observation), state

    def step(self, key: jax.Array, state: Any, action: Any, params: Any) -> Outcome:
        """Where the task is `wrapped`, the observation and state after an episode's end are those of a new episode."""
        observation, following, reward, done = self._raw_step(key, state, action, params)
        following = jax.tree.map(_alike, following, state)
        return Outcome(flat_observation(self.observations, observation), following, reward, done)

    def _raw_step(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, Any, Any, jax.Array]:
        step = self.task.step if self.wrapped else self.task.step_env
        # gymnax 0.0.9 gives one flag before `info`, and gymnax 1 gives two.
        observation, state, reward, *ends, _ = step(key, state, shaped_action(self.actions, action), params)
        if not self.wrapped and hasattr(self.task, "is_truncated"):
            ends.append(self.task.is_truncated(state, params))
        done = jnp.array([_scalar("end of an episode", end, bool) for end in ends]).any()
        return observation, state, _scalar("reward", reward, float), done


def limit_of(params: Any) -> Any:
    return getattr(params, "max_steps_in_episode", None)


def with_limit(params: Any, limit: Any) -> Any:
    if isinstance(limit_of(params), float) and isinstance(limit, int):
        limit = float(limit)
    if hasattr(params, "_replace"):
        return params._replace(max_steps_in_episode=limit)
    return dataclasses.replace(params, max_steps_in_episode=limit)


def endless(task: Any) -> Any:
    """A copy of the task and its wrappers in which no episode ends, so that gymnax's `step` never starts a new one."""
    if not _is_task(task):
        return task

    def step_env(self: Any, *arguments: Any, **options: Any) -> Any:
        *before, done, info = type(task).step_env(self, *arguments, **options)
        return *before, jnp.zeros(jnp.shape(done), bool), info

    # The copy equals nothing else, so that `jit` cannot take it for the original.
    members: dict[str, Any] = {"__eq__": object.__eq__, "__hash__": object.__hash__}
    if hasattr(type(task), "step_env"):
        members["step_env"] = step_env
    if hasattr(type(task), "is_truncated"):
        members["is_truncated"] = lambda *_: jnp.array(False)
    attributes = {name: endless(value) for name, value in vars(task).items()}
    return _made(type(type(task).__name__, (type(task),), members), attributes)


def allow_pickling(task: Any) -> None:
    """A wrapper forwards pickle's look-up of `__setstate__` to a task that it does not hold yet, and never returns."""
    if _is_task(task):
        cls = type(task)
        if hasattr(cls, "__getattr__") and not hasattr(cls, "__setstate__") and cls.__reduce__ is object.__reduce__:
            copyreg.pickle(cls, lambda wrapper: (_made, (type(wrapper), vars(wrapper))))
        for value in vars(task).values():
            allow_pickling(value)


def _is_task(value: Any) -> bool:
    return not isinstance(value, type) and all(hasattr(value, name) for name in ("__dict__", "step", "reset"))


def _made(cls: type, attributes: dict[str, Any]) -> Any:
    made: Any = object.__new__(cls)
    vars(made).update(attributes)
    return made


def _is_gymnaxs_own(task: Any, name: str) -> bool:
    from gymnax.environments.environment import Environment

    return not hasattr(task, name) or getattr(getattr(task, name), "__func__", None) is vars(Environment)[name]


def _widened(leaf: jax.Array, later: Any) -> jax.Array:
    if is_key(leaf):
        return leaf
    if leaf.size < later.size:
        leaf = jnp.broadcast_to(leaf, later.shape)
    dtype = jnp.result_type(leaf, later)
    return leaf if dtype == leaf.dtype else leaf.astype(dtype)


def _alike(leaf: Any, earlier: Any) -> jax.Array:
    """The leaf in the shape and dtype that it had before the step. `Calls.reset` has made those wide enough."""
    if is_key(leaf):
        return leaf
    leaf, shape = jnp.asarray(leaf, jnp.result_type(earlier)), jnp.shape(earlier)
    return leaf.reshape(shape) if leaf.size == jnp.size(earlier) else jnp.broadcast_to(leaf, shape)


def _scalar(name: str, value: Any, dtype: type) -> jax.Array:
    if not jax.tree_util.all_leaves([value]) or jnp.size(value) != 1:
        raise ValueError(
            f"A gymnax task must give one number as its {name}, but this one gives the shape "
            f"{jax.tree.map(jnp.shape, value)}. Tasks with several agents, objectives or copies are not supported"
        )
    return jnp.asarray(value, dtype).reshape(())
