import gymnax
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import ENVS, name, sweep

KEY = jax.random.key(0)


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


def test_a_gymnax_task_steps_as_it_does_in_gymnax():
    task, params = gymnax.make("MountainCar-v0")
    env = rl.from_gymnax(task, params.replace(max_steps_in_episode=1))
    step = env.step(KEY, env.reset(KEY), 2)
    observation, _, reward, done, _ = task.step_env(KEY, task.reset_env(KEY, params)[1], 2, env.params)
    assert_allclose([*env.observe(step.state), step.reward], [*observation, reward])
    assert (bool(done), bool(step.terminated), env.max_steps) == (True, False, 1)


@pytest.mark.parametrize(
    "task", ["Pendulum-v1", "Catch-bsuite", "DiscountingChain-bsuite", "BernoulliBandit-misc", "FourRooms-misc"]
)
def test_gymnax_tasks_conform(task):
    rl.check_env(rl.from_gymnax(*gymnax.make(task)))


def test_a_gymnax_task_sweeps(tmp_path):
    task, params = gymnax.make("CartPole-v1")
    with pytest.raises(ValueError, match="finite range"):
        rl.Experiment(rl.from_gymnax(task), rl.Sarsa(), episodes=1)
    high = np.array([2.4, 3, 0.21, 3.5])
    experiment = rl.Experiment(rl.from_gymnax(task, params, -high, high), rl.Sarsa(rl.Fourier(2)), episodes=200)
    results = sweep(experiment, {"env.params.force_mag": [10.0]}, seeds=3)
    assert results.summary().score.item() > 60
    results.save(tmp_path / "a.nc")
    assert rl.load(tmp_path / "a.nc", types=[task, type(params)]).policy(seed=0)([0, 0, 0.1, 1]) == 1
