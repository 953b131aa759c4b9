"""The gymnax bridge, held to gymnax's own `step`. These tests run on gymnax 0.0.9 and on the newest."""

import dataclasses
import pickle
from pathlib import Path

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper
from numpy.testing import assert_allclose, assert_array_equal

import jaxrl_cont as rl
from tests import gymnax_own as own
from tests.cases import sweep

pytestmark = pytest.mark.filterwarnings("ignore:scatter inputs", "ignore:Explicitly requested dtype")

KEY = jax.random.key(0)
# MNISTBandit downloads its data. In gymnax 0.0.9, SimpleBandit fails in its own `step`.
LEFT_OUT = {"MNISTBandit-bsuite"} | (set() if own.SPLITS_ENDS else {"SimpleBandit-bsuite"})
QUICK = {"CartPole-v1", "Pendulum-v1", "DiscountingChain-bsuite", "BernoulliBandit-misc"}
TASKS = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
    for name in gymnax.registered_envs
    if name not in LEFT_OUT
]


def ours(env, keys, actions):
    """The observations, rewards and terminations of one episode."""

    def advance(state, inputs):
        step = env.step(inputs[0], state, inputs[1])
        return step.state, (env.observe(step.state), step.reward, step.terminated)

    seen, rewards, ends = jax.device_get(jax.jit(lambda: jax.lax.scan(advance, env.reset(KEY), (keys, actions))[1])())
    length = min(ends.argmax() + 1 if ends.any() else len(ends), env.horizon)
    return seen[:length], rewards[:length], ends[:length]


def theirs(task, params, keys, actions):
    """The same from gymnax, whose last observation is of the next episode."""

    @jax.jit
    def advance(key, state, action):
        observation, state, reward, *ends, _ = task.step(key, state, action, params)
        return state, (jnp.ravel(observation), jnp.reshape(reward, ()), jnp.array(ends).any())

    state, steps = task.reset(KEY, params)[1], []
    for key, action in zip(keys, np.asarray(actions), strict=True):
        state, step = advance(key, state, action)
        steps.append(jax.device_get(step))
        if step[2]:
            return tuple(map(np.array, zip(*steps, strict=True)))
    raise AssertionError("The episode did not end")


def assert_as_in_gymnax(task, params, action=None, bare=False):
    """Returns the rewards of an episode, and whether it was terminated."""
    env, keys = rl.from_gymnax(task, params), jax.random.split(KEY, int(params.max_steps_in_episode) + 10)
    actions = jax.vmap(env.action_space.sample)(keys) if action is None else jnp.full(len(keys), action)
    expected = theirs(task, params, keys, actions)
    # gymnax's `step` gives the first half of its key to `step_env`, which the bridge calls where there is no wrapper.
    seen, rewards, ends = ours(env, jax.vmap(jax.random.split)(keys)[:, 0] if bare else keys, actions)
    assert_allclose(rewards, expected[1], rtol=1e-3, atol=1e-3)
    assert_allclose(seen[:-1], expected[0][:-1], rtol=1e-3, atol=1e-3)
    return rewards, bool(ends[-1])


def episode(env, action=1, steps=30):
    return ours(env, jax.random.split(KEY, steps), jnp.full(steps, action))


@pytest.mark.parametrize("name", TASKS)
def test_each_task_steps_as_it_does_in_gymnax(name):
    task, params = gymnax.make(name)
    with jax.numpy_rank_promotion("allow"):  # which Swimmer relies on
        assert_as_in_gymnax(task, params.replace(max_steps_in_episode=min(params.max_steps_in_episode, 40)), bare=True)


@pytest.mark.parametrize("name", ["Pendulum-v1", "Catch-bsuite", "DiscountingChain-bsuite", "FourRooms-misc"])
def test_gymnax_tasks_conform(name):
    rl.check_env(rl.from_gymnax(*gymnax.make(name)))


@pytest.mark.parametrize(
    ("name", "terminated"),
    [
        *[(name, False) for name in ("CartPole-v1", "MountainCar-v0")],
        ("DiscountingChain-bsuite", True),
        *[(f"{name}-misc", True) for name in ("BernoulliBandit", "GaussianBandit", "MetaMaze", "PointRobot")],
    ],
)
def test_the_limit_terminates_where_it_is_a_rule_also_under_a_wrapper(name, terminated):
    task, params = gymnax.make(name)
    for each in (task, LogWrapper(task)):
        env = rl.from_gymnax(each, params.replace(max_steps_in_episode=5))
        action = jnp.zeros((9, 2)) if name == "PointRobot-misc" else jnp.zeros(9, int)
        assert ours(env, jax.random.split(KEY, 9), action)[2].tolist() == [False] * 4 + [terminated]


