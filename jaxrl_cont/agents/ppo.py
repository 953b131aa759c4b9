"""Proximal policy optimisation (Schulman et al., 2017)."""

import functools
import math
from typing import Any, ClassVar, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from jaxrl_cont.agents.continuous import require_bounded, to_action
from jaxrl_cont.agents.estimates import Moments, advantages, standardize, sum_over_valid
from jaxrl_cont.agents.networks import Network
from jaxrl_cont.agents.selection import best, sample
from jaxrl_cont.core import (
    Agent,
    Discrete,
    Environment,
    LinearSchedule,
    Metrics,
    Rollout,
    Scheduled,
    Transition,
    setting,
)
from jaxrl_cont.core.chance import normal, permutation, split, two_uniforms, uniform
from jaxrl_cont.core.protocols import MAX_STEPS
from jaxrl_cont.core.trees import choose


class PPOState(NamedTuple):
    params: dict[str, Any]  # "actor", "critic" and, for continuous actions, "log_sigma"
    optimizer: optax.OptState
    observations: Moments | None
    returns: Moments | None  # the moments of `discounted`, by which rewards are normalised
    discounted: jax.Array  # [envs], the discounted sum of each episode's rewards so far


class Sample(NamedTuple):
    observation: jax.Array  # [batch, size], normalised
    draw: jax.Array  # [batch] or [batch, size]: the action before it is clipped
    log_probability: jax.Array  # [batch]
    value: jax.Array  # [batch]
    target: jax.Array  # [batch], the critic's target
    advantage: jax.Array  # [batch]
    valid: jax.Array  # [batch]


