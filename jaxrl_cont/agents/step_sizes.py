"""Default step sizes that adapt during a run. A step size that the user gives is used as it stands."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.trees import choose

MEMORY = 10_000  # steps over which the size of a signal is measured
TINY = 1e-30  # added to a divisor that can be 0
FIRST_SHARE, LEAST_SHARE = 0.005, 0.0004  # the limits of `averaging_share`
RECENCY = 1.3  # at 1 a value is the plain mean of its targets; above 1 it forgets its initial value sooner


def averaging_share(visits: jax.Array, error: jax.Array) -> jax.Array:
    """The share of `error` that a value corrects, once its action has been taken `visits` times.

    It falls as 1 / visits, so that the value averages the noise out. It is also slightly greater for a positive error
    than for a negative one, which raises the value by about its standard error, as an upper confidence bound does.
    Otherwise bad luck can push a good but risky action below one that risks nothing, and it is rarely tried again.
    """
    share, optimism = jnp.maximum(RECENCY / (visits + RECENCY / FIRST_SHARE), LEAST_SHARE), jax.lax.rsqrt(visits + 4)
    return share * (1 + jnp.where(error > 0, optimism, -optimism))


class RunningMean(NamedTuple):
    """The mean of about the last MEMORY values. It measures a signal, so that a step size can ignore its unit."""

    steps: jax.Array  # [], values taken in so far, up to MEMORY
    mean: jax.Array  # []

    @classmethod
    def empty(cls) -> "RunningMean":
        return cls(jnp.zeros(()), jnp.zeros(()))

    def add(self, value: jax.Array, valid: jax.Array) -> "RunningMean":
        steps = jnp.minimum(self.steps + 1, MEMORY)
        return choose(valid, RunningMean(steps, self.mean + (value - self.mean) * (1 / steps)), self)
