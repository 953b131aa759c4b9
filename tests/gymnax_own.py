"""gymnax tasks and wrappers as users write them, for gymnax 0.0.9 and gymnax 1 alike."""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.purerl import GymnaxWrapper

SPLITS_ENDS = hasattr(environment.Environment, "is_truncated")  # as gymnax 1 does


@struct.dataclass
class State(environment.EnvState):
    place: jax.Array


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 20


class Walk(environment.Environment):
    """Goes left or right until its time is up. Subclasses change one thing each."""

    default_params = Params()

    def reset_env(self, key, params):
        state = State(time=0, place=jnp.zeros(1))
        return self.see(state), state

    def step_env(self, key, state, action, params):
        state = State(time=state.time + 1, place=state.place + self.move(action))
        ended = jnp.array(False) if SPLITS_ENDS else self.is_truncated(state, params)
        return self.see(state), state, self.pay(state, action, params), ended, {}

    def is_truncated(self, state, params):
        return state.time >= params.max_steps_in_episode

    def move(self, action):
        return 2.0 * action - 1

    def see(self, state):
        return state.place

    def pay(self, state, action, params):
        return jnp.array(0.0)

    def action_space(self, params=None):
        return spaces.Discrete(2)

    def observation_space(self, params):
        return spaces.Box(-20, 20, (1,))


class PaysAtTheLimit(Walk):
    def pay(self, state, action, params):
        return 1.0 * (state.time >= params.max_steps_in_episode)


class PaysFarAwayAtTheLimit(Walk):
    def pay(self, state, action, params):
        return 1.0 * ((state.time >= params.max_steps_in_episode) & (state.place[0] > 15))


class PaysAStepLate(Walk):
    def is_truncated(self, state, params):
        return state.time > params.max_steps_in_episode

    def pay(self, state, action, params):
        return 1.0 * self.is_truncated(state, params)


class PaysFromATable(Walk):
    def pay(self, state, action, params):
        return jnp.ones(params.max_steps_in_episode).cumsum()[state.time - 1]


class ShowsTheTime(Walk):
    def see(self, state):
        return jnp.array([20.0 - state.time])


class IgnoresTheLimit(Walk):
    default_params = environment.EnvParams()

    def is_truncated(self, state, params):
        return state.time >= 7


class Tenfold(GymnaxWrapper):
    def step(self, key, state, action, params=None):
        observation, state, reward, *rest = self._env.step(key, state, action, params)
        return observation, state, 10 * reward, *rest


class Doubled(GymnaxWrapper):
    def reset(self, key, params=None):
        observation, state = self._env.reset(key, params)
        return 2 * observation, state

    def step(self, key, state, action, params=None):
        observation, *rest = self._env.step(key, state, action, params)
        return 2 * observation, *rest


class Twice(GymnaxWrapper):
    """Repeats each action."""

    def step(self, key, state, action, params=None):
        return self._env.step(key, self._env.step(key, state, action, params)[1], action, params)


class RunningSum(GymnaxWrapper):
    """Pays a sum that starts as the integer 0 and grows by a quarter."""

    def reset(self, key, params=None):
        observation, state = self._env.reset(key, params)
        return observation, (state, 0)

    def step(self, key, state, action, params=None):
        observation, inner, _, *rest = self._env.step(key, state[0], action, params)
        return observation, (inner, state[1] + 0.25), state[1] + 0.25, *rest


class TenfoldWalk(PaysFarAwayAtTheLimit):
    def step(self, key, state, action, params=None):
        observation, state, reward, *rest = super().step(key, state, action, params)
        return observation, state, 10 * reward + 1, *rest