@pytest.mark.parametrize(
    ("task", "length", "total", "terminated"),
    [
        (own.PaysAtTheLimit(), 20, 1, True),
        (own.PaysFarAwayAtTheLimit(), 20, 1, True),
        (own.PaysAStepLate(), 21, 1, True),
        (own.ShowsTheTime(), 20, 0, True),
        (own.IgnoresTheLimit(), 7, 0, True),
        (own.Tenfold(own.PaysAtTheLimit()), 20, 10, True),
        (own.TenfoldWalk(), 20, 30, True),
        (own.Twice(own.Walk()), 10, 0, True),
        (own.RunningSum(own.Walk()), 20, 52.5, False),
        (LogWrapper(own.Doubled(FlattenObservationWrapper(own.Walk()))), 20, 0, False),
    ],
    ids=lambda value: type(value).__name__ if hasattr(value, "step") else "",
)
@pytest.mark.filterwarnings("ignore:.*from one episode to the next")
def test_own_tasks_and_wrappers_step_as_they_do_in_gymnax(task, length, total, terminated):
    rewards, ended = assert_as_in_gymnax(task, task.default_params, action=1)
    assert (len(rewards), rewards.sum(), ended) == (length, total, terminated)


def test_a_wrapper_that_remembers_earlier_episodes_is_pointed_out(recwarn):
    rl.from_gymnax(LogWrapper(own.Tenfold(own.Walk())))
    assert not [each for each in recwarn if "episode" in str(each.message)]
    with pytest.warns(UserWarning, match="from one episode to the next"):
        rl.from_gymnax(own.RunningSum(own.Walk()))


def test_a_limit_may_be_used_as_a_size():
    assert episode(rl.from_gymnax(own.PaysFromATable()))[1].tolist() == list(range(1, 21))


def test_a_wrapped_episode_ends_on_its_own_last_observation():
    assert episode(rl.from_gymnax(own.Doubled(own.Walk())))[0][-2:, 0].tolist() == [38, 40]
    seen = episode(rl.from_gymnax(LogWrapper(gymnax.make("DiscountingChain-bsuite")[0])), steps=100)[0]
    assert_allclose(seen[[49, 99], 1], [0.5, 1])


def test_a_wrapped_task_can_be_pickled():
    env = rl.from_gymnax(LogWrapper(own.Tenfold(own.PaysAtTheLimit())))
    assert episode(pickle.loads(pickle.dumps(env)))[1].sum() == 10


def test_a_wrapper_changes_what_a_sweep_records():
    task, params = gymnax.make("MountainCar-v0")
    env = rl.from_gymnax(own.Tenfold(task), params.replace(max_steps_in_episode=30))
    data = sweep(rl.Experiment(env, rl.QLearning(), episodes=2), seeds=1).data
    assert data.episode_return.values.ravel().tolist() == [-300, -300]


@pytest.mark.parametrize(
    ("name", "path", "limits"),
    [
        ("MountainCar-v0", "env.params.max_steps_in_episode", [50, 200, 1000]),
        ("MountainCar-v0", "env.max_steps", [50, 1000]),
        ("DiscountingChain-bsuite", "env.params.max_steps_in_episode", [50, 200]),
    ],
)
def test_a_grid_over_the_limit_gives_each_cell_its_own(name, path, limits):
    task, params = gymnax.make(name)
    params = params.replace(force=0.0) if name == "MountainCar-v0" else params
    data = sweep(rl.Experiment(rl.from_gymnax(task, params), rl.TD(), episodes=1), {path: limits}, seeds=1).data
    assert data.episode_length.values.ravel().tolist() == limits


def test_a_grid_reaches_parameters_beside_an_array():
    experiment = rl.Experiment(rl.from_gymnax(*gymnax.make("DiscountingChain-bsuite")), rl.TD(), episodes=40)
    data = sweep(experiment, {"env.params.optimal_return": [1.5, 2.0]}, seeds=1).data
    assert data.episode_return.max("episode").values.ravel().tolist() == [1.5, 2.0]


def test_the_limit_that_was_set_last_holds():
    env = dataclasses.replace(rl.from_gymnax(own.Walk()), max_steps=None)
    assert episode(env)[2].tolist() == [False] * 30
    shorter = own.Params(max_steps_in_episode=7)
    assert len(episode(dataclasses.replace(env, params=shorter))[2]) == 7
    with pytest.raises(ValueError, match="not both"):
        dataclasses.replace(env, params=shorter, max_steps=9)


def with_spaces(actions=None, observations=None, see=None, pay=None):
    class Task(own.Walk):
        def move(self, action):
            return 1.0

        def pay(self, state, action, params):
            return jnp.array(0.0) if pay is None else pay(action)

        def see(self, state):
            return state.place if see is None else see(state.place)

        def action_space(self, params=None):
            return actions or spaces.Discrete(2)

        def observation_space(self, params):
            return observations or spaces.Box(-20, 20, (1,))

    return rl.from_gymnax(Task())


@pytest.mark.parametrize(
    ("space", "action", "pay", "reward"),
    [
        (spaces.Box(0, 9, (2, 2)), [1.0, 2.0, 3.0, 4.0], lambda a: a[1, 0], 3),
        (spaces.Box(0, 9, ()), [2.0], lambda a: a + a.ndim, 2),
        (spaces.Box(0, 9, (1,), jnp.int32), [2.7], lambda a: jnp.arange(10)[a[0]], 3),
        (spaces.Dict({"b": spaces.Box(0, 9, (2,)), "a": spaces.Box(0, 9, ())}), [1.0, 2.0, 3.0], lambda a: a["a"], 3),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), 5, lambda a: 10 * a[0] + a[1], 12),
    ],
)
def test_an_action_arrives_in_its_declared_form(space, action, pay, reward):
    env = with_spaces(actions=space, pay=pay)
    assert env.step(KEY, env.reset(KEY), jnp.array(action)).reward == reward
    rl.check_env(env)


