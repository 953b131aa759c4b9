"""The only greedy rollout: for scores, plots and backtests."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Environment, Step, setting
from jaxrl_cont.core.chance import numbered_keys
from jaxrl_cont.core.growth import log_growth
from jaxrl_cont.core.parts import Holder
from jaxrl_cont.core.stepping import check_action, observe, take_step
from jaxrl_cont.core.sums import Total
from jaxrl_cont.core.trees import as_arrays, choose
from jaxrl_cont.records import check_names

Act = Callable[[jax.Array, jax.Array], jax.Array]  # from an observation and a key to an action


class Episode(NamedTuple):
    """One episode. Past `length`, the arrays hold zeros."""

    length: Any  # []
    terminated: Any  # []
    totals: dict[str, Any]  # [] each: the sums of `step_metrics`
    states: Any  # [steps + 1, ...], the first state included
    actions: Any  # [steps, ...]
    metrics: Any  # [steps] each


class Scoring(Holder):
    """Greedy episodes in progress. They can stop after any step and go on, so that no compiled call lasts long."""

    names: tuple[str, ...]  # of the `step_metrics`
    counts: jax.Array  # [3]: the episodes finished, those of them that were truncated, and the steps of the next
    state: Any = setting(kind="traced")
    totals: Any = setting(kind="traced")  # a `Total` [1 + names] over all episodes; the first counts steps

    @property
    def episodes(self) -> jax.Array:
        return self.counts[0]

    def cleared(self, where: jax.Array) -> Self:
        return self.evolve(counts=jnp.where(where, 0, self.counts), totals=self.totals.cleared(where))


def step_metrics(env: Environment, step: Step, fraction: Any) -> dict[str, jax.Array]:
    """What one step adds to the sums of its episode."""
    check_names([*step.metrics, *(name for name in rates(env, step.metrics) if name != "reward_rate")])
    growth = {"log_growth": log_growth(fraction * step.reward)} if env.compounds else {}
    return {"return": step.reward, **step.metrics, **growth}


def rates(env: Environment, metrics: Any) -> dict[str, str]:
    """The means over steps that a task reports, each with the name of the `step_metrics` that it averages."""
    own = [name for name in metrics if name != "return" and not (env.compounds and name == "log_growth")]
    found = {"reward_rate": "return"} | ({"log_growth": "log_growth"} if env.compounds else {})
    if env.max_steps is None:  # No episode need ever end, so sums over episodes may stay missing.
        check_names([f"{name}_rate" for name in own])
        found |= {f"{name}_rate": name for name in own}
    return found


class Player:
    """Follows `act` on a task. Each episode has its own key."""

    def __init__(self, env: Environment, act: Act, fraction: Any = 1.0) -> None:
        self.env, self.act, self.fraction = env, act, fraction
        self.size, self.actions = env.observation_space.size, env.action_space

    def reset(self, key: jax.Array) -> Any:
        return as_arrays(self.env.reset(numbered_keys(key, 0)))

    def take(self, key: jax.Array, state: Any, time: Any) -> tuple[Any, jax.Array, jax.Array, dict[str, jax.Array]]:
        """The next state, the action, whether the episode terminated, and the `step_metrics`."""
        observation = observe(self.env, state, self.size)
        action = self.act(observation, numbered_keys(key, time, 1))
        check_action(self.actions, action, "`greedy`")
        step = take_step(self.env, numbered_keys(key, time, 2), state, action)
        # An action that was chosen on NaN means nothing, and neither does what it earns.
        step = step._replace(reward=jnp.where(jnp.isnan(observation).any(), jnp.nan, step.reward))
        return step.state, action, step.terminated, step_metrics(self.env, step, self.fraction)

    def start_scoring(self, key: jax.Array) -> Scoring:
        state, _, _, metrics = jax.eval_shape(lambda key: self.take(key, self.reset(key), 0), key)
        state = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), state)
        return Scoring(tuple(metrics), jnp.zeros(3, jnp.int32), state, Total.zeros((1 + len(metrics),)))

    def score(self, scoring: Scoring, key: jax.Array, episodes: int, limit: Any, allowance: Any) -> Scoring:
        """Plays on until `episodes` episodes of at most `limit` steps are finished, or for `allowance` steps."""

        def play(carry: tuple[Scoring, jax.Array]) -> tuple[Scoring, jax.Array]:
            scoring, left = carry
            finished, _, began = scoring.counts
            own_key, stop = numbered_keys(key, finished), jnp.minimum(limit, began + left)

            def step(carry: Any) -> Any:
                state, time, totals, _ = carry
                state, _, terminated, metrics = self.take(own_key, state, time)
                amounts = jnp.stack([1.0, *(metrics[name] for name in scoring.names)])
                return state, time + 1, totals.add(amounts), terminated

            start = (choose(began == 0, self.reset(own_key), scoring.state), began, scoring.totals, jnp.array(False))
            state, time, totals, terminated = jax.lax.while_loop(lambda now: (now[1] < stop) & ~now[3], step, start)
            truncated = (time >= limit) & ~terminated
            ended = terminated | truncated
            counts = scoring.counts + jnp.stack([ended, truncated, jnp.where(ended, 0, time) - began], dtype=jnp.int32)
            return scoring.evolve(counts=counts, state=state, totals=totals), left - (time - began)

        return jax.lax.while_loop(
            lambda carry: (carry[0].episodes < episodes) & (carry[1] > 0),
            play,
            (scoring, jnp.asarray(allowance, jnp.int32)),
        )[0]

    def means(self, scoring: Scoring, cut_at: Any) -> dict[str, jax.Array]:
        """The scores of finished episodes. `cut_at` is reported if any of them did not terminate."""
        (steps, *sums), truncations = scoring.totals.value, scoring.counts[1]
        totals = dict(zip(scoring.names, sums, strict=True))
        scores = {name: total / scoring.episodes for name, total in (totals | {"length": steps}).items()}
        scores |= {name: totals[source] / steps for name, source in rates(self.env, totals).items()}
        return scores | {"truncations": truncations, "cut_at": jnp.where(truncations > 0, cut_at, 0)}


def rollout(env: Environment, act: Act, key: jax.Array, fraction: Any, limit: int) -> Episode:
    """Follows `act` until the episode terminates, for `limit` steps at most, and keeps every step."""
    player = Player(env, act, fraction)
    first = player.reset(key)

    def go_on(carry: tuple[Any, Episode]) -> tuple[Any, Episode]:
        state, episode = carry
        state, action, terminated, metrics = player.take(key, state, episode.length)
        kept = jax.tree.map(lambda kept, x: kept.at[episode.length].set(x), episode[3:], (state, action, metrics))
        totals = {name: total.add(metrics[name]) for name, total in episode.totals.items()}
        return state, Episode(episode.length + 1, terminated, totals, *kept)

    def running(carry: tuple[Any, Episode]) -> jax.Array:
        return ~carry[1].terminated & (carry[1].length < limit)

    state, action, _, metrics = jax.eval_shape(player.take, key, first, 0)
    kept = jax.tree.map(lambda x: jnp.zeros((limit, *x.shape), x.dtype), (state, action, metrics))
    start = Episode(jnp.zeros((), int), jnp.array(False), dict.fromkeys(metrics, Total.zeros(())), *kept)
    episode = jax.lax.while_loop(running, go_on, (first, start))[1]
    states = jax.tree.map(lambda x, xs: jnp.concatenate([x[None], xs]), first, episode.states)
    return episode._replace(totals={name: total.value for name, total in episode.totals.items()}, states=states)
