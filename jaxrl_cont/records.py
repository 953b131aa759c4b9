"""Learning curves of a fixed size: each finished episode is added to one point."""

from collections.abc import Iterable
from typing import Self

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Part

RESERVED = {"seed", "episode", "step", "evaluation", "steps", "status", "length", "return", "truncations"}


class Records(Part):
    """Sums over the episodes of each point. `per_step` are the names that are reported as means over steps."""

    sums: jax.Array  # [points, 1 + names]; the first column counts episodes
    names: tuple[str, ...]
    per_step: tuple[str, ...]

    def __post_init__(self) -> None:
        own = self.names[2:]
        if taken := [
            name
            for name in own
            if name in RESERVED or own.count(name) > 1 or name.startswith(("greedy_", "evaluation_", "episode_"))
        ]:
            raise ValueError(f"The metric name {taken[0]!r} is taken. Give it another")

    @classmethod
    def empty(cls, points: int, metrics: Iterable[str], per_step: Iterable[str]) -> Self:
        names = ("length", "return", *metrics)
        return cls(jnp.zeros((points, 1 + len(names))), names, tuple(per_step))

    def add(self, point: jax.Array, ended: jax.Array, totals: jax.Array) -> Self:
        """Adds the `totals` [..., names] of each episode that has `ended` to its `point`."""
        rows = jnp.where(ended[..., None], jnp.concatenate([jnp.ones_like(totals[..., :1]), totals], axis=-1), 0)
        point = jnp.minimum(point, len(self.sums) - 1).astype(jnp.uint32)
        return self.evolve(sums=self.sums.at[point].add(rows, mode="promise_in_bounds"))

    def curves(self) -> dict[str, jax.Array]:
        """Means for each point; NaN where no episode ended."""
        episodes, steps = self.sums[:, :1], self.sums[:, 1:2]
        means = self.sums[:, 1:] / jnp.where(
            jnp.array([[name in self.per_step for name in self.names]]), steps, episodes
        )
        return dict(zip(("episode_length", "episode_return", *self.names[2:]), means.T, strict=True))
