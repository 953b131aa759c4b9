"""What holds for every agent, with every basis, environment and reward transform."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.envs.cart_pole import CartPoleState
from tests.cases import ENVS, name, sweep
from tests.own import Bins, Corridor, Recorder, TableQ

KEY = jax.random.key(0)
LINEAR = [rl.QLearning, rl.Sarsa, rl.ActorCritic, rl.ProfitSharing, rl.TD]
BASES = [rl.Triangular(3), rl.RBF(3), rl.Fourier(1), rl.Tiles(2, 2), Bins(2)]
NEURAL = [rl.PPO(2, 16, 1, 2, 1e-3, (8,), (8,)), rl.PPO(1, "episode", 1, 1, 1e-3, (8,), (8,))]
REWARDS = [rl.Identity(), rl.Scale(0.5), rl.Compound(0.5, scale=0.01), rl.LearnedCompound(scale=0.01)]


def pairings():
    """Every agent meets every environment, and in turn every basis and transform. The quick tests take a diagonal."""
    for (i, kind), (j, env) in itertools.product(enumerate([*LINEAR, *NEURAL]), enumerate(ENVS)):
        agent = kind(BASES[(i + j) % len(BASES)]) if kind in LINEAR else kind
        reward, x64 = REWARDS[(i + j) % len(REWARDS)], (i + j // 2) % 2 == 1
        label = f"{name(agent)}-{name(getattr(agent, 'basis', agent))}-{name(env)}-{name(reward)}-{'x64' * x64}"
        yield pytest.param(env, agent, reward, x64, id=label, marks=[] if j % 7 == i else [pytest.mark.slow])


@pytest.mark.parametrize(("env", "agent", "reward", "x64"), [*pairings(), (Corridor(), TableQ(), rl.Identity(), False)])
def test_contract(env, agent, reward, x64):
    env = dataclasses.replace(env, max_steps=20)
    with jax.enable_x64(x64):
        results = sweep(rl.Experiment(env, agent, reward, episodes=12, greedy_episodes=2), seeds=2)
        data, policy = results.data, results.policy(seed=1)
        observation = env.observe(env.reset(KEY))
        action, values = policy(observation), policy.values(observation)
    assert (data.status == "finished").all()
    assert data.episode_return.dtype == (np.float64 if x64 else np.float32)
    assert all(
        np.isfinite(x).all() for key, x in data.items() if key not in ("status", "log_growth", "greedy_log_growth")
    )
    assert ((data.episode_length >= 1) & (data.episode_length <= 20)).all()
    assert (data.steps >= data.episode_length.sum("episode")).all()
    if agent.rollout is None or agent.rollout.steps == "episode":
        assert (data.steps == data.episode_length.sum("episode")).all()
    space = env.action_space
    assert (
        0 <= action < space.n
        if isinstance(space, rl.Discrete)
        else np.all(np.abs(np.clip(action, space.low, space.high) - action) < 1e-6)
    )
    assert np.isfinite(values).all()


@pytest.mark.parametrize(
    "agent",
    [*(kind(basis) for kind, basis in zip(LINEAR, BASES, strict=True)), rl.Sarsa(rl.Tiles()), NEURAL[1], TableQ()],
    ids=name,
)
def test_agents_conform(agent):
    rl.check_agent(agent, Corridor())


class AtRest(rl.CartPole):
    def reset(self, key):
        return CartPoleState(jnp.zeros(4), jnp.zeros((), jnp.int32))


@pytest.mark.parametrize("schedule", [None, 4, "episode"])
def test_the_learner_sees_each_episodes_last_observation(schedule):
    experiments = [
        rl.Experiment(AtRest(max_steps=12, force=force), Recorder(schedule), rl.Scale(2), episodes=2)
        for force in (10, 1)
    ]
    ((falls, creeps), counts), records = jax.jit(jax.vmap(rl.train, (0, None)))(rl.stack(experiments), KEY)
    assert_allclose(records["episode_length"], [[9, 9], [12, 12]])
    assert_allclose(records["episode_return"], [[9, 9], [12, 12]])  # the environment's own reward
    assert counts.tolist() == records["steps"].tolist() == [20 if schedule == 4 else 18, 24]
    assert_allclose(falls[8], [*falls[7, 4:8], 0.140651, 1.760381, -0.215186, -2.777886, 2, True, False], atol=1e-5)
    assert_allclose(falls[9:18], falls[:9])
    assert creeps[:24, 9:].tolist() == ([[False, False]] * 11 + [[False, True]]) * 2
    assert_allclose(creeps[12:24], creeps[:12])


def test_own_parts_learn_and_record_their_metrics():
    agents = {"table": TableQ(), "bins": rl.QLearning(Bins(), gamma=1)}
    results = sweep(rl.Experiment(Corridor(), TableQ(), episodes=100), {"agent": agents, "env.length": [3, 5]}, seeds=2)
    assert results.data.greedy_length.mean("seed").values.tolist() == [[3, 5], [3, 5]]  # scored on the swept task
    assert results.data.turns_back.max() > 0
    assert results.sel(agent="table").summary("td_error").score.abs().max() < 0.01
    assert len(results.plot("turns_back")) == 2
