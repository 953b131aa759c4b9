"""Pendulum-v1."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Box, Environment, Step, setting
from jaxrl_cont.core.angles import cos, sin, wrap
from jaxrl_cont.core.chance import uniform


class Pendulum(Environment):
    """Swing a pendulum up and hold it there. The state is its angle from upright, within ±π, and its velocity."""

    max_steps: int | None = 200
    gravity: float = 10.0
    mass: float = setting(1.0, above=0)
    length: float = setting(1.0, above=0)
    max_torque: float = setting(2.0, above=0)
    max_speed: float = setting(8.0, above=0)
    dt: float = setting(0.05, above=0)

    terminates: ClassVar[bool] = False

    @property
    def observation_space(self) -> Box:
        return Box((-1, -1, -self.max_speed), (1, 1, self.max_speed))

    @property
    def action_space(self) -> Box:
        return Box(-self.max_torque, self.max_torque, names=("torque",))

    @property
    def worst_reward(self) -> float:
        return -(math.pi**2 + 0.1 * max(self.max_speed, 1) ** 2 + 0.001 * self.max_torque**2)

    def reset(self, key: jax.Array) -> jax.Array:
        return uniform(key, (2,), -1, 1) * jnp.array([jnp.pi, 1.0])

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        angle, spin = state
        torque = jnp.clip(action[0], -self.max_torque, self.max_torque)
        cost = wrap(angle) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        spin += self.dt * (1.5 * self.gravity / self.length * sin(angle) + 3 * torque / (self.mass * self.length**2))
        spin = jnp.clip(spin, -self.max_speed, self.max_speed)
        # An angle that grew with each turn would lose its precision in float32.
        return Step(jnp.array([wrap(angle + self.dt * spin), spin]), -cost, jnp.array(False))

    def observe(self, state: jax.Array) -> jax.Array:
        return jnp.array([cos(state[0]), sin(state[0]), state[1]])

    def draw(self, ax: Any, state: Any = None) -> None:
        ax.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal")
        if state is not None:
            ax.plot([0, -math.sin(state[0])], [0, math.cos(state[0])], "o-", linewidth=4)
