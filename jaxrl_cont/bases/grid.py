"""Triangular and radial basis functions on a regular grid (Shibata and Kamiya, §4.1)."""

import functools
import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.bases.counts import Counts, each, flatten, restrict
from jaxrl_cont.core import Basis, Features, setting

REACH = 6.0  # standard deviations beyond which a Gaussian is below float32's resolution (e⁻¹⁸)


class _GridBasis(Basis):
    """`n` centres on each dimension, ends included, and products of their kernels. It is compiled as a `Grid`."""

    n: Counts = setting(5, at_least=2)

    def shape(self, dimensions: int) -> tuple[int, ...]:
        return each(self.n, dimensions)

    def restrict(self, chosen: slice, dimensions: int) -> Self:
        return restrict(self, ("n",), chosen, dimensions)

    def features(self, point: jax.Array) -> Features:
        return self._grid().features(point)

    def lower(self) -> Basis:
        # A user's subclass stays as it is, because a `Grid` would not have the methods that it overrides.
        return self._grid() if type(self) in (Triangular, RBF) else self

    def _grid(self) -> "Grid":
        raise NotImplementedError


class Triangular(_GridBasis):
    """max(0, 1 − |x − c| / d), where d is the distance between centres. The features add up to 1."""

    def _grid(self) -> "Grid":
        return Grid(self.n, 1.0, False, False, self.n, 2, False, False)


class RBF(_GridBasis):
    """exp(−(x − c)² / 2σ²) with σ = width · d. If `normalized`, the features are divided by their sum."""

    width: float = setting(0.5, kind="static", at_least=0.05)
    normalized: bool = False

    def _grid(self) -> "Grid":
        window = 2 * math.ceil(REACH * self.width)
        return Grid(self.n, self.width, True, self.normalized, self.n, window, True, self.normalized)


class Grid(Basis):
    """The compiled form of `Triangular` and `RBF`. The kernel and `n` are traced, so that both share a program.

    The weights have `room` centres on each dimension, of which the first `n` are used.
    """

    n: Counts = setting(kind="traced")
    width: float = setting()
    gaussian: bool = setting(kind="traced")
    normalized: bool = setting(kind="traced")
    room: Counts = setting(kind="capacity")
    window: int = setting(kind="capacity")  # centres that can be active on one dimension
    any_gaussian: bool = setting(kind="capacity")  # if no run is Gaussian, the program omits that kernel
    any_normalized: bool = setting(kind="capacity")

    def shape(self, dimensions: int) -> tuple[int, ...]:
        return each(self.room, dimensions)

    def restrict(self, chosen: slice, dimensions: int) -> Self:
        return restrict(self, ("n", "room"), chosen, dimensions)

    def features(self, point: jax.Array) -> Features:
        shape = self.shape(len(point))
        windows = [min(self.window, room) for room in shape]
        if math.prod(shape) <= 2 * math.prod(windows):  # with half of the grid active, a dense basis is quicker
            windows = list(shape)
        firsts, kernels = zip(*map(self._kernel, point, each(self.n, len(point)), shape, windows), strict=True)
        # Without the barrier XLA evaluates the kernels again for each product.
        kernels = jax.lax.optimization_barrier(kernels)
        value = functools.reduce(lambda rest, kernel: flatten(jnp.outer(kernel, rest)), reversed(kernels))
        if tuple(windows) == shape:
            return Features(None, value)
        corner = sum(first * math.prod(shape[axis + 1 :]) for axis, first in enumerate(firsts))
        return Features(corner + np.ravel_multi_index(tuple(np.indices(windows)), shape).ravel(), value)

    def _kernel(self, x: jax.Array, n: jax.Array, room: int, window: int) -> tuple[jax.Array, jax.Array]:
        """The first centre of the window around `x`, and the kernel at each centre in it."""
        position = x * (n - 1)
        first = jnp.clip(position.astype(int) - (window // 2 - 1), 0, room - window)
        centres = first + jnp.arange(window)
        distance = jnp.abs(position - centres)
        kernel = jnp.maximum(0, 1 - distance)
        if self.any_gaussian:
            kernel = jnp.where(self.gaussian, jnp.exp(distance**2 * (-0.5 / self.width**2)), kernel)
        kernel = jnp.where(centres < n, kernel, 0)
        if self.any_normalized:
            kernel /= jnp.where(self.normalized, kernel.sum(), 1)
        return first, kernel
