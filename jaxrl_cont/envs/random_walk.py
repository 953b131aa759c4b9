"""The random walk of Sutton and Barto's chapters 7 and 12, for prediction."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Metrics, Step, setting


class RandomWalk(Environment):
    """A row of `states` cells, from the middle one: left (0) or right (1), with −1 and +1 for leaving at either end.

    `Triangular(states)` is a table for it. `greedy_value_error` is the root mean square, over the cells, of the
    distance to `true_values`.
    """

    max_steps: int | None = 100_000
    states: int = setting(19, at_least=2, below=2**24)  # the cell is a float32, which counts no further

    metric: ClassVar[str] = "greedy_value_error"
    minimize: ClassVar[bool] = True
    terminates: ClassVar[bool] = True

    @property
    def observation_space(self) -> Box:
        return Box(1, self.states, strict=False, names=("cell",))

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    @property
    def worst_reward(self) -> float:
        return -1.0

    def true_values(self) -> np.ndarray:
        """The value of cells 1 .. states at γ = 1, when left and right are equally likely."""
        return 2 * np.arange(1, self.states + 1) / (self.states + 1) - 1

    def reset(self, key: jax.Array) -> jax.Array:
        return jnp.array([(self.states + 1) // 2], float)

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        state = state + 2 * jnp.asarray(action, float) - 1
        reward = jnp.asarray(state[0] > self.states, float) - (state[0] < 1)
        return Step(state, reward, reward != 0)

    def assess(self, act: Callable[[Any], Any], value: Callable[[Any], Any], fraction: Any) -> Metrics:
        learned = jax.vmap(value)(jnp.arange(1.0, self.states + 1)[:, None])
        return {"value_error": jnp.sqrt(jnp.mean((learned - self.true_values()) ** 2))}
