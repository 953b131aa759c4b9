"""The only greedy rollout: for scores, plots and backtests."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Agent, Environment, Step
from jaxrl_cont.core.chance import numbered_keys, split
from jaxrl_cont.core.growth import log_growth
from jaxrl_cont.core.trees import as_arrays, like


class Episode(NamedTuple):
    """One episode. Past `length`, the arrays hold zeros."""

    length: Any  # []
    terminated: Any  # []
    totals: dict[str, Any]  # [] each: the sums of `step_metrics`
    states: Any  # [steps + 1, ...], the first state included; None if not recorded
    actions: Any  # [steps, ...]
    metrics: Any  # [steps] each


def step_metrics(env: Environment, step: Step, fraction: Any) -> dict[str, jax.Array]:
    """What one step adds to the sums of its episode."""
    metrics = {"return": step.reward, **step.metrics}
    if env.compounds:
        metrics["log_growth"] = log_growth(fraction * step.reward)
    return {name: jnp.asarray(value, float) for name, value in metrics.items()}


def rollout(
    env: Environment,
    act: Callable[[jax.Array, jax.Array], jax.Array],
    key: jax.Array,
    fraction: Any = 1.0,
    record: bool = False,
) -> Episode:
    """Follows `act(observation, key)` until the episode ends or reaches its time limit."""
    first = as_arrays(env.reset(numbered_keys(key, 0)))

    def take(state: Any, time: Any) -> tuple[Any, jax.Array, jax.Array, dict[str, jax.Array]]:
        action = act(jnp.asarray(env.observe(state), float), numbered_keys(key, time, 1))
        step = env.step(numbered_keys(key, time, 2), state, action)
        return like(step.state, state), action, jnp.asarray(step.terminated, bool), step_metrics(env, step, fraction)

    def go_on(carry: tuple[Any, Episode]) -> tuple[Any, Episode]:
        state, episode = carry
        state, action, terminated, metrics = take(state, episode.length)
        totals, kept = jax.tree.map(jnp.add, episode.totals, metrics), episode[3:]
        if record:
            kept = jax.tree.map(lambda kept, x: kept.at[episode.length].set(x), kept, (state, action, metrics))
        return state, Episode(episode.length + 1, terminated, totals, *kept)

    def running(carry: tuple[Any, Episode]) -> jax.Array:
        return ~carry[1].terminated & (carry[1].length < env.horizon)

    state, action, _, metrics = jax.eval_shape(take, first, 0)
    kept = jax.tree.map(
        lambda x: jnp.zeros((env.horizon, *x.shape), x.dtype), (state, action, metrics) if record else [None] * 3
    )
    start = Episode(jnp.zeros((), int), jnp.array(False), dict.fromkeys(metrics, jnp.zeros(())), *kept)
    episode = jax.lax.while_loop(running, go_on, (first, start))[1]
    if record:
        return episode._replace(
            states=jax.tree.map(lambda x, xs: jnp.concatenate([x[None], xs]), first, episode.states)
        )
    return episode


def greedy_scores(
    env: Environment, agent: Agent, policy: Any, fraction: Any, key: jax.Array, episodes: int
) -> dict[str, jax.Array]:
    """Means over greedy episodes, and how many of them hit the time limit. An environment's exact scores prevail."""
    env = env.for_evaluation()

    def act(observation: jax.Array, key: jax.Array) -> jax.Array:
        return agent.greedy(policy, observation, key)

    played = jax.lax.map(lambda each: rollout(env, act, each, fraction), split(key, episodes))
    scores = {name: total.mean() for name, total in played.totals.items()}
    if env.compounds:
        scores["log_growth"] /= played.length.mean()
    scores |= {"length": played.length.mean(), "truncations": jnp.sum(~played.terminated)}
    scores |= env.assess(lambda x: act(x, key), lambda x: agent.values(policy, x).max(), fraction)
    return {name: jnp.asarray(score, float) for name, score in scores.items()}
