"""A trained policy, outside the training loop."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Environment
from jaxrl_cont.core.trees import from_plain
from jaxrl_cont.engine.shapes import shapes_of
from jaxrl_cont.evaluate import Episode, rollout
from jaxrl_cont.experiment import Experiment, Lowered


class Policy:
    """Call it with one raw observation, or an array of them, for the greedy action. `parameters` are its weights."""

    def __init__(self, experiment: Experiment, arrays: dict[str, np.ndarray], bet_fraction: float | None) -> None:
        self.experiment, self._lowered = experiment, experiment.lower()
        shapes = shapes_of(self._lowered)
        if {name: x.shape for name, x in arrays.items()} != {name: x.shape for name, x in shapes.stored.items()}:
            raise ValueError(f"The stored policy does not fit {experiment.agent!r}: its class has changed")
        self.parameters = from_plain([arrays[name] for name in shapes.stored], shapes.policy)
        transform = self._lowered.reward
        self.fraction = float(transform.fraction(transform.init() if bet_fraction is None else bet_fraction))
        self._size = experiment.env.observation_space.size
        self._leaves = jax.device_put((self._lowered, self.parameters))

    def __call__(self, observation: Any) -> Any:
        return self._map("greedy", observation)

    def values(self, observation: Any) -> np.ndarray:
        """[..., outputs]: a value for each action or candidate, or one for the state, as the agent learns them."""
        return self._map("values", observation)

    def rollout(self, seed: int = 0, env: Environment | None = None) -> Episode:
        """One greedy episode, cut to its length."""
        env = env or self.experiment.env.for_evaluation()
        episode = jax.device_get(_play(*self._leaves, env.lower(), jax.random.key(seed), self.fraction))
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

    def _map(self, method: str, observation: Any) -> Any:
        points = np.atleast_1d(np.asarray(observation, jnp.result_type(float)))
        if points.shape[-1] != self._size:
            raise ValueError(f"An observation has {self._size} numbers, on the last axis; got the shape {points.shape}")
        if not np.isfinite(points).all():
            raise ValueError("Observations must be finite, but these hold NaN or infinity")
        outputs = np.asarray(_apply(method, *self._leaves, points.reshape(-1, self._size)))
        return outputs.reshape(points.shape[:-1] + outputs.shape[1:])[()]

    def __repr__(self) -> str:
        return f"Policy({self.experiment.agent!r} on {self.experiment.env!r})"


@functools.partial(jax.jit, static_argnums=0)
def _apply(method: str, experiment: Lowered, parameters: Any, points: jax.Array) -> jax.Array:
    agent = experiment.agent.bind(experiment.env).at(1.0)

    def one(point: jax.Array) -> jax.Array:
        if method == "values":
            return agent.values(parameters, point)
        # Ties are broken by the observation's own bits: the same answer each time, yet no favourite action.
        bits = point.astype(jnp.float32).view(jnp.uint32)
        return agent.greedy(
            parameters, point, jax.random.key(jnp.sum(bits * (2 * jnp.arange(len(bits), dtype=bits.dtype) + 1)))
        )

    return jax.lax.map(one, points, batch_size=min(max(len(points), 1), 1024))


@jax.jit
def _play(experiment: Lowered, parameters: Any, env: Environment, key: jax.Array, fraction: Any) -> Episode:
    agent = experiment.agent.bind(experiment.env).at(1.0)
    return rollout(env, functools.partial(agent.greedy, parameters), key, fraction, record=True)
