"""Repeated gambles whose growth rates are known exactly."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Box, Discrete, Environment, Metrics, Step, setting
from jaxrl_cont.core.chance import uniform
from jaxrl_cont.core.growth import log_growth

MATSUI_WHEELS = ((-1.0, 0.0, 0.0, 1.0, 1.0, 2.0), (-0.5, 0.0, 0.0, 0.5, 0.5, 1.0))


class _Gamble(Environment):
    """One state, and rewards that are rates of return."""

    max_steps: int | None = 100

    compounds: ClassVar[bool] = True
    metric: ClassVar[str] = "greedy_log_growth"
    terminates: ClassVar[bool] = False

    @property
    def observation_space(self) -> Box:
        return Box(0, 1)

    def reset(self, key: jax.Array) -> jax.Array:
        return jnp.zeros(1)


class Wheels(_Gamble):
    """Spin one of several wheels. `returns` lists each wheel's equally likely slots; the default is Matsui's pair.

    `greedy_wheel` is the wheel chosen, and `greedy_log_growth` its exact growth rate.
    """

    returns: tuple[tuple[float, ...], ...] = setting(MATSUI_WHEELS, at_least=-1)

    def check(self) -> None:
        if not (self.returns and all(self.returns)):
            raise ValueError("Wheels.returns needs at least one wheel, and at least one slot on each")

    @property
    def action_space(self) -> Discrete:
        return Discrete(len(self.returns))

    @property
    def worst_reward(self) -> float:
        return min(map(min, self.returns))

    def growth(self, f: Any = 1.0) -> jax.Array:
        """E log(1 + R·f) for each wheel."""
        return jnp.array([log_growth(f * jnp.array(slots)).mean() for slots in self.returns])

    def optimum(self, f: float = 1.0) -> tuple[int, float]:
        """The wheel that grows fastest at `f`, and its growth rate."""
        growth = np.asarray(self.growth(f))
        return int(growth.argmax()), float(growth.max())

    def best_fraction(self, wheel: int) -> float:
        """The f at which a wheel grows fastest."""
        slots = np.array(self.returns[wheel])
        return _kelly(slots, np.ones_like(slots), 1.0)

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        spin = uniform(key)
        rates = jnp.array([jnp.array(slots)[(spin * len(slots)).astype(int)] for slots in self.returns])
        return Step(state, rates[action], jnp.array(False))

    def assess(self, act: Callable[[Any], Any], value: Callable[[Any], Any], fraction: Any) -> Metrics:
        wheel = act(jnp.zeros(1))
        return {"wheel": wheel, "log_growth": self.growth(fraction)[wheel]}


class Bet(_Gamble):
    """Stake a share of wealth, from `min_stake` to `max_stake`, on a lottery. The reward is stake × return.

    Only stake × f counts, so use `Compound(f=1)`. Equal `min_stake` and `max_stake` fix the stake, which leaves the
    choice to a learned bet fraction. `greedy_stake` is the stake chosen, and `greedy_log_growth` its exact growth rate.
    """

    returns: tuple[float, ...] = setting((1.0, -1.0), at_least=-1)
    probabilities: tuple[float, ...] = setting((0.6, 0.4), above=0, at_most=1)
    max_stake: float = setting(0.99, above=0)
    min_stake: float = setting(0.0, at_least=0)

    def check(self) -> None:
        if len(self.returns) != len(self.probabilities):
            raise ValueError(f"Bet has {len(self.returns)} returns but {len(self.probabilities)} probabilities")
        if abs(sum(self.probabilities) - 1) > 1e-6:
            raise ValueError(f"Bet.probabilities add up to {sum(self.probabilities):g}, not 1")
        if self.min_stake > self.max_stake:
            raise ValueError(f"Bet.min_stake ({self.min_stake}) is above max_stake ({self.max_stake})")

    @property
    def action_space(self) -> Box:
        return Box(0, self.max_stake, names=("stake",))

    @property
    def worst_reward(self) -> float:
        return min(min(self.returns) * stake for stake in (self.min_stake, self.max_stake))

    def growth(self, stake: Any, f: Any = 1.0) -> jax.Array:
        """E log(1 + R·stake·f), for one stake or an array of them."""
        outcomes = zip(self.returns, self.probabilities, strict=True)
        return jnp.asarray(sum(chance * log_growth(f * rate * jnp.asarray(stake)) for rate, chance in outcomes))

    def optimum(self, f: float = 1.0) -> tuple[float, float]:
        """The stake that grows fastest at `f`, and its growth rate."""
        stake = _kelly(f * np.array(self.returns), np.array(self.probabilities), self.max_stake)
        stake = max(stake, self.min_stake)
        return stake, float(self.growth(stake, f))

    def step(self, key: jax.Array, state: jax.Array, action: jax.Array) -> Step:
        outcome = jnp.sum(uniform(key) >= jnp.cumsum(jnp.array(self.probabilities))[:-1])
        return Step(state, self._stake(action) * jnp.array(self.returns)[outcome], jnp.array(False))

    def assess(self, act: Callable[[Any], Any], value: Callable[[Any], Any], fraction: Any) -> Metrics:
        stake = self._stake(act(jnp.zeros(1)))
        return {"stake": stake, "log_growth": self.growth(stake, fraction)}

    def _stake(self, action: jax.Array) -> jax.Array:
        return jnp.clip(action[0], self.min_stake, self.max_stake)


def _kelly(rates: np.ndarray, chances: np.ndarray, limit: float) -> float:
    """The share in [0, limit] that maximises Σ chance · log(1 + rate · share)."""
    from scipy.optimize import brentq

    def slope(share: float) -> float:
        return float(np.sum(chances * rates / (1 + rates * share)))

    limit = min(limit, (1 - 1e-12) / max(-rates.min(), 1e-12))
    return 0.0 if slope(0) <= 0 else limit if slope(limit) >= 0 else brentq(slope, 0, limit)
