"""Random keys and numbers as plain arithmetic.

On a CPU each call of `jax.random` is a loop of its own, which is slow to compile and cannot be fused. The keys made
here are of JAX's usual kind, so your own parts can pass them to it.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

GOLDEN = 0x9E3779B1  # 2³² over the golden ratio: its multiples are far apart
SHUFFLE_TURNS = 24  # each leaves a number in its place with a chance of a half


def seeded(seed: Any) -> jax.Array:
    """What `jax.random.key(seed)` gives under JAX's default settings, whatever the settings are."""
    return jax.random.wrap_key_data(jnp.array([0, seed], jnp.uint32), impl="threefry2x32")


@jax.jit
def numbered_keys(key: jax.Array, numbers: Any, stream: Any = 0) -> jax.Array:
    """A fresh key for each of `numbers`: (stream, number), enciphered by `key` in a Feistel network."""
    left, right = jnp.broadcast_arrays(jnp.asarray(stream, jnp.uint32), jnp.asarray(numbers, jnp.uint32))
    for turn, word in enumerate(2 * list(jax.random.key_data(key)), 1):
        left, right = right, left ^ _scramble(right ^ (word + np.uint32(turn * GOLDEN % 2**32)))
    # Without the barrier XLA enciphers again at each use.
    return jax.random.wrap_key_data(jax.lax.optimization_barrier(jnp.stack([left, right], -1)), impl="threefry2x32")


def split(key: jax.Array, count: int = 2) -> jax.Array:
    return numbered_keys(key, np.arange(count))


def two_uniforms(key: jax.Array) -> jax.Array:
    """[2] in [0, 1). A fresh key is itself 64 random bits, so these cost no further hashing."""
    return jnp.minimum((jax.random.key_data(key)[:2] >> 1).astype(jnp.int32) * 2.0**-31, 1 - 2.0**-24).astype(float)


def uniform(key: jax.Array, shape: tuple[int, ...] = (), low: Any = 0.0, high: Any = 1.0) -> jax.Array:
    """Numbers in [low, high) with 24 random bits, from any key."""
    bits = (jnp.arange(1, math.prod(shape) + 1, dtype=jnp.uint32) * np.uint32(GOLDEN)).reshape(shape)
    for word in jax.random.key_data(key):
        bits = _scramble(bits ^ word)
    return low + (bits >> 8).astype(jnp.int32).astype(float) * ((high - low) * 2.0**-24)


def normal(key: jax.Array, shape: tuple[int, ...] = ()) -> jax.Array:
    """Standard normal numbers, by the inverse distribution function at the middles of `uniform`'s intervals."""
    return math.sqrt(2) * jax.lax.erf_inv(uniform(key, shape, -1.0, 1.0) + 2.0**-24)


def permutation(key: jax.Array, count: int) -> jax.Array:
    """The numbers below `count` in random order, by swap-or-not (Hoang, Morris and Rogaway, 2012): no sort."""

    def turn(order: jax.Array, words: jax.Array) -> tuple[jax.Array, None]:
        partner = words[0] + count - order
        partner = jnp.minimum(partner, partner - count)  # modulo `count`, as what falls below 0 becomes huge
        return jnp.where(_scramble(jnp.maximum(order, partner) ^ words[1]) & 1, partner, order), None

    words = jax.random.key_data(split(key, SHUFFLE_TURNS))
    return jax.lax.scan(turn, jnp.arange(count, dtype=jnp.uint32), words.at[:, 0].set(words[:, 0] % count))[0]


@jax.jit
def _scramble(bits: jax.Array) -> jax.Array:
    """A one-to-one hash of 32 bits, with the constants of Wellons's `triple32`."""
    for shift, factor in ((17, 0xED5AD4BB), (11, 0xAC4C1B51), (15, 0x31848BAB)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits ^ (bits >> 14)
