"""Random numbers for many steps at once, in the flat form that XLA vectorises on a CPU."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.random import threefry_2x32


def numbered_keys(seed: jax.Array, stream: int, numbers: jax.Array) -> jax.Array:
    """A fresh key for each of `numbers`, from `seed` (two 32-bit words). This is `fold_in`, ten times as fast."""
    counters = jnp.concatenate([jnp.full(len(numbers), stream, jnp.uint32), numbers.astype(jnp.uint32)])
    return jax.random.wrap_key_data(threefry_2x32(seed, counters).reshape(2, -1).T, impl="threefry2x32")


def two_uniforms(key: jax.Array) -> jax.Array:
    """[2] in [0, 1). A fresh key is itself 64 random bits, so these cost no further hashing."""
    return jnp.minimum((jax.random.key_data(key)[:2] >> 1).astype(jnp.int32) * 2.0**-31, 1 - 2.0**-24).astype(float)


def uniform(key: jax.Array, shape: tuple[int, ...] = (), low: Any = 0.0, high: Any = 1.0) -> jax.Array:
    """Numbers in [low, high) with 24 random bits, from any key. `jax.random.uniform` is a loop of its own on a CPU."""
    bits: Any = (np.arange(1, math.prod(shape) + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)).reshape(shape)
    for word in jax.random.key_data(key):
        bits = _scramble(word ^ bits)
    return low + (bits >> 8).astype(jnp.int32).astype(float) * ((high - low) * 2.0**-24)


def normal(key: jax.Array, shape: tuple[int, ...] = ()) -> jax.Array:
    """Standard normal numbers, by the inverse distribution function at the middles of `uniform`'s intervals."""
    return math.sqrt(2) * jax.lax.erf_inv(uniform(key, shape, -1.0, 1.0) + 2.0**-24)


def _scramble(bits: jax.Array) -> jax.Array:
    """A one-to-one hash of 32 bits, with the constants of Wellons's `triple32`."""
    for shift, factor in ((17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits ^ (bits >> 14)