class PPO(Agent):
    """Maximises min(ρ·A, clip(ρ, 1 ± clip)·A), where ρ is the ratio of new to old action probability.

    Choices:
    * `rollout_steps="episode"` updates after one whole episode in each environment.
    * Actor and critic are separate tanh networks. A flax module as `actor_network` or `critic_network` takes the place
      of the hidden layers; a linear output is added to it. Only its parameters are trained: other collections, such as
      the running statistics of BatchNorm, keep their initial values.
    * Advantages are GAE(`lam`), standardised in each minibatch. With `bootstrap`, a truncated episode bootstraps from
      the value of its last observation. Without it, truncation counts as termination.
    * The critic's loss is value_weight · ½(V − target)². One Adam optimiser serves both networks.
    * Discrete actions come from softmax(output / temperature). Continuous ones are Gaussian and clipped to their
      range, with a learned standard deviation that starts at `sigma` × that range. Left out, `sigma` is 0.5, which
      explores. For bets and portfolios it is 0.1, because clipping a wide Gaussian moves the best mean.
    * Normalised observations are standardised by all data so far, and clipped to ±10. Normalised rewards are divided by
      the root mean square of their discounted sum, and never clipped: a rare, great loss keeps its weight.
    """

    num_envs: int = setting(16, at_least=1)
    rollout_steps: int | Literal["episode"] = setting(32, at_least=1)
    epochs: int = setting(2, at_least=1)
    minibatches: int = setting(4, at_least=1)
    learning_rate: Scheduled = setting(LinearSchedule(3e-3, 0.0), at_least=0)
    actor_layers: tuple[int, ...] = setting((64, 64), at_least=1)
    critic_layers: tuple[int, ...] = setting((64, 64), at_least=1)
    gamma: float = setting(0.99, at_least=0, at_most=1)
    lam: float = setting(0.95, at_least=0, at_most=1)
    clip: Scheduled = setting(0.2, at_least=0)
    entropy_weight: Scheduled = setting(0.0, at_least=0)
    value_weight: float = setting(0.5, at_least=0)
    value_clip: float | None = setting(None, above=0)
    max_gradient_norm: float | None = setting(0.5, above=0)
    adam_epsilon: float = setting(1e-5, above=0)
    temperature: float = setting(1.0, above=0)
    sigma: float | None = setting(None, above=0)
    bootstrap: bool = True
    normalize_observations: bool = True
    normalize_rewards: bool = True
    initializer: Literal["orthogonal", "glorot"] = "orthogonal"
    actor_network: nn.Module | None = None
    critic_network: nn.Module | None = None

    actor: ClassVar[Network]  # set by `prepare`
    critic: ClassVar[Network]
    discrete: ClassVar[bool]
    first_sigma: ClassVar[float]

    @property
    def rollout(self) -> Rollout:
        return Rollout(self.rollout_steps, self.num_envs)

    def accept(self, env: Environment) -> None:
        require_bounded(self, env)
        if self.rollout_steps == "episode" and env.horizon == MAX_STEPS:
            raise ValueError(
                f"PPO(rollout_steps='episode') holds whole episodes in memory, but {type(env).__name__} has no time "
                "limit. Give the task a `max_steps`, or give `rollout_steps` a number"
            )
        size = self.num_envs * (env.horizon if self.rollout_steps == "episode" else self.rollout_steps)
        if size % self.minibatches:
            raise ValueError(f"PPO.minibatches ({self.minibatches}) must divide the {size} steps of a rollout")

    def prepare(self) -> dict[str, Any]:
        discrete = isinstance(self.action_space, Discrete)
        outputs = self.action_space.n if discrete else self.action_space.size
        actor = Network(self.actor_layers, self.actor_network, outputs, self.initializer, 0.01)
        critic = Network(self.critic_layers, self.critic_network, 1, self.initializer, 1.0)
        sigma = (0.1 if self.compounds else 0.5) if self.sigma is None else self.sigma
        return {"actor": actor, "critic": critic, "discrete": discrete, "first_sigma": sigma}

    def init(self, key: jax.Array) -> PPOState:
        actor_key, critic_key = split(key)
        observation = jnp.zeros((1, self.observation_space.size))
        params: dict[str, Any] = {
            "actor": self.actor.init(actor_key, observation),
            "critic": self.critic.init(critic_key, observation),
        }
        if not self.discrete:
            params["log_sigma"] = jnp.full(self.action_space.size, jnp.log(self.first_sigma), float)
        observations = Moments.empty(observation.shape[1:]) if self.normalize_observations else None
        returns = Moments.empty(()) if self.normalize_rewards else None
        optimizer = self._optimizer().init(_trainable(params))
        return PPOState(params, optimizer, observations, returns, jnp.zeros(self.num_envs))

    def noise(self, key: jax.Array) -> jax.Array:
        return two_uniforms(key)[0] if self.discrete else normal(key, (self.action_space.size,))

    def act(self, state: PPOState, observation: jax.Array, noise: jax.Array) -> tuple[jax.Array, Any]:
        outputs = self._outputs(state.params, _normalize(state.observations, observation[None]), acting=True)[0]
        if self.discrete:
            action = sample(outputs, noise)
            return action, (action, outputs)
        draw = outputs + jnp.exp(state.params["log_sigma"]) * noise
        return to_action(self.action_space, draw), (draw, outputs)

    def update(self, state: PPOState, batch: Transition, key: jax.Array) -> tuple[PPOState, Metrics]:
        updated = self._track_moments(state, batch)
        if updated.returns is not None:
            batch = batch._replace(reward=batch.reward / updated.returns.magnitude())
        samples = self._samples(state, batch)

        def descend(carry: tuple[Any, Any], index: jax.Array | None) -> tuple[tuple[Any, Any], None]:
            trained, optimizer = carry
            minibatch = samples if index is None else jax.tree.map(lambda x: x[index], samples)
            gradient = self._gradient(_with_trained(state.params, trained), minibatch)
            steps, optimizer = self._optimizer().update(gradient, optimizer)
            return (optax.apply_updates(trained, steps), optimizer), None

        order, count = None, self.epochs * self.minibatches
        if self.minibatches > 1:
            order = jax.vmap(lambda each: permutation(each, samples.valid.size))(split(key, self.epochs))
            order = order.reshape(count, -1)
        (trained, optimizer), _ = jax.lax.scan(descend, (_trainable(state.params), state.optimizer), order, count)
        params = _with_trained(state.params, trained)
        return choose(batch.valid.any(), updated._replace(params=params, optimizer=optimizer), state), {}

    def policy(self, state: PPOState) -> dict[str, Any]:
        return {**state.params, "observations": state.observations, "returns": state.returns}

    def greedy(self, policy: dict[str, Any], observation: jax.Array, key: jax.Array) -> jax.Array:
        outputs = self._outputs(policy, _normalize(policy["observations"], observation[None]))[0]
        return best(outputs, uniform(key)) if self.discrete else to_action(self.action_space, outputs)

    def values(self, policy: dict[str, Any], observation: jax.Array) -> jax.Array:
        value = self._value(policy, _normalize(policy["observations"], observation[None]))
        return value if policy["returns"] is None else value * policy["returns"].magnitude()

    def _samples(self, state: PPOState, batch: Transition) -> Sample:
        """The rollout as one flat batch, with advantages."""
        steps, envs = batch.valid.shape
        # V(s′) is the next row's V(s), except at the few steps that hit a time limit, and at the last.
        open_ended = batch.truncated.at[-1].set(True)
        rank = jnp.cumsum(open_ended, axis=0) - open_ended
        count = min(steps, steps // self.max_steps + 2)
        ends = jnp.sum(jnp.cumsum(open_ended, axis=0)[None] <= jnp.arange(count)[:, None, None], axis=1)
        last = jnp.take_along_axis(batch.next_observation, ends[..., None], axis=0, mode="clip")
        last = jnp.where(jnp.isinf(last), jnp.nan, last)  # normalising would clip an infinity, and so hide it
        seen = _normalize(state.observations, jnp.concatenate([batch.observation, last]))
        values = self._value(state.params, seen.reshape(-1, seen.shape[-1])).reshape(-1, envs)
        value, last_value = values[:steps], jnp.take_along_axis(values[steps:], rank, axis=0, mode="clip")
        next_value = jnp.where(open_ended, last_value, jnp.roll(value, -1, axis=0))
        final = batch.terminated if self.bootstrap else batch.done
        advantage = advantages(batch.reward, value, next_value, final, batch.done, self.gamma, self.lam)
        advantage = jnp.where(batch.valid, advantage, 0)
        fields = (seen[:steps], *batch.extras, value, value + advantage, advantage, batch.valid)
        observation, draw, outputs, *rest = (x.reshape(steps * envs, *x.shape[2:]) for x in fields)
        return Sample(observation, draw, self._likelihood(state.params, outputs, draw)[0], *rest)

    def _gradient(self, params: dict[str, Any], batch: Sample) -> Any:
        """The gradient of the mean loss over the valid samples, with respect to the trainable parameters."""
        batch = batch._replace(advantage=standardize(batch.advantage, batch.valid))
        count = jnp.maximum(batch.valid.sum(), 1)

        def loss(trained: dict[str, Any], samples: Sample) -> jax.Array:
            return self._loss(_with_trained(params, trained), count, samples)

        gradient = functools.partial(jax.grad(loss), _trainable(params))
        return sum_over_valid(gradient, batch, batch.valid) if self.rollout_steps == "episode" else gradient(batch)

    def _loss(self, params: dict[str, Any], count: jax.Array, batch: Sample) -> jax.Array:
        outputs = self._outputs(params, batch.observation)
        log_probability, entropy = self._likelihood(params, outputs, batch.draw)
        ratio = jnp.exp(jnp.where(batch.valid, log_probability - batch.log_probability, 0))
        gain = jnp.minimum(ratio * batch.advantage, jnp.clip(ratio, 1 - self.clip, 1 + self.clip) * batch.advantage)
        if not self.discrete:  # beyond the range all actions are alike, and no gradient would bring the mean back
            gain -= jnp.sum(jnp.maximum(jnp.abs(outputs) - 0.5, 0) ** 2, axis=1)

        value = self._value(params, batch.observation)
        error = (value - batch.target) ** 2
        if self.value_clip is not None:
            near = jnp.clip(value, batch.value - self.value_clip, batch.value + self.value_clip)
            error = jnp.maximum(error, (near - batch.target) ** 2)
        loss = self.value_weight * error / 2 - gain - self.entropy_weight * entropy
        return jnp.sum(jnp.where(batch.valid, loss, 0)) / count

    def _likelihood(self, params: dict[str, Any], outputs: jax.Array, draw: jax.Array) -> tuple[jax.Array, jax.Array]:
        """log π(draw) and the entropy of π, for a batch."""
        if self.discrete:
            logs = jax.nn.log_softmax(outputs)
            return jnp.sum(logs * jax.nn.one_hot(draw, logs.shape[1]), axis=1), -jnp.sum(jnp.exp(logs) * logs, axis=1)
        log_sigma = params["log_sigma"][None]
        log_width = jnp.sum(log_sigma + math.log(2 * math.pi) / 2)
        distance = jnp.sum(((draw - outputs) / jnp.exp(log_sigma)) ** 2, axis=1)
        return -distance / 2 - log_width, log_width + draw.shape[1] / 2

    def _track_moments(self, state: PPOState, batch: Transition) -> PPOState:
        if state.observations is not None:
            state = state._replace(observations=state.observations.add(batch.observation, batch.valid))
        if state.returns is not None:

            def add(total: jax.Array, step: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
                reward, time = step
                total = reward + jnp.where(time > 0, self.gamma * total, 0)
                return total, total

            discounted, sums = jax.lax.scan(add, state.discounted, (batch.reward, batch.time))
            state = state._replace(returns=state.returns.add(sums, batch.valid), discounted=discounted)
        return state

    def _outputs(self, params: dict[str, Any], observations: jax.Array, acting: bool = False) -> jax.Array:
        outputs = self.actor.apply(params["actor"], observations, acting)
        return outputs / self.temperature if self.discrete else outputs

    def _value(self, params: dict[str, Any], observations: jax.Array) -> jax.Array:
        return self.critic.apply(params["critic"], observations)[:, 0]

    def _optimizer(self) -> optax.GradientTransformation:
        adam = optax.adam(jnp.asarray(self.learning_rate), eps=self.adam_epsilon)
        clip = optax.identity() if self.max_gradient_norm is None else optax.clip_by_global_norm(self.max_gradient_norm)
        return optax.flatten(optax.chain(clip, adam))  # as one vector, it is quicker to run and compile


def _trainable(params: dict[str, Any]) -> dict[str, Any]:
    """`params` with only the "params" collection of each network."""
    return params | {name: {"params": params[name]["params"]} for name in ("actor", "critic")}


def _with_trained(params: dict[str, Any], trained: dict[str, Any]) -> dict[str, Any]:
    """`trained`, with the collections of `params` that `_trainable` left out."""
    return trained | {name: params[name] | trained[name] for name in ("actor", "critic")}


def _normalize(moments: Moments | None, observations: jax.Array) -> jax.Array:
    return observations if moments is None else moments.standardize(observations)
