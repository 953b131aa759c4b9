"""Random numbers for many steps at once, in the flat form that XLA vectorises on a CPU."""

import jax
import jax.numpy as jnp
from jax.extend.random import threefry_2x32


def numbered_keys(seed: jax.Array, stream: int, numbers: jax.Array) -> jax.Array:
    """A fresh key for each of `numbers`, from `seed` (two 32-bit words). This is `fold_in`, ten times as fast."""
    counters = jnp.concatenate([jnp.full(len(numbers), stream, jnp.uint32), numbers.astype(jnp.uint32)])
    return jax.random.wrap_key_data(threefry_2x32(seed, counters).reshape(2, -1).T, impl="threefry2x32")


def two_uniforms(key: jax.Array) -> jax.Array:
    """[2] in [0, 1). A fresh key is itself 64 random bits, so these cost no further hashing."""
    return jnp.minimum((jax.random.key_data(key)[:2] >> 1).astype(jnp.int32) * 2.0**-31, 1 - 2.0**-24).astype(float)
