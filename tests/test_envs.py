import dataclasses

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.envs.cart_pole import CartPoleState
from tests.cases import ENVS, name

KEY = jax.random.key(0)


def step(env, state, action):
    state = jnp.array(state, float)
    return jax.jit(type(env).step)(
        env, KEY, CartPoleState(state, 0) if isinstance(env, rl.CartPole) else state, jnp.array(action)
    )


@pytest.mark.parametrize(
    ("env", "expected"),
    [(rl.CartPole(), (0, 0.19512194, 0, -0.29268292)), (rl.CartPole(pole_mass=0.5), (0, 0.177778, 0, -0.266667))],
)
def test_cart_pole_from_rest(env, expected):
    assert_allclose(step(env, [0] * 4, 1).state.physics, expected, atol=1e-6)


@pytest.mark.parametrize(("time", "reward"), [(489, -0.5), (490, 0.05)])
def test_the_papers_fall_is_punished_within_490_steps(time, reward):
    env = rl.CartPole(step_reward=0.05, fall_reward=-0.5)
    fallen = env.step(KEY, CartPoleState(jnp.array([2.4, 1, 0, 0]), time), 1)
    assert fallen.terminated
    assert fallen.reward == pytest.approx(reward)


def test_the_car_stops_at_the_left_wall():
    assert_allclose(step(rl.MountainCarContinuous(), [-1.19, -0.05], [0.0]).state, (-1.2, 0))


@pytest.mark.parametrize(
    ("env", "theirs", "low", "high"),
    [
        (rl.CartPole(), "CartPole-v1", [-2.4, -3, -0.21, -3], [2.4, 3, 0.21, 3]),
        (rl.MountainCar(), "MountainCar-v0", [-1.2, -0.07], [0.6, 0.07]),
        (rl.MountainCarContinuous(), "MountainCarContinuous-v0", [-1.2, -0.07], [0.6, 0.07]),
        (rl.Acrobot(), "Acrobot-v1", [-np.pi, -np.pi, -6, -12], [np.pi, np.pi, 6, 12]),
        (rl.Pendulum(), "Pendulum-v1", [-7, -8], [7, 8]),
    ],
    ids=name,
)
def test_one_step_equals_gymnasiums(env, theirs, low, high):
    peer, rng, ends = gymnasium.make(theirs).unwrapped, np.random.default_rng(0), set()
    assert env.max_steps == gymnasium.spec(theirs).max_episode_steps
    peer.action_space.seed(0)
    for state in rng.uniform(low, high, (300, len(low))).astype(np.float32):
        peer.reset()
        peer.state, action = state.astype(float), peer.action_space.sample()
        observation, reward, terminated, _, _ = peer.step(action)
        ours = step(env, state, action)
        assert_allclose(env.observe(ours.state), observation, rtol=1e-4, atol=2e-5)
        assert (float(ours.reward), bool(ours.terminated)) == (pytest.approx(reward, rel=1e-4, abs=1e-5), terminated)
        ends.add(terminated)
    assert len(ends) == (1 if theirs == "Pendulum-v1" else 2)
    starts = np.array([peer.reset(seed=seed)[0] for seed in range(500)])
    own = jax.vmap(lambda key: env.observe(env.reset(key)))(jax.random.split(KEY, 500))
    assert_allclose(np.ptp(own, axis=0), np.ptp(starts, axis=0), rtol=0.05)


def test_the_pendulum_keeps_its_precision_after_many_turns():
    # Without gravity it turns at a constant speed: here 60,000 times, and then slowly.
    env = rl.Pendulum(gravity=0)

    def coast(state, steps):
        return jax.lax.fori_loop(0, steps, lambda _, state: env.step(KEY, state, jnp.zeros(1)).state, state)

    before = coast(jnp.array([0.0, 8.0]), 1_000_000).at[1].set(0.1)
    after = coast(before, 100)
    assert np.arccos(env.observe(before)[:2] @ env.observe(after)[:2]) == pytest.approx(100 * env.dt * 0.1, rel=1e-4)


def test_a_walk_with_more_cells_than_float32_counts_is_refused():
    with pytest.raises(ValueError, match="below 16,777,216"):
        rl.RandomWalk(states=10**8)


