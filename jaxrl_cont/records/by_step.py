"""Curves with a point for each window of steps.

A point is a mean over the window's steps, so the mean of a curve does not depend on the size of its windows. For the
metrics of episodes, each step shows the latest episode that its environment has finished. That has the expectation of
one episode, whatever the number of environments. Showing the episode under way would favour long episodes, and taking
those that end in a window would favour short ones.

The steps of an environment's first episode show that episode itself, as do those of an *outsized* one: it lasts over a
tenth of the budget and far longer than those before it, which therefore say nothing about it.
"""

import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxrl_cont.core import setting
from jaxrl_cont.core.lanes import repeat
from jaxrl_cont.core.parts import Holder
from jaxrl_cont.core.sums import Table, Total
from jaxrl_cont.experiment import Budget
from jaxrl_cont.records.names import FINAL
from jaxrl_cont.records.tally import Tally, count_earlier


class UnderWay(NamedTuple):
    """The episode that each environment is playing. Positions count the steps of all environments together."""

    totals: Total  # [envs, summed]
    start: jax.Array  # [envs], its position
    latest: jax.Array  # [envs, summed], the totals of the episode before it, or zeros
    longest: jax.Array  # [], the length of the run's longest episode that was not outsized


class ByStep(Holder):
    """The first column of each table holds the weights of its means.

    `rates` has a row for each window, and one more because the window in which the last tenth begins is split there.
    `edges` has a row for each window, for the episodes that begin or end in it, and then one for the episodes that end
    in the last tenth. An episode that covers whole windows is in `spans`, once, at the first of them.
    """

    summed: tuple[str, ...]  # "length", "return", and the metrics of episodes
    averaged: tuple[str, ...]
    episodic: bool  # Each rollout is one episode in each environment.
    rates: Any = setting(kind="traced")  # a `Table` [points + 1, 1 + averaged]
    edges: Any = setting(kind="traced")  # a `Table` [points + 1, 1 + summed]
    spans: Any = setting(kind="traced")  # [envs, points, 1 + summed]; the first column is the window after the span
    under_way: Any = setting(kind="traced")

    @classmethod
    def empty(cls, budget: Budget, tally: Tally, episodic: bool) -> Self:
        summed = ("length", "return", *(name for name in tally.summed if name != "return"))
        envs, averaged = tally.taken.shape[1:], tuple(tally.averaged)
        shape = (*envs, len(summed))
        under_way = UnderWay(Total.zeros(shape), jnp.zeros(envs, jnp.int32), jnp.zeros(shape), jnp.zeros(()))
        rates, edges = (Table.zeros(budget.points + 1, 1 + len(names)) for names in (averaged, summed))
        spans = jnp.zeros((math.prod(envs), budget.points, 1 + len(summed)))
        return cls(summed, averaged, episodic, rates, edges, spans, under_way)

    def add(self, budget: Budget, steps: jax.Array, tally: Tally) -> tuple[Self, jax.Array]:
        """`steps` were taken before these. Also returns how many episodes have ended."""
        # A rollout can overshoot the budget. Its further steps count towards the last point.
        position = jnp.minimum(steps + count_earlier(tally.taken), budget.steps - 1).astype(jnp.int32)
        last_tenth = budget.steps - _tenth(budget)
        rows = _window(budget, position) + (position >= last_tenth)
        rates = self.rates.add(rows, tally.columns(("length", *self.averaged)))
        stops = position + 1
        if self.episodic:  # An environment waits for the others, and that must not give its episode more weight.
            stops = jnp.full_like(stops, jnp.max(jnp.where(tally.taken, stops, 0)))

        def finish(now: UnderWay, ended: jax.Array, stop: jax.Array) -> tuple[UnderWay, Any]:
            own, previous = now.totals.value, now.latest
            outsized = (previous[..., 0] > 0) & (stop - now.start > _tenth(budget)) & (own[..., 0] > 2 * now.longest)
            shown = jnp.where(((previous[..., 0] == 0) | outsized)[..., None], own, previous)
            longest = jnp.maximum(now.longest, jnp.max(jnp.where(ended & ~outsized, own[..., 0], 0)))
            start, latest = jnp.where(ended, stop, now.start), jnp.where(ended[..., None], own, previous)
            return UnderWay(now.totals.cleared(ended[..., None]), start, latest, longest), (now.start, shown, own)

        def enter(tables: tuple[Table, jax.Array], start: jax.Array, shown: jax.Array, own: jax.Array) -> Any:
            return _enter(budget, *tables, start, stops, shown, own, tally.ended, tally.ended & (stops > last_tenth))

        def add_up(now: UnderWay, amounts: jax.Array) -> UnderWay:
            return now._replace(totals=now.totals.add(amounts))

        amounts, tables = tally.columns(self.summed), (self.edges, self.spans)
        if tally.taken.ndim:
            under_way, episodes = jax.lax.scan(
                lambda now, step: finish(add_up(now, step[0]), *step[1:]), self.under_way, (amounts, tally.ended, stops)
            )
            edges, spans = enter(tables, *episodes)
        else:  # Most steps end no episode. A loop of one pass at most skips the work, and copies no table.

            def close(carry: tuple[UnderWay, Any]) -> tuple[UnderWay, Any]:
                now, episode = finish(carry[0], tally.ended, stops)
                return now, enter(carry[1], *episode)

            start = (add_up(self.under_way, amounts), tables)
            under_way, (edges, spans) = repeat(close, start, 1, lambda _: tally.ended)
        return self.evolve(rates=rates, edges=edges, spans=spans, under_way=under_way), tally.ended.sum(dtype=jnp.int32)

    def settle(self) -> Self:
        return self.evolve(rates=self.rates.settle(), edges=self.edges.settle())

    def curves(self, budget: Budget, steps: jax.Array) -> dict[str, jax.Array]:
        """The curves after `steps` steps, and as `<curve>.final` the mean of the last tenth of the budget."""
        names, rates = ("episode_length", "episode_return", *self.summed[2:]), self._rate_sums(budget)
        late_rate = rates[1][1 + self.averaged.index("reward_rate")] / rates[1][0]
        found: dict[str, jax.Array] = {}
        for own, (sums, final) in ((names, self._episode_sums(budget, steps, late_rate)), (self.averaged, rates)):
            for column, name in enumerate(own, 1):
                found |= {name: sums[:, column] / sums[:, 0], name + FINAL: final[column] / final[0]}
        return found

    def _rate_sums(self, budget: Budget) -> tuple[jax.Array, jax.Array]:
        sums, split = self.rates.sums(), _window(budget, budget.steps - _tenth(budget))
        is_final = (jnp.arange(len(sums)) > split)[:, None]
        early, late = jnp.where(is_final, 0, sums), jnp.where(is_final, sums, 0)
        return early[:-1] + late[1:], late.sum(axis=0)

    def _episode_sums(self, budget: Budget, steps: jax.Array, late_rate: jax.Array) -> tuple[jax.Array, jax.Array]:
        """An unfinished episode counts with what it has so far, if it is outsized already.

        The last tenth may hold no episode that counts. If its reward rate is still that of the latest finished
        episodes, those under way are taken to repeat them. Otherwise there is no final score.
        """
        totals, start, latest, _ = self.under_way
        own, lengths, stop = totals.value, latest[..., 0], jnp.minimum(steps, budget.steps)
        usual = jnp.sum(lengths**2) / jnp.sum(lengths)  # The mean length of the episode that a step lies in, or NaN.
        # Some episodes are long by chance. Only where they are long on the whole has something changed.
        outsized = (stop - start >= _tenth(budget)) & (own[..., 0] > usual) & (own[..., 0].mean() > usual)
        shown, known = jnp.where(outsized[..., None], own, latest), outsized | (lengths > 0)
        is_final = outsized & (stop == budget.steps)
        edges, spans = _enter(budget, self.edges, self.spans, start, stop, shown, own, known, is_final)
        sums, windows = edges.sums(), jnp.arange(budget.points)[None, :, None]
        # For each window, the span that began last before it, if that has not ended yet.
        spans = jnp.take_along_axis(spans, jax.lax.cummax(jnp.where(spans[..., :1] > 0, windows, 0), axis=1), axis=1)
        covering = jnp.where(windows < spans[..., :1], spans.at[..., 0].set(1), 0).sum(axis=0)
        before = jnp.insert(latest.reshape(-1, len(self.summed)).sum(axis=0), 0, jnp.sum(lengths > 0))
        repeats = (sums[-1, 0] == 0) & jnp.isclose(late_rate, before[2] / before[1], rtol=0.01, atol=0)
        return sums[:-1] + budget.window * covering, jnp.where(repeats, before, sums[-1])


