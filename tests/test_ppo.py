import dataclasses
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.agents.estimates import Moments, advantages, standardize
from jaxrl_cont.agents.networks import Network
from jaxrl_cont.iteration import Iteration
from tests.cases import sweep

KEY = jax.random.key(0)


@pytest.mark.parametrize(("terminated", "expected"), [(False, [6.74, 7]), (True, [0.26, -2])])
@given(following=st.floats(-100, 100))
def test_advantages_stop_at_the_end_of_an_episode(terminated, expected, following):
    reward, value, next_value = np.array([[1, 1, following], [2, 3, following], [3, 10, following]])
    found = jax.jit(advantages)(reward, value, next_value, np.array([0, terminated, 0]), np.array([0, 1, 0]), 0.9, 0.8)
    assert_allclose(found[:2], expected, rtol=1e-5)


@pytest.mark.parametrize("values", [[3.0], [2.0, 2.0, 2.0]])
def test_standardising_equal_advantages_gives_zero(values):
    assert_allclose(standardize(jnp.array(values), jnp.ones(len(values), bool)), 0)


def test_running_moments_ignore_padding():
    rng, moments = np.random.default_rng(0), Moments.empty((3,))
    data, valid = rng.normal(5, 2, (4, 10, 2, 3)), rng.random((4, 10, 2)) < 0.7
    for each in zip(data, valid, strict=True):
        moments = jax.jit(Moments.add)(moments, *each)
    assert_allclose([moments.mean, moments.variance], [data[valid].mean(axis=0), data[valid].var(axis=0)], rtol=1e-5)


def forward(network, x):
    layers = [network["params"][name] for name in sorted(network["params"])]
    for layer in layers[:-1]:
        x = np.tanh(x @ layer["kernel"] + layer["bias"])
    return x @ layers[-1]["kernel"] + layers[-1]["bias"]


@pytest.mark.parametrize(("env", "steps"), [(rl.CartPole(max_steps=14), 40), (rl.Pendulum(max_steps=9), "episode")])
def test_an_update_equals_adam_on_the_papers_objective(env, steps):
    """Two epochs in NumPy, with gradients by finite differences."""
    agent = rl.PPO(
        2,
        steps,
        2,
        1,
        0.03,
        (3,),
        (3,),
        0.9,
        0.8,
        clip=0.02,
        entropy_weight=0.1,
        temperature=0.5,
        max_gradient_norm=0.3,
        normalize_observations=False,
        normalize_rewards=False,
    )
    with jax.enable_x64(True):
        iteration = Iteration(rl.Experiment(env, agent, steps=100).lower())

        @jax.jit
        def run():
            state = iteration.bound.init(KEY)
            batch = iteration.collect(iteration.start(state, KEY), iteration.example_draw()[0], jnp.array(True))[1]
            return (
                iteration.bound.policy(state),
                batch,
                iteration.bound.policy(iteration.bound.update(state, batch, KEY)[0]),
            )

        before, batch, after = jax.device_get(run())
    assert batch.truncated.any()
    value, next_value = (forward(before["critic"], x)[..., 0] for x in (batch.observation, batch.next_observation))
    advantage = batch.reward + 0.9 * next_value * ~batch.terminated - value
    for t in reversed(range(len(value) - 1)):
        advantage[t] += 0.9 * 0.8 * advantage[t + 1] * ~batch.done[t]
    x, draw, target, advantage = (
        a[batch.valid] for a in (batch.observation, batch.extras[0], value + advantage, advantage)
    )
    advantage = (advantage - advantage.mean()) / advantage.std()

    def likelihood(params):
        outputs = forward(params["actor"], x)
        if "log_sigma" in params:
            sigma = np.exp(params["log_sigma"][0])
            return (np.exp(-((draw - outputs) ** 2) / (2 * sigma**2)) / sigma)[:, 0], np.log(sigma)
        chances = np.exp(outputs / 0.5) / np.exp(outputs / 0.5).sum(axis=1, keepdims=True)
        return chances[np.arange(len(x)), draw], -np.sum(chances * np.log(chances), axis=1)

    leaves, tree = jax.tree.flatten(before)

    def loss(flat):
        pieces = np.split(flat, np.cumsum([leaf.size for leaf in leaves])[:-1])
        params = tree.unflatten([piece.reshape(leaf.shape) for piece, leaf in zip(pieces, leaves, strict=True)])
        chance, entropy = likelihood(params)
        ratio = chance / likelihood(before)[0]
        gain = np.minimum(ratio * advantage, np.clip(ratio, 0.98, 1.02) * advantage)
        return np.mean(0.25 * (forward(params["critic"], x)[:, 0] - target) ** 2 - gain - 0.1 * entropy)

    flat, first, second = np.concatenate([leaf.ravel() for leaf in leaves]), 0, 0
    for count in (1, 2):
        gradient = np.array([(loss(flat + h) - loss(flat - h)) / 2e-6 for h in 1e-6 * np.eye(len(flat))])
        gradient *= min(1, 0.3 / np.linalg.norm(gradient))
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        flat = flat - 0.03 * first / (1 - 0.9**count) / (np.sqrt(second / (1 - 0.999**count)) + 1e-5)
    assert_allclose(np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(after)]), flat, atol=1e-5)


class Endless(rl.Environment):
    """Pays 1 for ever, so its value is 1 / (1 − γ) whatever the time limit."""

    max_steps: int = 2
    observation_space: ClassVar = rl.Box(0, 1)
    action_space: ClassVar = rl.Discrete(2)

    def reset(self, key):
        return jnp.ones(1)

    def step(self, key, state, action):
        return rl.Step(state, 1.0, False)


