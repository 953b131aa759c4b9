"""Q-learning and SARSA with linear features and eligibility traces (Sutton and Barto, chapter 12)."""

from typing import Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.agents.linear_agent import CandidateAgent, bootstrap_observation, trace_steps
from jaxrl_cont.agents.selection import epsilon_greedy, maximum
from jaxrl_cont.agents.step_sizes import averaging_share
from jaxrl_cont.core import Box, Features, LinearSchedule, Metrics, Scheduled, Transition, setting
from jaxrl_cont.core.chance import two_uniforms
from jaxrl_cont.core.trees import choose
from jaxrl_cont.linear import Trace
from jaxrl_cont.linear.rows import MOST_TERMS


class Lookahead(NamedTuple):
    """What the last update worked out about the state that comes next."""

    known: jax.Array  # [], False at the start of an episode
    features: Features
    choice: jax.Array  # [], the action that SARSA has committed to
    value: jax.Array  # [], its value before the update


class TDState(NamedTuple):
    weights: Any
    ahead: Lookahead
    visits: jax.Array | None = None  # [actions], how often each was taken, where the step size falls with that


class _TDControl(CandidateAgent):
    """δ = r + γ·Q(s′, a′) − Q(s, a);  z = γλ·z + x(s, a);  w += α·δ·z, with ε-greedy actions.

    `alpha` is that α as it stands. Left out, it is scaled to the basis, so that a step corrects a set share of the
    error. For bets and portfolios, whose rewards are mostly noise, that share falls as an action is taken more often,
    and at first favours good news: see `averaging_share`.

    Weights start uniform in [initial_weight, initial_weight + initial_spread). The spread is by default 0 for discrete
    actions and 1 for continuous ones, where equal weights can leave a single action in the lead everywhere. With the
    falling share it is always 0, as small steps would take long to forget it.
    """

    alpha: Scheduled | None = setting(None, at_least=0)
    gamma: float = setting(0.99, at_least=0, at_most=1)
    epsilon: Scheduled = setting(0.1, at_least=0, at_most=1)
    lam: float = setting(0.0, at_least=0, at_most=1)
    trace: Trace = "accumulating"
    initial_weight: float = 0.0
    initial_spread: float | None = setting(None, at_least=0)

    on_policy: ClassVar[bool]
    averages: ClassVar[bool] = False  # set by `prepare`: whether `alpha` is multiplied by `averaging_share`

    def derive(self) -> dict[str, Any]:
        return {"trace_steps": trace_steps(self.gamma, self.lam)}

    def prepare(self) -> dict[str, Any]:
        prepared = self.prepare_model(self.trace)
        model, averages = prepared["model"], self.alpha is None and self.compounds
        if averages:
            prepared["alpha"] = (1 - 0.5 * self.gamma * self.lam) / model.squared_norm()
        elif self.alpha is None:
            prepared["alpha"] = self.usual_alpha(model, self.lam)
        if self.initial_spread is None and isinstance(self.action_space, Box) and not averages:
            prepared["initial_spread"] = 1.0
        return prepared | {"averages": averages}

    def init(self, key: jax.Array) -> TDState:
        features = jax.tree.map(jnp.zeros_like, self.model.encoder.layout)
        ahead = Lookahead(jnp.array(False), features, jnp.zeros((), int), jnp.zeros(()))
        visits = jnp.zeros(self.model.outputs) if self.averages else None
        return TDState(self.model.init(key, self.initial_weight, self.initial_spread), ahead, visits)

    def noise(self, key: jax.Array) -> jax.Array:
        return two_uniforms(key)

    def act(self, state: TDState, observation: jax.Array, noise: jax.Array) -> tuple[jax.Array, Any]:
        ahead = state.ahead
        features = jax.lax.cond(ahead.known, lambda: ahead.features, lambda: self.model.encoder(observation))
        values = self.model.read(state.weights, features)
        committed = ahead.known if self.on_policy else False
        choice = _unless(committed, ahead.choice, lambda: epsilon_greedy(values, self.epsilon, noise[0]))
        return self.action(choice), (features, values, choice, noise[1])

    def update(self, state: TDState, transition: Transition, key: jax.Array) -> tuple[TDState, Metrics]:
        features, values, choice, noise = transition.extras
        # A terminal observation may be NaN, and must not reach the state. A few features are quicker to clear
        # afterwards, as computing them then does not wait for `terminated`.
        few = len(features.value) <= MOST_TERMS
        next_features = self.model.encoder(transition.next_observation if few else bootstrap_observation(transition))
        next_values = self.model.read(state.weights, next_features)
        keeps_trace = transition.time > 0
        if self.on_policy:
            next_choice = epsilon_greedy(next_values, self.epsilon, noise)
            next_value = next_values[next_choice]
        else:
            next_choice, next_value = choice, maximum(next_values)
            keeps_trace &= values[choice] == maximum(values)  # Watkins: exploring cuts the trace
        error = transition.reward + jnp.where(transition.terminated, 0, self.gamma * next_value) - values[choice]
        decay = jnp.where(keeps_trace, self.gamma * self.lam, 0)
        drift = jnp.where(state.ahead.known, values[choice] - state.ahead.value, 0)
        alpha: Any = self.alpha
        visits = state.visits
        if visits is not None:
            alpha, visits = alpha * averaging_share(visits[choice], error), visits.at[choice].add(transition.valid)
        weights = self.model.learn(state.weights, features, choice, alpha, error, decay, transition.valid, drift)
        if few:
            kept, next_value = (jnp.where(transition.terminated, 0, x) for x in (next_features.value, next_value))
            next_features = next_features._replace(value=kept)
        ahead = Lookahead(~transition.done, next_features, next_choice, next_value)
        return TDState(weights, choose(transition.valid, ahead, state.ahead), visits), {}


class QLearning(_TDControl):
    """Watkins's Q(λ): a′ is the best action, and an exploring action cuts the trace."""

    trace: Literal["accumulating", "replacing"] = "accumulating"

    on_policy: ClassVar[bool] = False


class Sarsa(_TDControl):
    """SARSA(λ): a′ is the action taken next."""

    epsilon: Scheduled = LinearSchedule(0.2, 0.0, over=0.8)
    lam: float = 0.9
    trace: Trace = "true_online"

    on_policy: ClassVar[bool] = True


def _unless(known: Any, value: jax.Array, compute: Any) -> jax.Array:
    return compute() if known is False else jax.lax.cond(known, lambda: value, compute)