def _enter(
    budget: Budget,
    edges: Table,
    spans: jax.Array,
    start: jax.Array,
    stop: jax.Array,
    shown: jax.Array,
    own: jax.Array,
    known: jax.Array,
    is_final: jax.Array,
) -> tuple[Table, jax.Array]:
    """Adds `shown` to the positions from `start` up to `stop` where it is `known`, and `own` to the final score."""
    first, last = (_window(budget, jnp.clip(x, 0, budget.steps - 1)) for x in (start, jnp.full_like(start, stop - 1)))
    head = jnp.minimum(stop - start, budget.window - (start - first * budget.window))
    tail = jnp.where(last > first, stop - last * budget.window, 0)
    rows = jnp.stack([first, last, jnp.full_like(first, budget.points)])
    weights = jnp.stack([known * head, known * tail, is_final], dtype=float)[..., None]
    terms = jnp.insert(jnp.stack([shown, shown, own]), 0, 1.0, axis=-1)
    edges = edges.add(rows, jnp.where(weights != 0, weights * terms, 0))

    covers, span = known & (last > first + 1), jnp.concatenate([last[..., None].astype(float), shown], axis=-1)
    env = jnp.broadcast_to(jnp.arange(len(spans)).reshape(first.shape[-1:]), first.shape)
    return edges, spans.at[env, first + covers].add(jnp.where(covers[..., None], span, 0), mode="promise_in_bounds")


def _window(budget: Budget, position: Any) -> jax.Array:
    return jax.lax.div(jnp.asarray(position, jnp.int32), jnp.asarray(budget.window, jnp.int32))


def _tenth(budget: Budget) -> jax.Array:
    return jax.lax.div(jnp.asarray(budget.steps, jnp.int32) + 9, jnp.int32(10))
