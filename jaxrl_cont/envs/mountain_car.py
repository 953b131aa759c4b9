"""MountainCar-v0 and MountainCarContinuous-v0 (Moore, 1990)."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Step, setting
from jaxrl_cont.core.angles import cos
from jaxrl_cont.core.chance import uniform

LEFT, RIGHT = -1.2, 0.6


class _Valley(Environment):
    force: float = setting(0.001, at_least=0)
    gravity: float = 0.0025
    max_speed: float = setting(0.07, above=0)
    goal: float = setting(0.5, above=LEFT, at_most=RIGHT)

    terminates: ClassVar[bool] = True

    @property
    def observation_space(self) -> Box:
        return Box((LEFT, -self.max_speed), (RIGHT, self.max_speed), names=("position", "velocity"))

    def reset(self, key: jax.Array) -> jax.Array:
        return jnp.array([uniform(key, (), -0.6, -0.4), 0.0])

    def _drive(self, state: jax.Array, throttle: jax.Array) -> tuple[jax.Array, jax.Array]:
        position, velocity = state
        velocity += throttle * self.force - self.gravity * cos(3 * position)
        velocity = jnp.clip(velocity, -self.max_speed, self.max_speed)
        position = jnp.clip(position + velocity, LEFT, RIGHT)
        velocity = jnp.where((position <= LEFT) & (velocity < 0), 0.0, velocity)
        return jnp.array([position, velocity]), (position >= self.goal) & (velocity >= 0)

    def draw(self, ax: Any, state: Any = None) -> None:
        x = np.linspace(LEFT, RIGHT, 100)
        ax.plot(x, np.sin(3 * x), "grey")
        ax.plot(self.goal, np.sin(3 * self.goal), "r^")
        if state is not None:
            ax.plot(state[0], np.sin(3 * state[0]), "ko", markersize=12)


class MountainCar(_Valley):
    """Reverse (0), coast (1) or drive (2) to swing out of a valley, at −1 a step."""

    max_steps: int | None = 200

    @property
    def action_space(self) -> Discrete:
        return Discrete(3)

    @property
    def worst_reward(self) -> float:
        return -1.0

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        state, arrived = self._drive(state, jnp.asarray(action, float) - 1)
        return Step(state, jnp.array(-1.0, float), arrived)


class MountainCarContinuous(_Valley):
    """A throttle in [−1, 1] that costs 0.1 × its square, and 100 on arrival."""

    max_steps: int | None = 999
    force: float = 0.0015
    goal: float = 0.45

    @property
    def action_space(self) -> Box:
        return Box(-1, 1, names=("throttle",))

    @property
    def worst_reward(self) -> float:
        return -0.1

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        state, arrived = self._drive(state, jnp.clip(action[0], -1, 1))
        return Step(state, 100.0 * arrived - 0.1 * action[0] ** 2, arrived)
