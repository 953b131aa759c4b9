"""One rollout and one update. This is the only place where an agent meets an environment while it learns."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Agent, Transition
from jaxrl_cont.core.chance import numbered_keys, split
from jaxrl_cont.core.trees import as_arrays, choose, like
from jaxrl_cont.evaluate import step_metrics
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.records import Records


class Training(NamedTuple):
    """What an iteration changes. For an agent with a rollout, `states`, `times` and `totals` are by environment."""

    agent: Any
    transform: Any
    states: Any
    times: jax.Array  # [], steps taken in this episode
    totals: Any  # [names], this episode's sums
    iterations: jax.Array  # []
    steps: jax.Array  # []
    episodes: jax.Array  # []
    ruined: jax.Array  # []
    records: Any


class Tally(NamedTuple):
    """What the records need to know of each step."""

    taken: jax.Array
    ended: jax.Array
    summed: dict[str, jax.Array]
    averaged: dict[str, jax.Array]


class Iteration:
    """Owns time limits, resets and the reward transform."""

    def __init__(self, experiment: Lowered) -> None:
        self.env, self.transform, self.budget = experiment.env, experiment.reward, experiment.budget
        self.bound = experiment.agent.bind(self.env)
        rollout = self.bound.rollout
        self.episodic = rollout is not None and rollout.steps == "episode"
        self.shape: tuple[Any, ...] = ()  # of the transitions in one update
        if rollout is not None:
            self.shape = (self.env.horizon if self.episodic else rollout.steps, rollout.envs)

    def start(self, agent: Any, key: jax.Array) -> Training:
        """Before the first step, and without records."""
        states = self._over_envs(self._reset)(self._split(key, self.shape[1:]))
        agent, transform = as_arrays((agent, self.transform.init()))
        zero, times = jnp.zeros((), jnp.int32), jnp.zeros(self.shape[1:], jnp.int32)
        return Training(agent, transform, states, times, None, zero, zero, zero, jnp.array(False), None)

    def init(self, agent_key: jax.Array, reset_key: jax.Array) -> Training:
        training = self.start(self.bound.at(0.0).init(agent_key), reset_key)

        def names(training: Training) -> Tally:
            return self._interact(training, self.example_draw(), jnp.array(True))[1]

        tally = jax.eval_shape(names, training)
        metrics = [*(name for name in tally.summed if name != "return"), *tally.averaged]
        records = Records.empty(self.budget.points, metrics, [*tally.averaged, *["log_growth"] * self.env.compounds])
        return training._replace(totals=jnp.zeros((*self.shape[1:], len(records.names))), records=records)

    def draw(self, key: jax.Array, numbers: jax.Array) -> Any:
        """The randomness of each numbered iteration: for each step noise, a key and a state to reset to; then a key."""
        *streams, update_keys = (numbered_keys(key, numbers, stream) for stream in range(4))

        def for_step(act_key: jax.Array, step_key: jax.Array, reset_key: jax.Array) -> Any:
            return self.bound.at(0.0).noise(act_key), step_key, self._reset(reset_key)

        keys = (jax.vmap(lambda key: self._split(key, self.shape))(stream).ravel() for stream in streams)
        draws = jax.vmap(for_step)(*keys)
        return jax.tree.map(lambda x: x.reshape(len(numbers), *self.shape, *x.shape[1:]), draws), update_keys

    def example_draw(self) -> Any:
        return jax.tree.map(lambda x: x[0], self.draw(jax.random.key(0), jnp.arange(1)))

    def __call__(self, training: Training, drawn: Any, active: jax.Array) -> Training:
        """Where not `active`, nothing changes."""
        training, tally = self._interact(training, drawn, active)
        return self._record(training, tally)._replace(iterations=training.iterations + active)

    def progress(self, training: Training) -> jax.Array:
        """The share of the budget that is used."""
        share = training.steps / self.budget.steps
        if self.budget.episodes is not None:
            share = jnp.maximum(share, training.episodes / self.budget.episodes)
        return jnp.minimum(share, 1.0).astype(float)

    def agent(self, training: Training) -> Agent:
        return self.bound.at(self.progress(training))

    def collect(self, training: Training, draws: Any, active: jax.Array) -> tuple[Training, Transition, Tally]:
        """The rollout."""
        agent = self.agent(training)

        def step(carry: Any, draw: Any) -> tuple[Any, Any]:
            states, times, live, transform, ruined = carry
            taken = live & ~ruined if self.transform.can_ruin else live
            each = self._over_envs(lambda *own: self._step(agent, training.agent, transform, *own))
            states, times, transition, raw, summed = each(states, times, taken, draw)
            ruinous = taken & (transition.reward == -jnp.inf) & self.transform.can_ruin
            valid = taken & ~ruinous
            transition = transition._replace(valid=valid, reward=jnp.where(valid, transition.reward, 0))
            averaged = {name: jnp.full(valid.shape, x) for name, x in self.transform.metrics(transform).items()}
            tally = Tally(taken, taken & (transition.done | ruinous), summed, averaged)
            transform = like(self.transform.update(transform, raw, valid), transform)
            live = live & ~transition.done if self.episodic else live
            return (states, times, live, transform, ruined | ruinous.any()), (transition, tally)

        carry = (training.states, training.times, jnp.full(self.shape[1:], active), training.transform, training.ruined)
        (states, times, _, transform, ruined), (batch, tally) = self._over_time(step, carry, draws)
        return training._replace(states=states, times=times, transform=transform, ruined=ruined), batch, tally

    def _step(
        self, agent: Agent, learner: Any, transform: Any, state: Any, time: jax.Array, taken: jax.Array, draw: Any
    ) -> tuple[Any, ...]:
        noise, key, fresh = draw
        observation = jnp.asarray(self.env.observe(state), float)
        action, extras = agent.act(learner, observation, noise)
        step = self.env.step(key, state, action)
        # Without the barrier XLA computes the dynamics again for each thing that depends on them.
        step = jax.lax.optimization_barrier(step._replace(metrics=dict(step.metrics)))
        reward, following = jnp.asarray(step.reward, float), jnp.asarray(self.env.observe(step.state), float)
        ends = (jnp.asarray(step.terminated, bool), time + 1 >= self.env.horizon)
        seen = self.transform.apply(transform, reward)
        transition = Transition(observation, action, seen, following, *ends, time, taken, extras)
        moved = choose(transition.done, (fresh, 0), like((step.state, time + 1), (state, time)))
        summed = step_metrics(self.env, step, self.transform.fraction(transform))
        return *choose(taken, moved, (state, time)), transition, reward, summed

    def _interact(self, training: Training, drawn: Any, active: jax.Array) -> tuple[Training, Tally]:
        draws, update_key = drawn
        training, batch, tally = self.collect(training, draws, active)
        state, learned = self.agent(training).update(training.agent, batch, update_key)
        tally = tally._replace(averaged={**tally.averaged, **learned})
        return training._replace(agent=like(state, training.agent)), tally

    def _record(self, training: Training, tally: Tally) -> Training:
        budget = self.budget
        metrics: dict[str, Any] = {"length": 1.0, **tally.summed, **tally.averaged}
        amounts = jnp.stack([jnp.full(self.shape, metrics[name], float) for name in training.records.names], axis=-1)

        def accumulate(totals: jax.Array, step: Any) -> tuple[jax.Array, jax.Array]:
            amount, taken, ended = step
            totals += jnp.where(taken[..., None], amount, 0)
            return jnp.where(ended[..., None], 0, totals), totals

        totals, so_far = self._over_time(accumulate, training.totals, (amounts, tally.taken, tally.ended))
        if budget.episodes is None:  # a rollout can overshoot the budget; its episodes count towards the last point
            point = jnp.minimum(training.steps + _count_earlier(tally.taken), budget.steps - 1) // budget.window
            kept = tally.ended
        else:
            point = training.episodes + _count_earlier(tally.ended)
            kept = tally.ended & (point < budget.episodes)
        return training._replace(
            totals=totals,
            steps=training.steps + tally.taken.sum(dtype=jnp.int32),
            episodes=training.episodes + tally.ended.sum(dtype=jnp.int32),
            records=training.records.add(point, kept, so_far),
        )

    def _reset(self, key: jax.Array) -> Any:
        return as_arrays(self.env.reset(key))

    def _split(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        return split(key, math.prod(shape)) if shape else key

    def _over_envs(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function) if self.shape else function

    def _over_time(self, function: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> Any:
        return jax.lax.scan(function, carry, inputs) if self.shape else function(carry, inputs)


def _count_earlier(flags: jax.Array) -> jax.Array:
    return jnp.cumsum(flags.ravel()).reshape(flags.shape) - flags
