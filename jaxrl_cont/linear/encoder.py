"""A basis, applied to a box."""

import functools
import math

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Basis, Box, Features


class Encoder:
    """Features of the points of `space`. Points outside it count as the nearest point inside."""

    def __init__(self, basis: Basis, space: Box) -> None:
        self.basis, self.dimensions = basis, space.size
        self.low, self.scale = space.low, 1 / (space.high - space.low)
        self.shape = tuple(basis.shape(space.size))
        self.count = math.prod(self.shape)

    def __call__(self, point: jax.Array) -> Features:
        unit = jnp.nan_to_num(jnp.clip((point - self.low) * self.scale, 0, 1))
        return jax.lax.optimization_barrier(self.basis.features(unit))

    @functools.cached_property
    def layout(self) -> Features:
        """The shapes of what a call returns."""
        return jax.eval_shape(self.basis.features, jax.ShapeDtypeStruct((self.dimensions,), jnp.result_type(float)))

    def dense(self, point: jax.Array) -> jax.Array:
        index, value = self(point)
        return value if index is None else jnp.zeros(self.count).at[index].add(value)

    def step_sizes(self) -> jax.Array | None:
        return self.basis.step_sizes(self.dimensions)
