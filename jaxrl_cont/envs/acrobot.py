"""Acrobot-v1, with the dynamics of Sutton and Barto's book."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Step, setting
from jaxrl_cont.core.angles import cos, sin, wrap
from jaxrl_cont.core.chance import uniform


class Acrobot(Environment):
    """A torque of −1, 0 or 1 at the middle joint must swing the tip one link above the pivot, at −1 a step.

    The state is two angles and their velocities. The observation is Gymnasium's (cosine and sine of each angle, then
    the velocities), or with `angles=True` the state itself, which spares a basis two dimensions.
    """

    max_steps: int | None = 500
    gravity: float = 9.8
    length: float = setting(1.0, above=0)  # the length of the first link
    masses: tuple[float, float] = setting((1.0, 1.0), above=0)
    centres: tuple[float, float] = setting((0.5, 0.5), above=0)  # from each joint to its centre of mass
    inertia: float = setting(1.0, above=0)
    torque: float = setting(1.0, at_least=0)
    max_speeds: tuple[float, float] = setting((4 * math.pi, 9 * math.pi), above=0)
    dt: float = setting(0.2, above=0)
    angles: bool = False

    terminates: ClassVar[bool] = True
    observation_settings: ClassVar[tuple[str, ...]] = ("angles",)

    @property
    def observation_space(self) -> Box:
        high = [*([math.pi] * 2 if self.angles else [1.0] * 4), *self.max_speeds]
        return Box([-x for x in high], high)

    @property
    def action_space(self) -> Discrete:
        return Discrete(3)

    @property
    def worst_reward(self) -> float:
        return -1.0

    def reset(self, key: jax.Array) -> jax.Array:
        return uniform(key, (4,), -0.1, 0.1)

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        torque = self.torque * (jnp.asarray(action, float) - 1)
        k1 = self._rates(state, torque)  # one step of Runge and Kutta's fourth-order method
        k2 = self._rates(state + self.dt / 2 * k1, torque)
        k3 = self._rates(state + self.dt / 2 * k2, torque)
        k4 = self._rates(state + self.dt * k3, torque)
        moved = state + self.dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        angles, limit = wrap(moved[:2]), jnp.array(self.max_speeds)
        above = -cos(angles[0]) - cos(angles[0] + angles[1]) > 1
        return Step(jnp.concatenate([angles, jnp.clip(moved[2:], -limit, limit)]), jnp.asarray(above, float) - 1, above)

    def _rates(self, state: jax.Array, torque: jax.Array) -> jax.Array:
        angle1, angle2, spin1, spin2 = state
        (mass1, mass2), (centre1, centre2) = self.masses, self.centres
        coupling = mass2 * self.length * centre2
        along, across = coupling * cos(angle2), coupling * sin(angle2)
        outer = mass2 * centre2**2 + self.inertia
        whole = mass1 * centre1**2 + self.inertia + mass2 * self.length**2 + outer + 2 * along
        mixed = outer + along
        pull2 = mass2 * centre2 * self.gravity * sin(angle1 + angle2)
        pull1 = (mass1 * centre1 + mass2 * self.length) * self.gravity * sin(angle1) + pull2
        pull1 -= across * spin2 * (spin2 + 2 * spin1)
        rate2 = (torque + mixed / whole * pull1 - across * spin1**2 - pull2) / (outer - mixed**2 / whole)
        return jnp.array([spin1, spin2, -(mixed * rate2 + pull1) / whole, rate2])

    def observe(self, state: jax.Array) -> jax.Array:
        if self.angles:
            return state
        return jnp.array([cos(state[0]), sin(state[0]), cos(state[1]), sin(state[1]), *state[2:]])

    def draw(self, ax: Any, state: Any = None) -> None:
        ax.axhline(1, color="grey")
        ax.set(xlim=(-2.2, 2.2), ylim=(-2.2, 2.2), aspect="equal")
        if state is not None:
            angles = np.cumsum(state[:2])
            ax.plot([0, *np.cumsum(np.sin(angles))], [0, *np.cumsum(-np.cos(angles))], "o-", linewidth=4)