def test_the_defaults_bootstrap_through_time_limits():
    results = sweep(rl.Experiment(Endless(), rl.PPO(gamma=0.8), steps=40_000), seeds=1)
    assert results.policy().values([1.0]) == pytest.approx(5, abs=0.1)


class Normalized(nn.Module):
    frozen: bool = True

    @nn.compact
    def __call__(self, x):
        self.variable("counters", "calls", lambda: jnp.array(3))
        return nn.BatchNorm(use_running_average=self.frozen)(nn.Dense(7)(x))


class Dropping(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dropout(0.5, deterministic=False)(nn.Dense(7)(x))


@pytest.mark.parametrize("rollout_steps", [32, "episode"])
def test_only_the_parameters_of_a_module_are_trained(rollout_steps):
    agent = rl.PPO(2, rollout_steps, actor_network=Normalized(), critic_network=Normalized())
    results = sweep(rl.Experiment(rl.CartPole(max_steps=32), agent, steps=1000), seeds=1)
    for name in ("actor", "critic"):
        variables = results.policy().parameters[name]
        statistics = variables["batch_stats"]["body"]["BatchNorm_0"]
        np.testing.assert_array_equal([statistics["mean"], statistics["var"]], [[0] * 7, [1] * 7])
        assert variables["counters"]["body"]["calls"] == 3
        assert np.any(variables["params"]["body"]["BatchNorm_0"]["scale"] != 1)


@pytest.mark.parametrize(
    ("module", "message"), [(Normalized(frozen=False), "mutable state.*LayerNorm"), (Dropping(), "random key.*Dropout")]
)
def test_a_module_that_is_no_plain_function_is_refused(module, message):
    with pytest.raises(ValueError, match=message):
        sweep(rl.Experiment(rl.CartPole(), rl.PPO(critic_network=module), steps=1000), seeds=1)


class Body(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.relu(nn.Dense(7)(x))


def test_minibatches_of_one_with_an_own_network_and_normalisation(tmp_path):
    agent = rl.PPO(1, 4, 1, 4, actor_network=Body(), normalize_observations=True, normalize_rewards=True)
    results = sweep(rl.Experiment(rl.Pendulum(), agent, steps=100), seeds=1)
    assert results.data.status.item() == "finished"
    assert results.data.episode_return.isnull().all()  # no episode has ended, and that is no return of 0
    assert (3, 7) in [leaf.shape for leaf in jax.tree.leaves(results.policy().parameters)]
    results.save(tmp_path / "a.nc")
    assert rl.load(tmp_path / "a.nc", types=[Body]).policy()([1, 0, 3]) == results.policy()([1, 0, 3])


def test_each_number_changes_the_update():
    numbers = {"entropy_weight": 0.1, "value_clip": 0.2, "clip": 0.05, "max_gradient_norm": 0.1, "sigma": 0.1}
    agent = rl.PPO(2, 16, 2, 2, 0.05, (4,), (4,), **numbers)
    for env, unused in ((rl.CartPole(), "sigma"), (rl.Pendulum(), "temperature")):
        names = [name for name, value in vars(agent).items() if isinstance(value, float) and name != unused]
        agents = [agent, *(dataclasses.replace(agent, **{name: getattr(agent, name) / 2}) for name in names)]
        results = sweep(
            rl.Experiment(env, agent, steps=64), {"agent": dict(zip(["usual", *names], agents, strict=True))}, seeds=1
        )
        usual = jax.tree.leaves(results.policy(agent="usual").parameters)
        for name in names:
            assert not all(map(np.array_equal, usual, jax.tree.leaves(results.policy(agent=name).parameters))), name


def test_initial_kernels_are_orthogonal_or_glorot():
    inputs = jnp.zeros((1, 4))
    layers = Network((64, 32), None, 3, "orthogonal", 0.01).init(jax.random.key(0), inputs)["params"].values()
    for layer, gain in zip(layers, (2**0.5, 2**0.5, 0.01), strict=True):
        np.testing.assert_allclose(np.linalg.svd(layer["kernel"], compute_uv=False), gain, rtol=1e-4)
        assert not layer["bias"].any()
    kernel = Network((), None, 5000, "glorot", 1).init(jax.random.key(0), inputs)["params"]["Dense_0"]["kernel"]
    assert np.abs(kernel).max() == pytest.approx((6 / 5004) ** 0.5, rel=1e-2)
    assert kernel.var() == pytest.approx(2 / 5004, rel=0.03)


@pytest.mark.parametrize(("envs", "layers"), [(3, (33, 9)), (3, (100,)), (20, (16,))])
def test_acting_gives_the_networks_outputs_for_any_number_of_environments_and_runs(envs, layers):
    network = Network(layers, None, 2, "glorot", 1)
    inputs = np.random.default_rng(0).normal(size=(2, envs, 1, 4)).astype(np.float32)
    runs = [network.init(jax.random.key(seed), inputs[0, 0]) for seed in range(2)]
    expected = [forward(jax.device_get(variables), x[:, 0]) for variables, x in zip(runs, inputs, strict=True)]
    act = jax.vmap(lambda variables, x: network.apply(variables, x, acting=True)[0], (None, 0))
    np.testing.assert_allclose(jax.jit(act)(runs[0], inputs[0]), expected[0], atol=1e-5)
    stacked = jax.tree.map(lambda *leaves: jnp.stack(leaves), *runs)
    np.testing.assert_allclose(jax.jit(jax.vmap(act))(stacked, inputs), expected, atol=1e-5)
