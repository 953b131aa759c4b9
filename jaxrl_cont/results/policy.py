"""A trained policy, outside the training loop."""

import dataclasses
import functools
import uuid
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Environment
from jaxrl_cont.core.chance import seeded
from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.core.spaces import same_space
from jaxrl_cont.core.trees import from_plain
from jaxrl_cont.engine.program import refresh_constants
from jaxrl_cont.engine.shapes import shapes_of
from jaxrl_cont.evaluate import Episode, rollout
from jaxrl_cont.experiment import GREEDY_STEPS, Experiment, Lowered
from jaxrl_cont.identity import Identity, JaxSettings, is_built_in, policy_code, task_code

ROLLOUT_STEPS = 1_000_000  # A rollout keeps every step, so by default it is cut here.


@dataclasses.dataclass(frozen=True)
class _Code:
    """Which code a compiled function of a policy holds. JAX itself only compares classes and settings."""

    key: str
    expected: str | None  # the digest that the policy's code had in training
    experiment: Lowered = dataclasses.field(compare=False)

    def bind(self, experiment: Lowered) -> Any:
        """The agent, for tracing. So nothing is ever compiled under this key from code that has changed."""
        if self.expected is not None and policy_code(self.experiment) != self.expected:
            raise ValueError(
                "Your own code, or a constant that it reads, has changed since this policy was trained, so it would "
                "act differently. Undo the change, or open the saved results with load(..., check_code=False)"
            )
        return experiment.agent.bind(experiment.env).at(1.0)


