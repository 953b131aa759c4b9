"""Checks for users' own environments and agents, which say what is wrong."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Agent, Box, Discrete, Environment, Space, Step
from jaxrl_cont.core.stepping import (
    ConformanceError,
    action_and_extras,
    carried,
    check_action,
    explaining_tracers,
    require,
)
from jaxrl_cont.core.trees import all_finite, as_arrays, by_name, to_plain
from jaxrl_cont.envs import CartPole
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.iteration import Iteration

COPIES, STEPS = 16, 200


def check_env(env: Environment) -> None:
    """Plays random actions under `jit` and `vmap`. Raises ConformanceError at the first fault."""
    require(isinstance(env, Environment), f"{env!r} must be an instance of a subclass of jaxrl_cont.Environment")
    with _explaining("The spaces"):
        observations, actions = env.observation_space, env.action_space
    require(isinstance(observations, Box), "`observation_space` must be a jaxrl_cont.Box (is @property missing?)")
    require(isinstance(actions, Box | Discrete), "`action_space` must be a jaxrl_cont.Box or Discrete")
    key = jax.random.key(0)
    with _explaining("`reset`"):
        state = jax.jit(lambda env: as_arrays(env.reset(key)))(env)
    with _explaining("`observe`"):
        shape = jnp.shape(jax.eval_shape(lambda env, state: jnp.asarray(env.observe(state)), env, state))
    require(
        shape == (observations.size,), f"`observe` gives the shape {shape}, but the space has ({observations.size},)"
    )
    with _explaining("`step`"):
        step = jax.jit(lambda env, state, action: env.step(key, state, action))(env, state, _sample(actions, key))
    require(isinstance(step, Step), "`step` must return jaxrl_cont.Step(state, reward, terminated)")
    for name, value in {"reward": step.reward, "terminated": step.terminated, **step.metrics}.items():
        require(jnp.shape(value) == (), f"`{name}` must be a scalar, but has the shape {jnp.shape(value)}")
    require(step.terminated.dtype == bool, f"`terminated` must be a boolean, not {step.terminated.dtype}")
    carried(step.state, state, "`reset`", "`step`", exactly=True)

    def play(env: Environment, key: jax.Array) -> Any:
        def advance(carry: Any, key: jax.Array) -> Any:
            state, live = carry
            step = env.step(key, state, _sample(actions, jax.random.fold_in(key, 1)))
            following = live & jnp.logical_not(step.terminated)
            return (as_arrays(step.state), following), (env.observe(state), step.reward, live)

        start = (as_arrays(env.reset(key)), jnp.array(True))
        return jax.lax.scan(advance, start, jax.random.split(key, min(STEPS, env.horizon)))[1]

    keys = jax.random.split(key, COPIES)
    with _explaining("Under vmap, `reset` and `step`"):
        first, again = (jax.device_get(jax.jit(jax.vmap(functools.partial(play, env.lower())))(keys)) for _ in range(2))
    seen, rewards = (x[first[2]] for x in first[:2])
    require(np.isfinite(seen).all() and np.isfinite(rewards).all(), "An observation or a reward is NaN or infinite")
    pure = all(np.array_equal(a, b, equal_nan=True) for a, b in zip(first, again, strict=True))
    require(pure, "The same keys gave different episodes. Draw randomness from `key` with jax.random alone")
    if observations.strict:
        _require_inside(observations, seen, "An observation", " Widen the Box, or give it strict=False")
    worst = env.worst_reward
    require(
        worst is None or rewards.min() >= worst - 1e-5 * abs(worst),
        f"A reward of {rewards.min()} is below `worst_reward`",
    )


def check_agent(agent: Agent, env: Environment | None = None) -> None:
    """Trains briefly on `env` (CartPole by default). Raises ConformanceError at the first fault."""
    require(isinstance(agent, Agent), f"{agent!r} must be an instance of a subclass of jaxrl_cont.Agent")
    env = env or CartPole()
    experiment = Experiment(dataclasses.replace(env, max_steps=min(env.horizon, 500)), agent, steps=1000).lower()
    env, key = experiment.env, jax.random.key(0)

    def call(method: str, *arguments: Any) -> Any:
        with _explaining(f"`{method}`"):
            return jax.jit(lambda agent, *rest: getattr(agent.bind(env).at(0.0), method)(*rest))(agent, *arguments)

    state, observation = as_arrays(call("init", key)), jnp.asarray(env.observe(env.reset(key)), float)
    require(all_finite(state), "`init` gives NaN or infinity, which marks a run as diverged")
    action, _ = action_and_extras(env.action_space, call("act", state, observation, call("noise", key)))
    _require_action(env.action_space, action, "`act`")
    _require_action(env.action_space, call("greedy", call("policy", state), observation, key), "`greedy`")

    def collect(state: Any) -> Any:
        iteration = Iteration(experiment)
        draws, _ = iteration.example_draw()
        return iteration.collect(iteration.start(state, key), draws, jnp.array(True))[1]

    with _explaining("In a rollout, `act`"):
        batch = jax.jit(collect)(state)
    updated = call("update", state, batch, key)
    pair = isinstance(updated, tuple) and len(updated) == 2 and isinstance(updated[1], dict)
    require(pair, "`update` must return (state, metrics); metrics can be {}")
    carried(updated[0], state, "`init`", "`update`", exactly=True)
    require(all(jnp.shape(x) == () for x in updated[1].values()), "Each metric from `update` must be a scalar")
    require(all_finite(updated[0]), "`update` gives NaN or infinity on its first transition")
    padded = call("update", updated[0], batch._replace(valid=jnp.zeros_like(batch.valid)), key)[0]
    before, after = (by_name(to_plain(tree)) for tree in (updated[0], padded))
    changed = [name for name in before if not np.array_equal(before[name], after[name])]
    require(not changed, f"`update` changed {changed} although transition.valid was False. Multiply the step by it")


def _sample(space: Space, key: jax.Array) -> jax.Array:
    return space.sample(key) if isinstance(space, Discrete) or space.bounded else jax.random.normal(key, (space.size,))


def _require_inside(space: Box, points: Any, what: str, advice: str = "") -> None:
    slack = 1e-5 * np.minimum(space.high - space.low, 1e30)
    outside = np.any((points < space.low - slack) | (points > space.high + slack), axis=-1)
    require(not outside.any(), f"{what}, {points[outside.argmax()]}, lies outside {space}.{advice}")


def _require_action(space: Space, action: Any, source: str) -> None:
    check_action(space, action, source)
    if isinstance(space, Discrete):
        require(0 <= action < space.n, f"{source} gave the action {action}, which is not in {space}")
    else:
        require(np.ndim(action), f"{source} must give the shape (1,), not ()")
        _require_inside(space, np.asarray(action)[None], f"The action from {source}")


@contextlib.contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        with explaining_tracers(what):
            yield
    except ConformanceError:
        raise
    except Exception as error:
        raise ConformanceError(f"{what} failed with {type(error).__name__}: {error}") from error
