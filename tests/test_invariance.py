"""What must not matter to a run, for every agent, with built-in parts and with a user's own."""

import dataclasses
import signal

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import assert_same_bits, sweep
from tests.own import Bins, Body, Corridor, Idle, TableQ

replace = dataclasses.replace
CAR = rl.MountainCar(force=0.004, max_steps=60)
PPO = rl.PPO(2, 16, 1, 1, 0.01, (8,), (8,))
TYPES = [Bins, Body, Corridor, TableQ, Body.activation]
slow = pytest.mark.slow
CASES = [
    pytest.param(CAR, rl.QLearning(rl.Triangular(4)), "gamma", id="QLearning"),
    pytest.param(CAR, rl.Sarsa(rl.Tiles(3, 4)), "epsilon.start", id="Sarsa", marks=slow),
    pytest.param(CAR, rl.ActorCritic(rl.Fourier(2)), "sigma", id="ActorCritic", marks=slow),
    pytest.param(CAR, rl.ProfitSharing(rl.RBF(4)), "temperature", id="ProfitSharing", marks=slow),
    pytest.param(CAR, rl.TD(rl.Tiles(2, 4)), "gamma", id="TD", marks=slow),
    pytest.param(CAR, PPO, "gamma", id="PPO", marks=slow),
    pytest.param(Corridor(), rl.Sarsa(Bins()), "epsilon.start", id="Sarsa-own", marks=slow),
    pytest.param(Corridor(), replace(PPO, actor_network=Body()), "gamma", id="PPO-own", marks=slow),
    pytest.param(Corridor(), TableQ(), "alpha", id="own"),
]


def policies(results, **labels):
    return jax.tree.leaves(results.policy(**labels).parameters)


@pytest.mark.parametrize(("env", "agent", "setting"), CASES)
@settings(max_examples=3)
@given(
    seeds=st.lists(st.integers(0, 2**32 - 1), min_size=2, max_size=3, unique=True),
    values=st.lists(st.integers(1, 9).map(lambda tenths: tenths / 10), min_size=2, max_size=3, unique=True),
    window=st.integers(2001, 2222),
    every=st.integers(6667, 10_000),
)
def test_what_must_not_matter(tmp_path_factory, env, agent, setting, seeds, values, window, every):
    experiment, folder = rl.Experiment(env, agent, steps=20_000), tmp_path_factory.mktemp("study")
    path, axis = f"agent.{setting}", setting.rpartition(".")[2]
    alone = sweep(experiment, {path: values[-1:]}, seeds=seeds[-1:])

    # Neighbours, an earlier sweep, a pause and a checkpoint.
    with pytest.raises(KeyboardInterrupt):
        sweep(
            experiment,
            {path: values},
            seeds=seeds,
            checkpoint=folder,
            callback=lambda _: signal.raise_signal(signal.SIGINT),
        )
    among = sweep(experiment, {path: values}, seeds=seeds, checkpoint=folder)
    own = {axis: values[-1:], "seed": seeds[-1]}
    assert_same_bits(among.sel(own), alone)

    among.save(folder / "results.nc")
    loaded = rl.load(folder / "results.nc", TYPES).sel(own)
    assert_same_bits(loaded, alone)
    np.testing.assert_equal(loaded.policy().rollout(1).actions, alone.policy().rollout(1).actions)

    watched = sweep(
        replace(experiment, record_every=window, evaluate_every=every), {path: values[-1:]}, seeds=seeds[-1:]
    )
    np.testing.assert_equal(policies(watched), policies(alone))
    for over in ("final", "area", "greedy"):
        assert_allclose(watched.scores(over=over), alone.scores(over=over), rtol=1e-5)


@pytest.mark.parametrize(("env", "agent", "setting"), CASES)
def test_a_stored_policy_earns_its_greedy_score(env, agent, setting):
    """Neighbours of another size are there to be padded to."""
    agents = {"own": agent, "wider": replace(agent, basis=rl.RBF(7))} if hasattr(agent, "basis") else {"own": agent}
    results = sweep(rl.Experiment(env, agent, steps=5000, greedy_episodes=2000), {"agent": agents}, seeds=1)
    policy, recorded = results.policy(agent="own"), results.data.greedy_return.sel(agent="own").item()
    returns = np.array([policy.rollout(seed).totals["return"] for seed in range(40 if env is not CAR else 100)])
    assert abs(returns.mean() - recorded) <= 4 * returns.std() / np.sqrt(len(returns)) + 0.01 * abs(recorded)


@pytest.mark.parametrize(("env", "agent", "setting"), CASES)
def test_where_actions_do_nothing_no_setting_wins(env, agent, setting):
    grid = {f"agent.{setting}": [0.1, 0.9]} | ({"agent.num_envs": [1, 32]} if isinstance(agent, rl.PPO) else {})
    results = sweep(rl.Experiment(Idle(long=30), agent, steps=4000), grid, seeds=30)
    for axis in results.data.status.dims[:-1]:
        for over in ("final", "area", "greedy"):
            assert set(results.compare(axis, over=over, confidence=0.999).verdict) == {"cannot tell"}
