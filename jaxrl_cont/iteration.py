"""One rollout and one update. This is the only place where an agent meets an environment while it learns."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Agent, Transition
from jaxrl_cont.core.chance import numbered_keys, seeded, split
from jaxrl_cont.core.stepping import action_and_extras, carried, observe, require, scalar, scalars, take_step
from jaxrl_cont.core.trees import as_arrays, choose
from jaxrl_cont.evaluate import rates, step_metrics
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.records import ByEpisode, ByStep, Tally, check_names


class Training(NamedTuple):
    """What an iteration changes. For an agent with a rollout, `states` and `times` are by environment."""

    agent: Any
    transform: Any
    states: Any
    times: jax.Array  # [], steps taken in this episode
    iterations: jax.Array  # []
    steps: jax.Array  # []
    episodes: jax.Array  # [], finished; with a budget of episodes, only those within it
    ruined: jax.Array  # []
    undefined: jax.Array  # [], an observation or a reward has been NaN
    records: Any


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
        zero, no, times = jnp.zeros((), jnp.int32), jnp.array(False), jnp.zeros(self.shape[1:], jnp.int32)
        return Training(agent, transform, states, times, zero, zero, zero, no, no, None)

    def init(self, agent_key: jax.Array, reset_key: jax.Array) -> Training:
        training = self.start(self.bound.at(0.0).init(agent_key), reset_key)
        tally = jax.eval_shape(lambda each: self.interact(each, self.example_draw(), jnp.array(True))[1], training)
        if self.budget.episodes is None:
            return training._replace(records=ByStep.empty(self.budget, tally, self.episodic))
        return training._replace(records=ByEpisode.empty(self.budget, tally))

    def draw(self, key: jax.Array, numbers: jax.Array) -> Any:
        """The randomness of each numbered iteration: for each step noise, a key and a state to reset to; then a key."""
        *streams, update_keys = (numbered_keys(key, numbers, stream) for stream in range(4))

        def for_step(act_key: jax.Array, step_key: jax.Array, reset_key: jax.Array) -> Any:
            return self.bound.at(0.0).noise(act_key), step_key, self._reset(reset_key)

        keys = (jax.vmap(lambda key: self._split(key, self.shape))(stream).ravel() for stream in streams)
        draws = jax.vmap(for_step)(*keys)
        return jax.tree.map(lambda x: x.reshape(len(numbers), *self.shape, *x.shape[1:]), draws), update_keys

    def example_draw(self) -> Any:
        return jax.tree.map(lambda x: x[0], self.draw(seeded(0), jnp.arange(1)))

    def __call__(self, training: Training, drawn: Any, active: jax.Array) -> Training:
        """Where not `active`, nothing changes."""
        training, tally = self.interact(training, drawn, active)
        records, ended = training.records.add(self.budget, training.steps, tally)
        return training._replace(
            iterations=training.iterations + active,
            steps=training.steps + tally.taken.sum(dtype=jnp.int32),
            episodes=training.episodes + ended,
            records=records,
        )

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
            means, own = rates(self.env, summed), scalars(self.transform.metrics(transform))
            check_names([*(summed | means).keys() - {"return", "reward_rate"}, *own])
            averaged = {name: summed[source] for name, source in means.items()}
            averaged |= {name: jnp.full(valid.shape, x) for name, x in own.items()}
            summed = {name: x for name, x in summed.items() if name not in means}
            tally = Tally(taken, taken & (transition.done | ruinous), summed, averaged)
            transform = carried(
                self.transform.update(transform, raw, valid), transform, "`init`", "the transform's `update`"
            )
            live = live & ~transition.done if self.episodic else live
            return (states, times, live, transform, ruined | ruinous.any()), (transition, tally)

        carry = (training.states, training.times, jnp.full(self.shape[1:], active), training.transform, training.ruined)
        (states, times, _, transform, ruined), (batch, tally) = self._over_time(step, carry, draws)
        is_nan = jnp.isnan(batch.observation).any(axis=-1) | jnp.isnan(tally.summed["return"])
        undefined = training.undefined | (tally.taken & is_nan).any()
        moved = training._replace(states=states, times=times, transform=transform, ruined=ruined, undefined=undefined)
        return moved, batch, tally

    def interact(self, training: Training, drawn: Any, active: jax.Array) -> tuple[Training, Tally]:
        """The rollout and the update, without the records."""
        draws, update_key = drawn
        training, batch, tally = self.collect(training, draws, active)
        updated = self.agent(training).update(training.agent, batch, update_key)
        is_pair = isinstance(updated, tuple) and len(updated) == 2 and isinstance(updated[1], Mapping)
        require(is_pair, "`update` must return (state, metrics); metrics can be {}")
        state, learned = updated
        check_names([*(tally.summed | tally.averaged).keys() - {"return", "reward_rate"}, *learned])
        # After a rollout, a metric may also have a value for each of its steps.
        learned = {name: x if jnp.shape(x) == self.shape else scalar(name, x) for name, x in learned.items()}
        tally = tally._replace(averaged={**tally.averaged, **learned})
        return training._replace(agent=carried(state, training.agent, "`init`", "`update`")), tally

    def _step(
        self, agent: Agent, learner: Any, transform: Any, state: Any, time: jax.Array, taken: jax.Array, draw: Any
    ) -> tuple[Any, ...]:
        noise, key, fresh = draw
        size = agent.observation_space.size
        observation = observe(self.env, state, size)
        action, extras = action_and_extras(agent.action_space, agent.act(learner, observation, noise))
        # Without the barrier XLA computes the dynamics again for each thing that depends on them.
        step = jax.lax.optimization_barrier(take_step(self.env, key, state, action))
        following, ends = observe(self.env, step.state, size), (step.terminated, time + 1 >= self.env.horizon)
        seen = self.transform.apply(transform, step.reward)
        transition = Transition(observation, action, seen, following, *ends, time, taken, extras)
        moved = choose(transition.done, (fresh, 0), (step.state, time + 1))
        summed = step_metrics(self.env, step, self.transform.fraction(transform))
        return *choose(taken, moved, (state, time)), transition, step.reward, summed

    def _reset(self, key: jax.Array) -> Any:
        return as_arrays(self.env.reset(key))

    def _split(self, key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
        return split(key, math.prod(shape)) if shape else key

    def _over_envs(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function) if self.shape else function

    def _over_time(self, function: Callable[[Any, Any], Any], carry: Any, inputs: Any) -> Any:
        return jax.lax.scan(function, carry, inputs) if self.shape else function(carry, inputs)
