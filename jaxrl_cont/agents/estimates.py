"""Advantages and running moments, from rollouts [steps, envs] in which some entries are padding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.lanes import repeat

TILE = 64


def advantages(
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    terminated: jax.Array,
    done: jax.Array,
    gamma: Any,
    lam: Any,
) -> jax.Array:
    """Generalised advantage estimates (Schulman et al., 2016): A = δ + γλ·A′, within each episode."""
    errors = reward + jnp.where(terminated, 0, gamma * next_value) - value

    def earlier(later: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        error, ends = step
        advantage = error + jnp.where(ends, 0, gamma * lam * later)
        return advantage, advantage

    return jax.lax.scan(earlier, jnp.zeros_like(errors[0]), (errors, done), reverse=True)[1]


def masked_mean(x: jax.Array, valid: jax.Array) -> jax.Array:
    """The mean over the leading axes that `valid` has; 0 if nothing is valid."""
    mask = jnp.expand_dims(valid, range(valid.ndim, x.ndim))
    return jnp.sum(jnp.where(mask, x, 0), axis=tuple(range(valid.ndim))) / jnp.maximum(valid.sum(), 1)


def standardize(x: jax.Array, valid: jax.Array) -> jax.Array:
    centred = x - masked_mean(x, valid)
    return centred / (jnp.sqrt(masked_mean(centred**2, valid)) + 1e-8)


def sum_over_valid(function: Callable[[Any], Any], batch: Any, valid: jax.Array) -> Any:
    """`function(batch)`, which must be a sum over the valid rows, in tiles that stop after the last such row."""
    size = min(TILE, len(valid))
    padded = jax.tree.map(lambda x: jnp.pad(x, [(0, -len(x) % size)] + [(0, 0)] * (x.ndim - 1)), batch)
    end = jnp.max(jnp.where(valid, jnp.arange(1, len(valid) + 1), 0))

    def at(start: Any) -> Any:
        return function(jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, size), padded))

    def add(carry: tuple[Any, Any]) -> tuple[Any, Any]:
        return carry[0] + size, jax.tree.map(jnp.add, carry[1], at(carry[0]))

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(at, 0))
    return repeat(add, (0, zeros), len(valid), lambda carry: carry[0] < end)[1]


class Moments(NamedTuple):
    """The mean and variance of all that has been seen (Chan, Golub and LeVeque's update)."""

    weight: jax.Array  # []
    mean: jax.Array
    variance: jax.Array

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> "Moments":
        return cls(jnp.zeros(()), jnp.zeros(shape), jnp.ones(shape))

    def add(self, x: jax.Array, valid: jax.Array) -> "Moments":
        mean, weight = masked_mean(x, valid), self.weight + valid.sum()
        variance = masked_mean((x - jnp.broadcast_to(mean, x.shape)) ** 2, valid)
        share, shift = valid.sum() / jnp.maximum(weight, 1), mean - self.mean
        variance = (1 - share) * self.variance + share * variance + share * (1 - share) * shift**2
        return Moments(weight, self.mean + share * shift, variance)

    def standardize(self, x: jax.Array) -> jax.Array:
        mean, deviation = (jnp.broadcast_to(y, x.shape) for y in (self.mean, jnp.sqrt(self.variance + 1e-12)))
        return jnp.clip((x - mean) / deviation, -10, 10)

    def magnitude(self) -> jax.Array:
        """The root mean square."""
        return jnp.sqrt(self.mean**2 + self.variance + 1e-20)
