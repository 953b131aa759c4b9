"""Curves with a point for each episode."""

import math
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxrl_cont.core import setting
from jaxrl_cont.core.parts import Holder
from jaxrl_cont.core.sums import Total
from jaxrl_cont.experiment import Budget
from jaxrl_cont.records.tally import Tally, count_earlier


class ByEpisode(Holder):
    """Episodes are numbered in the order in which they start. In the order of their ends, short ones would lead."""

    sums: jax.Array  # [points, names], zeros until the episode has ended
    numbers: jax.Array  # [envs], of the episodes under way
    started: jax.Array  # []
    names: tuple[str, ...]  # "length", "return", and the metrics
    averaged: tuple[str, ...]  # those of `names` that are reported as means over steps
    totals: Any = setting(kind="traced")  # a `Total` [envs, names] of the episodes under way

    @classmethod
    def empty(cls, budget: Budget, tally: Tally) -> Self:
        envs, averaged = tally.taken.shape[1:], tuple(name for name in tally.averaged if name != "reward_rate")
        names = ("length", "return", *(name for name in tally.summed if name != "return"), *averaged)
        numbers, started = jnp.arange(math.prod(envs), dtype=jnp.int32).reshape(envs), jnp.int32(math.prod(envs))
        sums, totals = jnp.zeros((budget.points, len(names))), Total.zeros((*envs, len(names)))
        return cls(sums, numbers, started, names, averaged, totals)

    def add(self, budget: Budget, steps: jax.Array, tally: Tally) -> tuple[Self, jax.Array]:
        """Also returns how many of the budget's episodes have ended."""

        def accumulate(carry: tuple[Total, jax.Array], step: Any) -> Any:
            amounts, ended, following = step
            totals, numbers = carry[0].add(amounts), carry[1]
            return (totals.cleared(ended[..., None]), jnp.where(ended, following, numbers)), (totals.value, numbers)

        steps_taken = (tally.columns(self.names), tally.ended, self.started + count_earlier(tally.ended))
        (totals, numbers), (so_far, points) = tally.in_order(accumulate, (self.totals, self.numbers), steps_taken)
        kept = tally.ended & (points < budget.episodes)
        rows = self.sums.at[jnp.minimum(points, len(self.sums) - 1).astype(jnp.uint32)]
        sums = rows.add(jnp.where(kept[..., None], so_far, 0), mode="promise_in_bounds")
        started = self.started + tally.ended.sum(dtype=jnp.int32)
        return self.evolve(sums=sums, totals=totals, numbers=numbers, started=started), kept.sum(dtype=jnp.int32)

    def settle(self) -> Self:
        return self

    def curves(self, budget: Budget, steps: jax.Array) -> dict[str, jax.Array]:
        """NaN from the first episode that has not ended, as the later ones that have are the shorter ones."""
        whole = jnp.arange(len(self.sums)) < jnp.minimum(self.numbers.min(), jnp.asarray(budget.episodes))
        sums = dict(zip(self.names, jnp.where(whole[:, None], self.sums, jnp.nan).T, strict=True))
        length, reward = sums.pop("length"), sums.pop("return")
        metrics = {name: total / length if name in self.averaged else total for name, total in sums.items()}
        return {"episode_length": length, "episode_return": reward, "reward_rate": reward / length, **metrics}
