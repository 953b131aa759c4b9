"""Shibata and Kamiya's Puddle World, with continuous states and actions."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Environment, Step, setting


class PuddleWorld(Environment):
    """From `start` to the corner [goal, size]², around the pond (pond_low, pond_high)².

    An action is a heading in [0, 2π] and a distance in [0, 1], which `stride` multiplies. With `walls="stay"` a move
    that would leave the square is not made; with `"clip"` it ends at the wall. Moves along an axis land exactly on
    edges, where rounding would decide, so the square and the goal are wider by `tolerance` and the pond is narrower.
    Records `pond_landings`.
    """

    max_steps: int | None = 10_000
    size: float = setting(10.0, above=0)
    start: tuple[float, float] = setting((1.0, 1.0), at_least=0)
    goal: float = 9.0
    pond_low: float = 4.0
    pond_high: float = 6.0
    goal_reward: float = 10_000.0
    pond_reward: float = -100.0
    stride: float = setting(1.0, above=0)
    walls: Literal["stay", "clip"] = "stay"
    tolerance: float = setting(1e-4, at_least=0)

    metric: ClassVar[str] = "episode_length"
    minimize: ClassVar[bool] = True
    terminates: ClassVar[bool] = True

    @staticmethod
    def moves(headings: int = 8, distances: Sequence[float] = (0.5, 1.0)) -> np.ndarray:
        """Candidate actions: evenly spaced headings, each at every distance."""
        return np.array([(2 * np.pi * k / headings, distance) for k in range(headings) for distance in distances])

    def check(self) -> None:
        for name, value in (("start", max(self.start)), ("goal", self.goal)):
            if value > self.size:
                raise ValueError(f"PuddleWorld.{name} lies outside the square, whose size is {self.size}")

    @property
    def observation_space(self) -> Box:
        return Box((0, 0), (self.size, self.size), names=("x", "y"))

    @property
    def action_space(self) -> Box:
        return Box((0, 0), (2 * np.pi, 1), candidates=self.moves(), names=("heading", "distance"))

    @property
    def worst_reward(self) -> float:
        return min(0.0, self.pond_reward, self.goal_reward)

    def reset(self, key: jax.Array) -> jax.Array:
        return jnp.array(self.start, float)

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        heading, distance = action[0], self.stride * jnp.clip(action[1], 0, 1)
        moved = state + distance * jnp.array([jnp.cos(heading), jnp.sin(heading)])
        position = jnp.clip(moved, 0, self.size)
        if self.walls == "stay":
            position = jnp.where(jnp.all(jnp.abs(moved - position) <= self.tolerance), position, state)
        at_goal = jnp.all(position >= self.goal - self.tolerance)
        wet = jnp.all((position > self.pond_low + self.tolerance) & (position < self.pond_high - self.tolerance))
        reward = jnp.where(at_goal, self.goal_reward, jnp.where(wet, self.pond_reward, 0.0))
        return Step(position, reward, at_goal, {"pond_landings": wet})

    def draw(self, ax: Any, state: Any = None) -> None:
        for low, high, colour in ((self.pond_low, self.pond_high, "deepskyblue"), (self.goal, self.size, "red")):
            ax.fill([low, high, high, low], [low, low, high, high], fill=False, edgecolor=colour, linewidth=2)
        ax.set(xlim=(0, self.size), ylim=(0, self.size), aspect="equal")
        if state is not None:
            ax.plot(*state, "ko")