class Policy:
    """Call it with one raw observation, or an array of them, for the greedy action. `parameters` are its weights."""

    def __init__(
        self, experiment: Experiment, arrays: dict[str, np.ndarray], bet_fraction: float | None, identity: Identity
    ) -> None:
        self.experiment, self._identity, lowered = experiment, identity, experiment.lower()
        self._settings = JaxSettings.current()._replace(**identity.precision)
        expected, built_in = identity.trace("policy"), is_built_in(lowered.env) and is_built_in(lowered.agent)
        self._code = _Code("" if built_in else expected or uuid.uuid4().hex, expected, lowered)
        with self._settings.applied():
            shapes = shapes_of(lowered)
            if {name: x.shape for name, x in arrays.items()} != {name: x.shape for name, x in shapes.stored.items()}:
                raise ValueError(f"The stored policy does not fit {experiment.agent!r}: its class has changed")
            self.parameters = from_plain([arrays[name].copy() for name in shapes.stored], shapes.policy)
            transform = lowered.reward
            self.fraction = float(transform.fraction(transform.init() if bet_fraction is None else bet_fraction))
            self._leaves = jax.device_put((lowered, self.parameters))
        self._size = experiment.env.observation_space.size

    def __call__(self, observation: Any) -> Any:
        return self._map("greedy", observation)

    def values(self, observation: Any) -> np.ndarray:
        """[..., outputs]: a value for each action or candidate, or one for the state, as the agent learns them."""
        return self._map("values", observation)

    def rollout(self, seed: int = 0, env: Environment | None = None, steps: int | None = None) -> Episode:
        """One greedy episode, cut to its length. `env` is another task with the same spaces.

        It stops after `steps` steps at the latest: by default 1,000,000, or 10,000 on a continuing task.
        """
        seed, steps = coerce("seed", seed, int), coerce("steps", steps, int | None)
        if not 0 <= seed < 2**32 or (steps is not None and steps < 1):
            raise ValueError(f"`seed` must lie between 0 and 2³² − 1, and `steps` above 0, not {seed} and {steps}")
        with self._settings.applied():
            if env is not None and not is_built_in(coerce("env", env, Environment).lower()):
                refresh_constants()
            task = self._own_task() if env is None else self._other_task(env)
            usual = task.horizon if task.scored_whole else GREEDY_STEPS if task.continuing else ROLLOUT_STEPS
            limit, key = min(steps or usual, task.horizon), "" if is_built_in(task) else task_code(task)
            episode = jax.device_get(_play(self._code, key, limit, *self._leaves, task, np.uint32(seed), self.fraction))
        if not (episode.terminated or steps or task.continuing or limit == task.horizon):
            warnings.warn(f"This episode was cut at step {limit:,}. Give `steps` to play on", stacklevel=2)
        states, actions, metrics = (
            jax.tree.map(lambda x, extra=extra: x[: episode.length + extra], tree)
            for tree, extra in zip(episode[3:], (1, 0, 0), strict=True)
        )
        return episode._replace(states=states, actions=actions, metrics=metrics)

    def plot(self, ax: Any = None, seed: int = 0) -> Any:
        """For a task with two observations: the value map, the policy's arrows and a greedy path."""
        from jaxrl_cont.results import maps

        return maps.value_map(self, seed, ax)

    def animate(self, ax: Any = None, seed: int = 0, max_frames: int = 200) -> Any:
        """A matplotlib animation of a greedy episode; see its `save` and `to_jshtml`."""
        from jaxrl_cont.results import maps

        return maps.animation(self.experiment.env, self.rollout(seed), max_frames, ax)

    def _own_task(self) -> Environment:
        expected = self._identity.trace("task")
        if expected is not None and task_code(self.experiment.env.lower()) != expected:
            raise ValueError(
                f"The code of {type(self.experiment.env).__name__}, or a constant that it reads, has changed since "
                "this policy was trained. To play the task as it is now, use rollout(env=policy.experiment.env)"
            )
        return self.experiment.env.for_evaluation().lower()

    def _other_task(self, env: Environment) -> Environment:
        own = self.experiment.env
        env = env.as_observed_in(own)
        ours, theirs = ((each.observation_space, each.action_space) for each in (own, env))
        if not all(map(same_space, ours, theirs)):
            raise ValueError(
                f"This policy observes {ours[0]} and acts in {ours[1]}, but the spaces of {type(env).__name__} are "
                f"{theirs[0]} and {theirs[1]}"
            )
        return env.lower()

    def _map(self, method: str, observation: Any) -> Any:
        with self._settings.applied():
            points = np.atleast_1d(np.asarray(observation, jnp.result_type(float)))
            if points.shape[-1] != self._size:
                raise ValueError(
                    f"An observation has {self._size} numbers, on the last axis; got the shape {points.shape}"
                )
            if not np.isfinite(points).all():
                raise ValueError("Observations must be finite, but these hold NaN or infinity")
            outputs = np.asarray(_apply(self._code, method, *self._leaves, points.reshape(-1, self._size)))
        return outputs.reshape(points.shape[:-1] + outputs.shape[1:])[()]

    def __repr__(self) -> str:
        return f"Policy({self.experiment.agent!r} on {self.experiment.env!r})"


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(code: _Code, method: str, experiment: Lowered, parameters: Any, points: jax.Array) -> jax.Array:
    agent = code.bind(experiment)

    def one(point: jax.Array) -> jax.Array:
        if method == "values":
            return agent.values(parameters, point)
        # Ties are broken by the observation's own bits: the same answer each time, yet no favourite action.
        bits = point.astype(jnp.float32).view(jnp.uint32)
        return agent.greedy(
            parameters, point, seeded(jnp.sum(bits * (2 * jnp.arange(len(bits), dtype=bits.dtype) + 1)))
        )

    return jax.lax.map(one, points, batch_size=min(max(len(points), 1), 1024))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _play(
    code: _Code,
    task_key: str,
    limit: int,
    experiment: Lowered,
    parameters: Any,
    env: Environment,
    seed: Any,
    fraction: Any,
) -> Episode:
    """`task_key` is not read. It is an argument so that a task whose code has changed is compiled again."""
    act = functools.partial(code.bind(experiment).greedy, parameters)
    return rollout(env, act, seeded(seed), fraction, limit)