def test_the_parts_of_an_observation_keep_their_bounds():
    inner = spaces.Tuple([spaces.Discrete(3), spaces.Box(jnp.array([1, 2]), 7, (2, 2))])
    env = with_spaces(
        observations=spaces.Dict({"z": spaces.Box(-20, 20, (1,)), "a": inner}),
        see=lambda place: {"a": (jnp.array(2), jnp.array([[3, 4], [5, 6]])), "z": place},
    )
    assert_array_equal(env.observe(env.reset(KEY)), [0, 2, 3, 4, 5, 6])
    assert_array_equal(env.observation_space.low, [-20, 0, 1, 2, 1, 2])
    assert_array_equal(env.observation_space.high, [20, 2, 7, 7, 7, 7])
    assert sweep(rl.Experiment(env, rl.Sarsa(rl.Fourier(1)), episodes=2), seeds=1).data.status.item() == "finished"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"actions": spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,))])}, "Tuple space of Box and Discrete"),
        ({"see": lambda place: {"a": place}}, "observes a dict"),
        ({"observations": spaces.Dict({"a": spaces.Discrete(2)})}, r"Dict with the parts \['a'\]"),
        ({"pay": lambda action: jnp.zeros(2)}, r"one number as its reward.*\(2,\)"),
    ],
)
def test_what_cannot_be_bridged_is_refused_with_the_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        with_spaces(**changes)


def test_only_a_gymnax_task_is_taken():
    with pytest.raises(ValueError, match=r"from_gymnax\(\*gymnax.make"):
        rl.from_gymnax(gymnax.make("CartPole-v1"))


def test_an_observation_with_equal_bounds_trains():
    env = with_spaces(observations=spaces.Box(1, 1, (1, 1)), see=lambda _: jnp.ones((1, 1)), pay=lambda a: 1.0 * a)
    assert sweep(rl.Experiment(env, rl.QLearning(gamma=0), episodes=30), seeds=1).policy(seed=0)([1.0]) == 1


@pytest.mark.skipif("SimpleBandit-bsuite" in LEFT_OUT, reason="it fails in gymnax 0.0.9's own `step`")
@pytest.mark.parametrize("agent", [rl.QLearning(), rl.PPO()], ids=repr)
def test_simple_bandit_trains(agent):
    env = rl.from_gymnax(*gymnax.make("SimpleBandit-bsuite"))
    assert sweep(rl.Experiment(env, agent, steps=2000), seeds=1).data.status.item() == "finished"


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


def test_results_in_format_1_keep_their_policy():
    task, params = gymnax.make("CartPole-v1")
    results = rl.load(Path(__file__).parent / "fixtures" / "format-1-gymnax.nc", types=[task, type(params)])
    policy = results.policy(seed=0)
    assert policy.experiment.env.max_steps == 300
    observations = np.random.default_rng(0).uniform(-0.2, 0.2, (24, 4))
    assert "".join(str(int(policy(each))) for each in observations) == "001100110100100000010111"


def ending(rule):
    """Pendulum, with `rule(time, limit)` in place of its own end."""
    task, params = gymnax.make("Pendulum-v1")

    class Ruled(type(task)):
        def step_env(self, key, state, action, params):
            observation, state, reward, *_, info = super().step_env(key, state, action, params)
            return observation, state, reward, rule(state.time, params.max_steps_in_episode), info

    return Ruled(), params.replace(max_steps_in_episode=7)


def torque_free(env):
    return ours(env, jax.random.split(KEY, 200), jnp.zeros((200, 1)))


@pytest.mark.skipif(own.SPLITS_ENDS, reason="gymnax 1 applies the limit itself")
@pytest.mark.parametrize(
    ("rule", "length", "terminated"),
    [
        (lambda time, limit: time // 24 >= limit, 168, True),
        (lambda time, limit: time >= 50, 50, True),
        (lambda time, limit: time + 500 >= limit + 500, 7, False),
    ],
)
def test_a_limit_in_other_units_or_from_another_start(rule, length, terminated):
    env = rl.from_gymnax(*ending(rule))
    ends = torque_free(env)[2]
    assert (len(ends), ends[-1], env.continuing) == (length, terminated, False)


def test_a_wrapper_that_holds_its_task_out_of_sight_keeps_the_last_observation():
    task, params = gymnax.make("Pendulum-v1")
    hiding = FlattenObservationWrapper(task)
    hiding.step = jax.jit(FlattenObservationWrapper(task).step)
    short, long = (rl.from_gymnax(hiding, params.replace(max_steps_in_episode=limit)) for limit in (5, 9))
    assert_allclose(torque_free(short)[0], torque_free(long)[0][:5], rtol=1e-5)
