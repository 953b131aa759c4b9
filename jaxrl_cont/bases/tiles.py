"""Tile coding (Sutton and Barto, §9.5.4)."""

import itertools
import math
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.bases.counts import Counts, each, restrict, usual
from jaxrl_cont.core import Basis, Features, derived, setting
from jaxrl_cont.linear.encoder import nan_unless_finite


class Tiles(Basis):
    """`tilings` grids of `tiles` tiles across each dimension, with one active tile in each and no hashing.

    Tiling k is shifted by k·(1, 3, 5, …) / tilings of a tile: the asymmetric offsets of Miller and Glanz. Odd numbers
    that share a factor with `tilings` are skipped, so that on every axis each tiling has an offset of its own.
    `offsets="odd"` skips none, which makes a difference only if `tilings` is not a power of two.

    The shift takes one more tile on each dimension. `tiles` left out is 8 for up to two dimensions, then 6, 4, 3 and 2.
    """

    tilings: int = setting(8, kind="traced", at_least=1)
    tiles: Counts | None = setting(None, kind="traced", at_least=1)
    offsets: Literal["coprime", "odd"] = "coprime"
    layers: int = derived()
    room: Counts | None = derived()

    def derive(self) -> dict[str, Any]:
        return {"layers": self.tilings, "room": self.tiles}

    def shape(self, dimensions: int) -> tuple[int, ...]:
        return (self.layers, *(tiles + 1 for tiles in each(self._sized(dimensions).room, dimensions)))

    def restrict(self, chosen: slice, dimensions: int) -> Self:
        return restrict(self._sized(dimensions), ("tiles", "room"), chosen, dimensions)

    def features(self, point: jax.Array) -> Features:
        shape, tiling = self.shape(len(point)), np.arange(self.layers)
        index = jnp.asarray(tiling * math.prod(shape[1:]))
        counts = each(self._sized(len(point)).tiles, len(point))
        # `tilings` is traced, so its strides are looked up among those of every count that there is room for.
        strides = jnp.asarray([self._strides(count + 1, len(point)) for count in range(self.layers)])[self.tilings - 1]
        for axis, (x, tiles) in enumerate(zip(point, counts, strict=True)):
            shift = jax.lax.rem(tiling * strides[axis], jnp.asarray(self.tilings, int)) / self.tilings
            place = x * tiles + shift
            # The last tile also takes NaN, and a sum that has been rounded up beyond it.
            index += jnp.where(place < tiles, place, tiles).astype(int) * math.prod(shape[axis + 2 :])
        return Features(index, jnp.asarray(tiling < self.tilings, float) + nan_unless_finite(point))

    def _strides(self, tilings: int, dimensions: int) -> list[int]:
        """For each axis, how far a tiling is shifted from the one before, in units of 1 / `tilings` of a tile."""
        usable = (odd for odd in itertools.count(1, 2) if self.offsets == "odd" or math.gcd(odd, tilings) == 1)
        return list(itertools.islice(usable, dimensions))

    def _sized(self, dimensions: int) -> Self:
        return self.evolve(tiles=usual(dimensions), room=usual(dimensions)) if self.tiles is None else self
