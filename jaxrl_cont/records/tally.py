"""What the records are told about the steps of one iteration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Tally(NamedTuple):
    """Each array is a scalar or, for an agent with a rollout, has the axes [steps, envs]."""

    taken: jax.Array  # False for padding
    ended: jax.Array  # True at the last step of an episode
    summed: dict[str, jax.Array]  # metrics that add up over an episode
    averaged: dict[str, jax.Array]  # metrics that are reported as means over steps

    def columns(self, names: tuple[str, ...]) -> jax.Array:
        """[..., names], with zeros for padding. The column "length" counts steps."""
        metrics: dict[str, Any] = {"length": 1.0, **self.summed, **self.averaged}
        amounts = jnp.stack([jnp.full(self.taken.shape, metrics[name], float) for name in names], axis=-1)
        return jnp.where(self.taken[..., None], amounts, 0)

    def in_order(self, function: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> Any:
        """`jax.lax.scan` over the steps."""
        return jax.lax.scan(function, carry, inputs) if self.taken.ndim else function(carry, inputs)


def count_earlier(flags: jax.Array) -> jax.Array:
    """For each flag, how many are set before it in row-major order."""
    return jnp.cumsum(flags.ravel(), dtype=jnp.int32).reshape(flags.shape) - flags
