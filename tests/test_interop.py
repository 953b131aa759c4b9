import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import jaxrl_cont as rl
from tests.cases import ENVS, name


@pytest.mark.filterwarnings("ignore::UserWarning")  # its advice on the ranges of spaces
@pytest.mark.parametrize("env", ENVS, ids=name)
def test_gymnasium_accepts_each_environment(env):
    wrapped = rl.to_gymnasium(env, "rgb_array")
    check_env(wrapped)
    assert wrapped.render().std() > 0


def test_the_time_limit_is_a_truncation_in_gymnasium():
    env = rl.to_gymnasium(rl.Pendulum(max_steps=2))
    env.reset(seed=0)
    assert [env.step([0.0])[2:4] for _ in range(2)] == [(False, False), (False, True)]


class Creep(rl.Environment):
    """Starts at the integer 0, and moves by a quarter until it reaches 1."""

    observation_space = rl.Box(0, 1)
    action_space = rl.Discrete(2)

    def reset(self, key):
        return jnp.array([0])

    def step(self, key, state, action):
        return rl.Step(state + 0.25, jnp.ones(1), state[0] + 0.25 >= 1)


def test_a_task_without_a_time_limit_is_never_truncated_in_gymnasium():
    env = rl.to_gymnasium(rl.Pendulum(max_steps=None))
    env.reset(seed=0)
    assert not any(env.step([0.0])[3] for _ in range(1100))


@pytest.mark.parametrize("task", [rl.SuttonPuddleWorld(), rl.Bet(), ENVS[-1]], ids=name)
def test_a_pickled_copy_goes_on_where_the_original_is(task):
    def clone(env):
        return pickle.loads(pickle.dumps(env))

    env = clone(rl.to_gymnasium(task))
    env.reset(seed=3)
    env.action_space.seed(0)
    action = env.action_space.sample()
    env.step(action)
    first, second = ([each.step(action), each.reset()] for each in (clone(env), env))
    np.testing.assert_equal(first, second)


def test_a_state_is_not_cast_back_to_integers_in_gymnasium():
    env = rl.to_gymnasium(Creep())
    env.reset(seed=0)
    assert [env.step(0)[1:3] for _ in range(4)] == [(1.0, False)] * 3 + [(1.0, True)]


def test_observations_keep_double_precision_in_gymnasium():
    with jax.enable_x64():
        env = rl.to_gymnasium(rl.MountainCar())
        observation, _ = env.reset(seed=0)
    assert observation.dtype == np.float64 and observation in env.observation_space


@pytest.mark.parametrize("action", [[np.nan], [0.0, 1.0], None])
def test_a_bad_action_is_refused_in_gymnasium(action):
    env = rl.to_gymnasium(rl.Pendulum())
    env.reset(seed=0)
    with pytest.raises(ValueError, match="is not in Box"):
        env.step(action)


def test_an_observation_that_does_not_fit_its_space_is_refused_in_gymnasium():
    class Wide(Creep):
        observation_space = rl.Box([0, 0], [1, 1])

    with pytest.raises(ValueError, match=r"shape \(1,\).*\(2,\)"):
        rl.to_gymnasium(Wide()).reset()


def test_options_are_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="`options` has no effect"):
        rl.to_gymnasium(rl.CartPole()).reset(options={"low": -0.2, "high": 0.2})
