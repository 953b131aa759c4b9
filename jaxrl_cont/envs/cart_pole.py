"""CartPole-v1 (Barto, Sutton and Anderson, 1983)."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Box, Discrete, Environment, Step, setting
from jaxrl_cont.core.angles import sin_cos
from jaxrl_cont.core.chance import uniform


class CartPoleState(NamedTuple):
    physics: jax.Array  # [4]: position, velocity, angle, angular velocity
    time: jax.Array  # []


class CartPole(Environment):
    """Push the cart left (0) or right (1) to keep the pole up.

    A fall within the first `fall_within` steps pays `fall_reward`, and every other step `step_reward`. The defaults
    are Gymnasium's; Ito and Matsui use −0.5 and 0.05. The velocities are unbounded: the two `*_range` settings say
    how much of them the bases cover.
    """

    max_steps: int | None = 500
    gravity: float = 9.8
    cart_mass: float = setting(1.0, above=0)
    pole_mass: float = setting(0.1, above=0)
    half_length: float = setting(0.5, above=0)
    force: float = setting(10.0, at_least=0)
    dt: float = setting(0.02, above=0)
    position_limit: float = setting(2.4, above=0)
    angle_limit: float = setting(math.radians(12), above=0)
    step_reward: float = 1.0
    fall_reward: float = 1.0
    fall_within: int = setting(490, kind="traced", at_least=0)
    velocity_range: float = setting(3.0, above=0)
    angular_velocity_range: float = setting(3.5, above=0)

    terminates: ClassVar[bool] = True
    observation_settings: ClassVar[tuple[str, ...]] = ("velocity_range", "angular_velocity_range")

    @property
    def observation_space(self) -> Box:
        high = (self.position_limit, self.velocity_range, self.angle_limit, self.angular_velocity_range)
        return Box([-x for x in high], high, strict=False, names=("position", "velocity", "angle", "angular velocity"))

    @property
    def action_space(self) -> Discrete:
        return Discrete(2)

    @property
    def worst_reward(self) -> float:
        return min(self.step_reward, self.fall_reward)

    def reset(self, key: jax.Array) -> CartPoleState:
        return CartPoleState(uniform(key, (4,), -0.05, 0.05), jnp.zeros((), jnp.int32))

    def step(self, key: jax.Array, state: CartPoleState, action: jax.Array) -> Step:
        _, velocity, angle, spin = state.physics
        sin, cos = sin_cos(angle)
        mass, moment = self.cart_mass + self.pole_mass, self.pole_mass * self.half_length
        push = (jnp.where(action == 1, self.force, -self.force) + moment * spin**2 * sin) / mass
        spin_rate = (self.gravity * sin - cos * push) / (self.half_length * (4 / 3 - self.pole_mass * cos**2 / mass))
        physics = state.physics + self.dt * jnp.array(
            [velocity, push - moment * spin_rate * cos / mass, spin, spin_rate]
        )
        fallen = (jnp.abs(physics[0]) > self.position_limit) | (jnp.abs(physics[2]) > self.angle_limit)
        reward = jnp.where(fallen & (state.time < self.fall_within), self.fall_reward, self.step_reward)
        return Step(CartPoleState(physics, state.time + 1), reward, fallen)

    def observe(self, state: CartPoleState) -> jax.Array:
        return state.physics

    def draw(self, ax: Any, state: Any = None) -> None:
        ax.axhline(0, color="grey")
        ax.set(xlim=(-self.position_limit, self.position_limit), ylim=(-0.5, 3 * self.half_length), aspect="equal")
        if state is not None:
            x, _, angle, _ = state.physics
            length = 2 * self.half_length
            ax.plot([x - 0.2, x + 0.2], [0, 0], "k", linewidth=10)
            ax.plot([x, x + length * math.sin(angle)], [0, length * math.cos(angle)], "peru", linewidth=4)
