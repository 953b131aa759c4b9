"""Choosing among actions by their values."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

FEW = 4  # up to this many values are quicker to compare one by one than as a vector


def maximum(values: jax.Array) -> jax.Array:
    """`values.max()`, taken on integers of the same order: XLA's float maximum costs several times more on a CPU."""
    if len(values) <= FEW:
        return functools.reduce(lambda a, b: jnp.where(a > b, a, b), values)
    integers = jnp.dtype(f"int{8 * values.dtype.itemsize}")

    def flip(bits: jax.Array) -> jax.Array:
        return bits ^ ((bits >> (8 * integers.itemsize - 1)) & jnp.iinfo(integers).max)

    return flip(flip(values.view(integers)).max()).view(values.dtype)


def one_of(allowed: jax.Array, uniform: jax.Array) -> jax.Array:
    """An index at which `allowed` holds, each with the same chance, given a uniform number in [0, 1)."""
    size = len(allowed)

    def draw() -> jax.Array:
        counts = jnp.cumsum(allowed)
        return jnp.minimum(jnp.sum(counts <= uniform * counts[-1]), size - 1)

    # Mostly one index is allowed. Each adds `size` plus itself, so a sum in [size, 2·size) names that single index.
    codes = jnp.where(allowed, size + np.arange(size), 0)
    code = functools.reduce(jnp.add, codes) if size <= FEW else codes.sum()
    return jax.lax.cond((size <= code) & (code < 2 * size), lambda: code - size, draw)


def best(values: jax.Array, uniform: jax.Array) -> jax.Array:
    """The index of the greatest value. Ties favour no action."""
    return one_of(values == maximum(values), uniform)


def epsilon_greedy(values: jax.Array, epsilon: jax.Array, uniform: jax.Array) -> jax.Array:
    """Any action with chance `epsilon`, and otherwise the best, given a uniform number in [0, 1)."""
    # The part of [0, 1) in which the number fell is stretched back to [0, 1), which gives a second uniform number.
    explore = uniform < epsilon
    again = jnp.where(explore, uniform, uniform - epsilon) / jnp.where(explore, epsilon, 1 - epsilon)
    anything = jnp.minimum((again * len(values)).astype(int), len(values) - 1)
    return jnp.where(explore, anything, best(values, again))


def sample(logits: jax.Array, uniform: jax.Array) -> jax.Array:
    """An index drawn from softmax(logits), given a uniform number."""
    cumulative = jnp.cumsum(jnp.exp(logits - logits.max()))
    return jnp.sum(cumulative[:-1] <= uniform * cumulative[-1])
