"""A basis, applied to a box."""

import functools
import math

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Basis, Box, Features


class Encoder:
    """Features of the points of `space`.

    A point outside the space counts as the nearest point inside, and a dimension whose bounds are equal maps to 0.
    A point that is NaN or infinite gives features that are NaN, so a run that learns from them diverges. So does an
    index that is out of range. The indices that are returned are always safe to use without a check of bounds.
    """

    def __init__(self, basis: Basis, space: Box) -> None:
        self.basis, self.dimensions = basis, space.size
        width = space.high - space.low
        self.low, self.varies = space.low, width > 0
        self.scale = self.varies / (width + ~self.varies)
        self.shape = tuple(basis.shape(space.size))
        self.count = math.prod(self.shape)
        self.built_in = type(basis).__module__.startswith("jaxrl_cont.")

    def __call__(self, point: jax.Array) -> Features:
        if jnp.size(point) != self.dimensions:
            raise ValueError(f"An observation has {jnp.size(point)} numbers, but its Box has {self.dimensions}")
        unit = (point - self.low) * self.scale
        # A built-in basis gives NaN features and safe indices at a NaN point, which is quicker than the checks below.
        # So it gets NaN for a number that is not finite, where a user's basis gets 0 or 1.
        zero = 0.0 * point if self.built_in else 0.0
        unit = jnp.where(unit > 0, jnp.where(unit < 1, unit, zero + 1), zero)
        if self.built_in:
            return jax.lax.optimization_barrier(self.basis.features(unit))
        (index, value), fault = self.basis.features(unit), nan_unless_finite(point)
        if index is not None:
            safe = jnp.clip(jnp.asarray(index, int), 0, self.count - 1)
            index, fault = safe, jnp.where(jnp.all(safe == index), fault, jnp.nan)
        return jax.lax.optimization_barrier(Features(index, jnp.asarray(value, float) + fault))

    @functools.cached_property
    def layout(self) -> Features:
        """The shapes and dtypes of what a call returns."""
        return jax.eval_shape(self.__call__, jax.ShapeDtypeStruct((self.dimensions,), jnp.result_type(float)))

    def dense(self, point: jax.Array) -> jax.Array:
        index, value = self(point)
        return value if index is None else jnp.zeros(self.count).at[index].add(value)

    def step_sizes(self) -> jax.Array | None:
        return self.basis.step_sizes(self.dimensions)


def nan_unless_finite(point: jax.Array) -> jax.Array:
    """0 if every number in `point` is finite, and NaN otherwise."""
    return functools.reduce(jnp.add, 0.0 * jnp.ravel(point))
