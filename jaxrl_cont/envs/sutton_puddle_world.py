"""The Puddle World of Sutton (1996)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Step, setting
from jaxrl_cont.core.chance import normal, uniform

MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
PUDDLES = np.array([[(0.1, 0.75), (0.45, 0.75)], [(0.45, 0.4), (0.45, 0.8)]])  # [puddle, end, axis]


class SuttonPuddleWorld(Environment):
    """Left, right, down or up on the unit square, until x + y > 1.9.

    A step costs 1 + `penalty` × the greatest depth in a puddle where it lands. The puddles are all points within
    `radius` of the segments in `PUDDLES`. Episodes start anywhere outside the goal, unless `start` is given.
    """

    stride: float = setting(0.05, above=0)
    noise: float = setting(0.01, at_least=0)
    radius: float = setting(0.1, at_least=0)
    penalty: float = setting(400.0, at_least=0)
    start: tuple[float, float] | None = setting(None, at_least=0, at_most=1)

    terminates: ClassVar[bool] = True

    @property
    def observation_space(self) -> Box:
        return Box((0, 0), (1, 1), names=("x", "y"))

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(MOVES))

    @property
    def worst_reward(self) -> float:
        return -1 - self.penalty * self.radius

    def reset(self, key: jax.Array) -> jax.Array:
        if self.start is not None:
            return jnp.array(self.start, float)
        position = uniform(key, (2,))
        return jnp.where(position.sum() > 1.9, 1 - position, position)

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        move = self.stride * jnp.asarray(MOVES, float)[action] + self.noise * normal(key, (2,))
        position = jnp.clip(state + move, 0, 1)
        nearest = jnp.clip(position[None], PUDDLES[:, 0], PUDDLES[:, 1])  # each segment runs along an axis
        depth = jnp.maximum(0, self.radius - jnp.linalg.norm(position[None] - nearest, axis=1).min())
        return Step(position, -1 - self.penalty * depth, position.sum() > 1.9)

    def draw(self, ax: Any, state: Any = None) -> None:
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 101)] * 2), axis=-1)
        distance = np.min([np.linalg.norm(grid - np.clip(grid, *ends), axis=-1) for ends in PUDDLES], axis=0)
        ax.contour(grid[..., 0], grid[..., 1], distance, [self.radius], colors="deepskyblue")
        ax.plot([0.9, 1], [1, 0.9], color="red")
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
        if state is not None:
            ax.plot(*state, "ko")
