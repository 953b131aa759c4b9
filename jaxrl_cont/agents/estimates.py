"""Advantages and running moments, from rollouts [steps, envs] in which some entries are padding."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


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

    def scale(self, x: jax.Array, centre: bool) -> jax.Array:
        mean, deviation = (jnp.broadcast_to(y, x.shape) for y in (self.mean, jnp.sqrt(self.variance + 1e-12)))
        return jnp.clip((x - mean if centre else x) / deviation, -10, 10)
