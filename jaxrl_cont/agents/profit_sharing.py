"""Profit Sharing (Grefenstette, 1988; Miyazaki, Yamamura and Kobayashi, 1994) with linear features."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.agents.linear_agent import CandidateAgent, bootstrap_observation, trace_steps
from jaxrl_cont.agents.selection import sample
from jaxrl_cont.core import Metrics, Scheduled, Transition, setting
from jaxrl_cont.core.chance import two_uniforms
from jaxrl_cont.linear.encoder import nan_unless_finite


class ProfitSharingState(NamedTuple):
    weights: Any


class ProfitSharing(CandidateAgent):
    """Each reward is shared among the episode's earlier steps: c = ratio·c + x(s, a);  w += α·r·c.

    Actions are drawn from softmax(w·x(s, a) / temperature). The weights are preferences, which grow without bound,
    and not values. `alpha` left out is scaled to the basis, and suits rewards of about 1.
    """

    alpha: Scheduled | None = setting(None, at_least=0)
    ratio: float = setting(0.9, at_least=0, at_most=1)
    temperature: Scheduled = setting(1.0, above=0)

    def derive(self) -> dict[str, Any]:
        return {"trace_steps": trace_steps(self.ratio)}

    def prepare(self) -> dict[str, Any]:
        prepared = self.prepare_model()
        if self.alpha is None:
            prepared["alpha"] = 0.01 / prepared["model"].squared_norm()
        return prepared

    def init(self, key: jax.Array) -> ProfitSharingState:
        return ProfitSharingState(self.model.init(key))

    def noise(self, key: jax.Array) -> jax.Array:
        return two_uniforms(key)[0]

    def act(self, state: ProfitSharingState, observation: jax.Array, noise: jax.Array) -> tuple[jax.Array, Any]:
        features = self.model.encoder(observation)
        choice = sample(self.model.read(state.weights, features) / self.temperature, noise)
        return self.action(choice), (features, choice)

    def update(
        self, state: ProfitSharingState, transition: Transition, key: jax.Array
    ) -> tuple[ProfitSharingState, Metrics]:
        features, choice = transition.extras
        decay = jnp.where(transition.time > 0, self.ratio, 0)
        # The update does not use the next observation, but one that is not finite must show, as with other agents.
        reward = transition.reward + nan_unless_finite(bootstrap_observation(transition))
        weights = self.model.learn(state.weights, features, choice, self.alpha, reward, decay, transition.valid)
        return ProfitSharingState(weights), {}
