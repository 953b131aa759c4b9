"""Profit Sharing (Grefenstette, 1988; Miyazaki, Yamamura and Kobayashi, 1994) with linear features."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.agents.linear_agent import CandidateAgent, bootstrap_observation, trace_steps
from jaxrl_cont.agents.selection import sample
from jaxrl_cont.agents.step_sizes import TINY, RunningMean
from jaxrl_cont.core import Metrics, Scheduled, Transition, setting
from jaxrl_cont.core.chance import two_uniforms
from jaxrl_cont.linear.encoder import nan_unless_finite

RATIO = 0.9
HALVING_GAINS = 500  # the default step size has halved when `Earnings.gains` reaches this


class Earnings(NamedTuple):
    """What the default step size follows."""

    size: RunningMean  # the mean of |r|
    gains: jax.Array  # [], the sum of the positive rewards so far, each divided by that mean


class ProfitSharingState(NamedTuple):
    weights: Any
    earnings: Earnings | None = None


class ProfitSharing(CandidateAgent):
    """Each reward is shared among the episode's earlier steps: c = ratio·c + x(s, a);  w += α·r·c.

    Actions are drawn from softmax(w·x(s, a) / temperature). The weights are preferences, which grow without bound,
    and not values.

    Choices:
    * `ratio` left out is 0.9. For bets and portfolios with `alpha` left out too it is 0, because a reward there is due
      to the last action.
    * `alpha` left out is scaled to the basis, and divided by the running mean of |r|. It also
      falls as positive rewards add up. They reinforce whichever action is already taken most, so with a constant step
      the first favourite wins. For bets and portfolios it is constant, as rates of return have a natural unit.
    """

    alpha: Scheduled | None = setting(None, at_least=0)
    ratio: float | None = setting(None, at_least=0, at_most=1)
    temperature: Scheduled = setting(1.0, above=0)

    adapts: ClassVar[bool] = False  # set by `prepare`: whether the step size follows `Earnings`

    def derive(self) -> dict[str, Any]:
        return {"trace_steps": trace_steps(RATIO if self.ratio is None else self.ratio)}

    def prepare(self) -> dict[str, Any]:
        immediate = self.ratio is None and self.alpha is None and self.compounds
        prepared = (self.evolve(trace_steps=0) if immediate else self).prepare_model()
        if self.ratio is None:
            prepared["ratio"] = 0.0 if immediate else RATIO
        if self.alpha is None:
            prepared["alpha"] = (0.04 if self.compounds else 0.0002) / prepared["model"].squared_norm()
        return prepared | {"adapts": self.alpha is None and not self.compounds}

    def init(self, key: jax.Array) -> ProfitSharingState:
        earnings = Earnings(RunningMean.empty(), jnp.zeros(())) if self.adapts else None
        return ProfitSharingState(self.model.init(key), earnings)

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
        decay = jnp.where(transition.time > 0, jnp.asarray(self.ratio), 0)
        # The update does not use the next observation, but one that is not finite must show, as with other agents.
        reward = transition.reward + nan_unless_finite(bootstrap_observation(transition))
        alpha: Any = self.alpha
        earnings = state.earnings
        if earnings is not None:
            size = earnings.size.add(jnp.abs(reward), transition.valid)
            alpha, reward = alpha / (1 + earnings.gains / HALVING_GAINS), reward / (size.mean + TINY)
            earnings = Earnings(size, earnings.gains + jnp.where(transition.valid & (reward > 0), reward, 0))
        weights = self.model.learn(state.weights, features, choice, alpha, reward, decay, transition.valid)
        return ProfitSharingState(weights, earnings), {}
