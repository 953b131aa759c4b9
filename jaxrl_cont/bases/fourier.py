"""The Fourier basis (Konidaris, Osentoski and Thomas, 2011)."""

import functools
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp

from jaxrl_cont.bases.counts import Counts, each, flatten, restrict, usual
from jaxrl_cont.core import Basis, Features, angles, derived, setting


class Fourier(Basis):
    """cos(π c·x) for every vector c of whole numbers from 0 to `order`.

    If `scaled`, the step size of feature c is α / ‖c‖, and α for the constant. `order` left out is 5 for up to three
    dimensions, then 3, 2 and 1.
    """

    order: Counts | None = setting(None, kind="traced", at_least=0)
    scaled: bool = True
    room: Counts | None = derived()

    signed: ClassVar[bool] = True

    def derive(self) -> dict[str, Any]:
        return {"room": self.order}

    def shape(self, dimensions: int) -> tuple[int, ...]:
        return tuple(order + 1 for order in each(self._sized(dimensions).room, dimensions))

    def restrict(self, chosen: slice, dimensions: int) -> Self:
        return restrict(self._sized(dimensions), ("order", "room"), chosen, dimensions)

    def features(self, point: jax.Array) -> Features:
        # The angle-sum rule needs a sine and a cosine for each dimension and frequency, not one for each feature.
        waves, orders = [], each(self._sized(len(point)).order, len(point))
        for x, order, size in zip(point, orders, self.shape(len(point)), strict=True):
            frequency = jnp.arange(size)
            angle, used = jnp.pi * x * frequency, frequency <= order
            waves.append((used * angles.cos(angle), used * angles.sin(angle)))
        cos, _ = functools.reduce(_add_angles, reversed(waves))
        return Features(None, cos)

    def step_sizes(self, dimensions: int) -> jax.Array | None:
        if not self.scaled:
            return None
        return 1 / jnp.maximum(1, jnp.linalg.norm(jnp.indices(self.shape(dimensions), float), axis=0).ravel())

    def _sized(self, dimensions: int) -> Self:
        order = min(5, usual(dimensions) - 1)
        return self.evolve(order=order, room=order) if self.order is None else self


def _add_angles(inner: tuple[jax.Array, jax.Array], outer: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    (cos_b, sin_b), (cos_a, sin_a) = jax.lax.optimization_barrier((inner, outer))
    cos, sin = jnp.outer(cos_a, cos_b) - jnp.outer(sin_a, sin_b), jnp.outer(sin_a, cos_b) + jnp.outer(cos_a, sin_b)
    return flatten(cos), flatten(sin)
