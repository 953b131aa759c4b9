"""Tile coding (Sutton and Barto, §9.5.4)."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.bases.counts import Counts, each, restrict, usual
from jaxrl_cont.core import Basis, Features, derived, setting


class Tiles(Basis):
    """`tilings` grids of `tiles` tiles across each dimension, with one active tile in each and no hashing.

    Tiling k is shifted by k·(1, 3, 5, …) / tilings of a tile: the asymmetric offsets of Miller and Glanz. The shift
    takes one more tile on each dimension. `tiles` left out is 8 for up to two dimensions, then 6, 4, 3 and 2.
    """

    tilings: int = setting(8, kind="traced", at_least=1)
    tiles: Counts | None = setting(None, kind="traced", at_least=1)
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
        for axis, (x, tiles) in enumerate(zip(point, counts, strict=True)):
            shift = jax.lax.rem(jnp.asarray(tiling * (2 * axis + 1)), jnp.asarray(self.tilings, int)) / self.tilings
            index += (x * tiles + shift).astype(int) * math.prod(shape[axis + 2 :])
        return Features(index, jnp.asarray(tiling < self.tilings, float))

    def _sized(self, dimensions: int) -> Self:
        return self.evolve(tiles=usual(dimensions), room=usual(dimensions)) if self.tiles is None else self
