"""Reward transforms. Each works with any agent."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Environment, Metrics, Transform, setting
from jaxrl_cont.core.growth import log_growth

__all__ = ["Compound", "Identity", "LearnedCompound", "Scale"]


class Identity(Transform):
    """The reward as it is. `f` is the share of wealth at stake, which only recorded growth depends on."""

    f: float = setting(1.0, above=0)

    def lower(self) -> Transform:
        return _Fixed(1.0, self.f, False, False)


class Scale(Transform):
    """c · reward. `f` is as in `Identity`."""

    c: float
    f: float = setting(1.0, above=0)

    def lower(self) -> Transform:
        return _Fixed(self.c, self.f, False, False)


class Compound(Transform):
    """log(1 + f·R) with R = scale · reward (Matsui, Goto, Izumi and Chen, 2011).

    `f` is the share of wealth handed to the policy, and `scale` turns rewards into rates of return.
    """

    f: float = setting(above=0)
    scale: float = setting(1.0, above=0)

    def accept(self, env: Environment) -> None:
        _rule_out_ruin(self, "f", env)

    def lower(self) -> Transform:
        return _Fixed(self.f * self.scale, self.f * self.scale, True, True)


class LearnedCompound(Transform):
    """`Compound` whose f starts at `f` and climbs the gradient of log(1 + f·R): f += rate · R / (1 + f·R).

    f stays within [min_f, max_f], and is recorded as `bet_fraction`. At f = 0 the agent would see no reward at all,
    and could never find a policy worth a bet; hence `min_f`.
    """

    f: float = setting(0.5, above=0)
    scale: float = setting(1.0, above=0)
    rate: float = setting(0.0005, at_least=0)
    min_f: float = setting(0.01, at_least=0)
    max_f: float = setting(0.99, above=0)

    def check(self) -> None:
        if not self.min_f <= self.f <= self.max_f:
            raise ValueError(f"LearnedCompound.f must lie within [{self.min_f}, {self.max_f}], not at {self.f}")

    def accept(self, env: Environment) -> None:
        _rule_out_ruin(self, "max_f", env)

    def init(self) -> jax.Array:
        return jnp.asarray(self.f, float)

    def apply(self, state: jax.Array, reward: jax.Array) -> jax.Array:
        return log_growth(self.fraction(state) * reward)

    def update(self, state: jax.Array, reward: jax.Array, valid: jax.Array) -> jax.Array:
        rate = self.scale * reward
        slope = jnp.sum(jnp.where(valid, rate / (1 + state * rate), 0))
        return jnp.clip(state + self.rate * slope, self.min_f, self.max_f)

    def fraction(self, state: jax.Array) -> jax.Array:
        return state * self.scale

    def metrics(self, state: jax.Array) -> Metrics:
        return {"bet_fraction": state}


class _Fixed(Transform):
    """What the three fixed transforms lower to, so that they share a program."""

    factor: float
    share: float
    logarithm: bool = setting(kind="traced")
    any_logarithm: bool = setting(kind="capacity")

    @property
    def can_ruin(self) -> bool:
        return self.any_logarithm

    def apply(self, state: Any, reward: jax.Array) -> jax.Array:
        scaled = self.factor * reward
        return jnp.where(self.logarithm, log_growth(scaled), scaled) if self.any_logarithm else scaled

    def fraction(self, state: Any) -> Any:
        return self.share


def _rule_out_ruin(transform: Compound | LearnedCompound, name: str, env: Environment) -> None:
    f, worst = getattr(transform, name), env.worst_reward
    if worst is None or 1 + f * transform.scale * worst > 1e-7:  # nearer than this is 0 in float32
        return
    safe = min(1.0, 0.99 / f) / -worst
    raise ValueError(
        f"{transform!r} can be ruined on {type(env).__name__}: its worst reward is {worst:g}, so "
        f"1 + {name}·scale·reward reaches {1 + f * transform.scale * worst:.3g}. "
        f"scale={safe:.3g} would do, or a smaller {name}"
    )
