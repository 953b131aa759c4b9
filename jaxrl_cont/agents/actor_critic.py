"""Linear actor-critic with eligibility traces (Sutton and Barto, §13.5)."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.agents.continuous import require_bounded, to_action
from jaxrl_cont.agents.linear_agent import LinearAgent, bootstrap_observation, trace_steps
from jaxrl_cont.agents.selection import best, sample
from jaxrl_cont.agents.step_sizes import TINY, RunningMean
from jaxrl_cont.agents.td_prediction import Prediction, predict
from jaxrl_cont.core import Discrete, Environment, LinearSchedule, Metrics, Scheduled, Transition, setting
from jaxrl_cont.core.chance import normal, two_uniforms, uniform
from jaxrl_cont.linear import Linear
from jaxrl_cont.linear.rows import after


class ActorCriticState(NamedTuple):
    critic: Prediction
    actor: Any
    squared_errors: RunningMean | None = None  # the mean of δ², where `actor_alpha` is left out


class ActorCritic(LinearAgent):
    """A TD(λ) critic, and an actor that follows θ += actor_alpha · δ · z with z = γλ·z + ∇ log π(a | s).

    Choices:
    * Discrete actions are drawn from a softmax. Continuous ones are Gaussian around the actor's output, with a
      standard deviation of `sigma` × the action's range, and are clipped to that range. Left out, `sigma` falls from
      0.5 to 0.1 over the budget. It stays at 0.1 for bets and portfolios, and if `actor_alpha` is given.
    * The Gaussian's gradient is multiplied by σ², so that a shrinking σ does not enlarge the steps.
    * As is usual, the actor's steps are not discounted by γᵗ.
    * Step sizes left out are scaled to the basis. If `actor_alpha` is left out, the actor's δ is also divided by its
      running root mean square, so that the unit of the rewards does not matter.
    * The critic's weights start at `initial_weight`. A high one makes the unvisited attractive.
    """

    alpha: Scheduled | None = setting(None, at_least=0)
    actor_alpha: Scheduled | None = setting(None, at_least=0)
    gamma: float = setting(0.99, at_least=0, at_most=1)
    lam: float = setting(0.8, at_least=0, at_most=1)
    sigma: Scheduled | None = setting(None, above=0)
    initial_weight: float = 0.0

    actor: ClassVar[Linear]  # set by `prepare`; `model` is the critic
    normalizes: ClassVar[bool] = False  # set by `prepare`: whether the actor's δ is divided by its root mean square

    def derive(self) -> dict[str, Any]:
        return {"trace_steps": trace_steps(self.gamma, self.lam)}

    def accept(self, env: Environment) -> None:
        require_bounded(self, env)
        super().accept(env)

    def columns(self, env: Environment) -> int:
        return 1 + _outputs(env.action_space)

    def prepare(self) -> dict[str, Any]:
        encoder, _ = self.encoders(self.observation_space, self.action_space)
        steps = min(self.trace_steps, self.max_steps)
        critic, actor = Linear(encoder, 1, None, steps), Linear(encoder, _outputs(self.action_space), None, steps)
        alpha = self.usual_alpha(critic, self.lam)
        # Clipping a wide Gaussian moves the best stake, and a given `actor_alpha` takes larger steps with a wide one.
        narrow = self.compounds or self.actor_alpha is not None
        defaults = {
            "alpha": alpha / 2,
            "actor_alpha": 2 * alpha if self.compounds else alpha / 10,  # for rates of return, `alpha` is very small
            "sigma": 0.1 if narrow else LinearSchedule(0.5, 0.1),
        }
        left_out = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return {"model": critic, "actor": actor, "normalizes": self.actor_alpha is None} | left_out

    def init(self, key: jax.Array) -> ActorCriticState:
        critic = Prediction(self.model.init(key, self.initial_weight), jnp.zeros(()))
        return ActorCriticState(critic, self.actor.init(key), RunningMean.empty() if self.normalizes else None)

    def noise(self, key: jax.Array) -> jax.Array:
        space = self.action_space
        return two_uniforms(key)[0] if isinstance(space, Discrete) else normal(key, (space.size,))

    def act(self, state: ActorCriticState, observation: jax.Array, noise: jax.Array) -> tuple[jax.Array, Any]:
        features = self.model.encoder(observation)
        outputs = self.actor.read(state.actor, features)
        if isinstance(self.action_space, Discrete):
            action = sample(outputs, noise)
            return action, (features, jax.nn.one_hot(action, len(outputs)) - jax.nn.softmax(outputs))
        deviation = jnp.asarray(self.sigma) * noise
        return to_action(self.action_space, outputs + deviation), (features, deviation)

    def update(
        self, state: ActorCriticState, transition: Transition, key: jax.Array
    ) -> tuple[ActorCriticState, Metrics]:
        features, score = after(bootstrap_observation(transition), transition.extras, state)
        critic, error = predict(self.model, state.critic, features, transition, self.alpha, self.gamma, self.lam)
        decay = jnp.where(transition.time > 0, self.gamma * self.lam, 0)
        squares = state.squared_errors
        if squares is not None:
            squares = squares.add(error**2, transition.valid)
            error *= jax.lax.rsqrt(squares.mean + TINY)
        features, error = after(critic, (features, error), state)
        actor = self.actor.learn(state.actor, features, score, self.actor_alpha, error, decay, transition.valid)
        return ActorCriticState(critic, actor, squares), {}

    def policy(self, state: ActorCriticState) -> dict[str, jax.Array]:
        return {"weights": self.model.export(state.critic.weights), "actor": self.actor.export(state.actor)}

    def greedy(self, policy: dict[str, jax.Array], observation: jax.Array, key: jax.Array) -> jax.Array:
        outputs = self.actor.evaluate(policy["actor"], observation)
        if isinstance(self.action_space, Discrete):
            return best(outputs, uniform(key))
        return to_action(self.action_space, outputs)


def _outputs(space: Any) -> int:
    return space.n if isinstance(space, Discrete) else space.size