@pytest.mark.parametrize(
    ("place", "reward"), [((0.3, 0.75), -41), ((0.45, 0.75), -41), ((0.3, 0.84), -5), ((0.3, 0.6), -1)]
)
def test_suttons_puddles(place, reward):
    landed = step(rl.SuttonPuddleWorld(noise=0), (place[0] - 0.05, place[1]), 1)
    assert landed.reward == pytest.approx(reward, abs=1e-3)


@pytest.mark.parametrize(
    ("start", "action", "end", "reward"),
    [
        ((1, 1), (0, 1), (2, 1), 0),
        ((0.5, 1), (np.pi, 1), (0.5, 1), 0),  # into the wall
        ((0, 1), (3 * np.pi / 2, 1), (0, 0), 0),  # along it, where float32's cosine is not 0
        ((4, 3.5), (np.pi / 2, 1), (4, 4.5), 0),  # the pond's edge is dry
        ((4.5, 3.5), (np.pi / 2, 1), (4.5, 4.5), -100),
        ((9, 8), (np.pi / 2, 1), (9, 9), 10_000),  # the goal's edge counts
    ],
)
def test_puddle_world(start, action, end, reward):
    moved = step(rl.PuddleWorld(), start, np.array(action, float))
    assert_allclose(moved.state, end, atol=1e-6)
    assert (moved.reward, moved.terminated, moved.metrics["pond_landings"]) == (reward, reward > 0, reward < 0)


@given(
    st.tuples(st.floats(0, 10), st.floats(0, 10)),
    st.floats(0, 6.28),
    st.floats(0, 1),
    st.sampled_from(["stay", "clip"]),
)
def test_no_move_leaves_the_square_or_goes_too_far(start, heading, distance, walls):
    end = np.asarray(step(rl.PuddleWorld(walls=walls), start, [heading, distance]).state)
    assert np.all((end >= 0) & (end <= 10))
    assert np.linalg.norm(end - start) <= distance + 1e-5


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("env", ENVS, ids=name)
def test_reset_and_step_give_the_same_types(env, x64):
    with jax.enable_x64(x64):
        state = jax.eval_shape(env.reset, KEY)
        after = jax.eval_shape(lambda state: env.step(KEY, state, env.action_space.sample(KEY)).state, state)
        assert [(x.shape, x.dtype) for x in jax.tree.leaves(after)] == [
            (x.shape, x.dtype) for x in jax.tree.leaves(state)
        ]
        assert jax.eval_shape(env.observe, state).dtype == (np.float64 if x64 else np.float32)


@pytest.mark.parametrize("env", ENVS[:7], ids=name)
def test_each_physical_setting_changes_something(env):
    env = dataclasses.replace(env, tolerance=0.1) if isinstance(env, rl.PuddleWorld) else env
    space = env.observation_space
    high = (
        np.array([3.2, 3.2, 13, 29])
        if isinstance(env, rl.Acrobot)
        else space.high[-2:]
        if isinstance(env, rl.Pendulum)
        else space.high
    )
    states = np.random.default_rng(0).uniform(space.low if space.size == len(high) else -high, high, (2000, len(high)))

    @jax.jit
    def behaviour(env):
        def one(key, state):
            state = CartPoleState(state, jax.random.randint(key, (), 0, 500)) if isinstance(env, rl.CartPole) else state
            return env.reset(key), env.step(key, state, env.action_space.sample(key))

        return jax.vmap(one)(jax.random.split(KEY, len(states)), states), jnp.asarray(env.observation_space.high)

    env = dataclasses.replace(env, fall_reward=-1) if isinstance(env, rl.CartPole) else env
    (leaves, tree), usual = jax.tree.flatten(env), jax.tree.leaves(behaviour(env))
    for place, (path, value) in enumerate(jax.tree.leaves_with_path(env)):
        changed = tree.unflatten([*leaves[:place], type(value)(value * 0.8), *leaves[place + 1 :]])
        assert not all(map(np.array_equal, usual, jax.tree.leaves(behaviour(changed)))), path
