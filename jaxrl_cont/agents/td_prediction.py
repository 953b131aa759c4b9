"""Linear TD(λ): the state values of a fixed policy (Sutton and Barto, §12.2 and §12.5)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.agents.continuous import require_bounded
from jaxrl_cont.agents.linear_agent import LinearAgent, bootstrap_observation, trace_steps
from jaxrl_cont.core import Environment, Features, Metrics, Scheduled, Transition, setting
from jaxrl_cont.linear import Linear, Trace
from jaxrl_cont.linear.rows import after


class Prediction(NamedTuple):
    weights: Any
    next_value: jax.Array  # [], V(s′) before the last update


def predict(
    model: Linear, state: Prediction, features: Features, transition: Transition, alpha: Any, gamma: Any, lam: Any
) -> tuple[Prediction, jax.Array]:
    """One update: δ = r + γ·V(s′) − V(s);  z = γλ·z + x(s);  w += α·δ·z. Also returns δ."""
    value = model.read(state.weights, features)[0]
    next_features = after(value, model.encoder(bootstrap_observation(transition)), state)
    next_value = model.read(state.weights, next_features)[0]
    error = transition.reward + jnp.where(transition.terminated, 0, gamma * next_value) - value
    decay, drift = (jnp.where(transition.time > 0, x, 0) for x in (gamma * lam, value - state.next_value))
    weights = model.learn(state.weights, features, jnp.zeros((), int), alpha, error, decay, transition.valid, drift)
    return Prediction(weights, jnp.where(transition.valid, next_value, state.next_value)), error


class TD(LinearAgent):
    """Follows `behaviour(key, observation) -> action`, by default uniformly random, and learns its state values.

    Records `td_error`, the mean of |δ|.
    """

    alpha: Scheduled | None = setting(None, at_least=0)
    gamma: float = setting(1.0, at_least=0, at_most=1)
    lam: float = setting(0.0, at_least=0, at_most=1)
    trace: Trace = "accumulating"
    initial_weight: float = 0.0
    behaviour: Callable[[jax.Array, jax.Array], jax.Array] | None = None

    def derive(self) -> dict[str, Any]:
        return {"trace_steps": trace_steps(self.gamma, self.lam)}

    def accept(self, env: Environment) -> None:
        if self.behaviour is None:
            require_bounded(self, env)
        super().accept(env)

    def prepare(self) -> dict[str, Any]:
        encoder, _ = self.encoders(self.observation_space, self.action_space)
        model = Linear(encoder, 1, None, min(self.trace_steps, self.max_steps), self.trace)
        if self.alpha is None:
            return {"model": model, "alpha": self.usual_alpha(model, self.lam, careful=True)}
        return {"model": model}

    def init(self, key: jax.Array) -> Prediction:
        return Prediction(self.model.init(key, self.initial_weight), jnp.zeros(()))

    def act(self, state: Any, observation: jax.Array, key: jax.Array) -> tuple[jax.Array, None]:
        return self.greedy(None, observation, key), None

    def update(self, state: Prediction, transition: Transition, key: jax.Array) -> tuple[Prediction, Metrics]:
        features = self.model.encoder(transition.observation)
        state, error = predict(self.model, state, features, transition, self.alpha, self.gamma, self.lam)
        return state, {"td_error": jnp.abs(error)}

    def greedy(self, policy: Any, observation: jax.Array, key: jax.Array) -> jax.Array:
        return self.action_space.sample(key) if self.behaviour is None else self.behaviour(key, observation)
