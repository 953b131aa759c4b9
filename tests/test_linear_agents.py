"""The same transitions go through each agent and through its NumPy transcription."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from jaxrl_cont.agents import selection
from jaxrl_cont.experiment import pad
from jaxrl_cont.iteration import Iteration
from tests import reference
from tests.cases import sweep

# Episodes of these end both by reaching the goal and by the time limit.
WALK = rl.SuttonPuddleWorld(max_steps=40, stride=0.3, noise=0.05, penalty=10)
PUDDLE = rl.PuddleWorld(max_steps=12, start=(4.9, 4.7), goal=5.2, goal_reward=10, pond_reward=-1)
TD = {"alpha": 0.05, "gamma": 0.9, "epsilon": 0.6, "initial_weight": 0.1, "initial_spread": 0}


def learn(env, agent, padded_to=None, steps=400):
    """Returns the bound agent, its policy, the transitions and what SARSA chose to do next."""
    bases = [agent.basis, padded_to or agent.basis]
    lowered = pad(
        [rl.Experiment(env, dataclasses.replace(agent, basis=basis), steps=steps).lower() for basis in bases]
    )[0]
    iteration = Iteration(lowered)

    def step(training, drawn):
        training, transition, _ = iteration.collect(training, drawn[0], jnp.array(True))
        state, _ = iteration.bound.update(training.agent, transition, drawn[1])
        return training._replace(agent=state), (transition, state.ahead.choice if hasattr(state, "ahead") else 0)

    @jax.jit
    def run(key):
        draws = iteration.draw(jax.random.key_data(key), jnp.arange(steps))
        training, seen = jax.lax.scan(step, iteration.start(iteration.bound.init(key), key), draws)
        return iteration.bound.policy(training.agent), seen

    policy, (batch, ahead) = jax.device_get(run(jax.random.key(1)))
    assert batch.terminated.any()
    assert batch.truncated.any()
    transitions = [jax.tree.map(lambda x, i=i: x[i], batch) for i in range(steps)]
    return iteration.bound, policy, transitions, ahead


def assert_same_values(bound, policy, transitions, expected):
    places = np.array([t.observation for t in transitions[::10]])
    values = jax.jit(jax.vmap(bound.values, (None, 0)))(policy, places)
    assert np.ptp(values) > 0.05
    assert_allclose(values, [expected(place) for place in places], rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize(
    ("env", "agent", "padded_to"),
    [
        (PUDDLE, rl.QLearning(rl.Triangular(4), **TD), None),
        (PUDDLE, rl.QLearning(rl.Triangular(4), **TD), rl.RBF(6)),
        (PUDDLE, rl.QLearning(rl.RBF(3), **TD), None),
        (PUDDLE, rl.QLearning(rl.RBF(5), **TD), rl.Triangular(9)),
        (PUDDLE, rl.QLearning(rl.RBF(9), **TD, action_features="separate"), None),
        (PUDDLE, rl.Sarsa(rl.Triangular(4), **TD, lam=0.5, trace="replacing"), None),
        (PUDDLE, rl.Sarsa(rl.RBF(4), **TD, trace="true_online"), None),
        (WALK, rl.QLearning(rl.RBF(4), **TD, lam=0.8), None),
        (WALK, rl.QLearning(rl.Triangular(9), **TD, lam=0.8, trace="replacing"), None),
        (WALK, rl.Sarsa(rl.RBF(9), **TD, trace="replacing"), None),
        (WALK, rl.Sarsa(rl.Tiles(4, 3), **TD, lam=0.0), rl.Tiles(6, 5)),
        (WALK, rl.Sarsa(rl.Tiles(4, 3), **TD, lam=0.3, trace="accumulating"), None),
        (WALK, rl.Sarsa(rl.Tiles(4, 3), **TD, trace="replacing"), None),
        (WALK, rl.Sarsa(rl.Tiles(4, 3), **TD, trace="true_online"), None),
        (WALK, rl.Sarsa(rl.Tiles(4, 30), **TD, lam=0.3, trace="true_online"), None),
        (WALK, rl.Sarsa(rl.Tiles(4, 30), **TD, trace="replacing"), None),
        (WALK, rl.Sarsa(rl.Fourier(2), **TD, trace="true_online"), rl.Fourier(4)),
        (PUDDLE, rl.ProfitSharing(rl.Triangular(5), alpha=0.02, ratio=0.7), None),
        (WALK, rl.ProfitSharing(rl.Fourier(2), alpha=0.002), None),
    ],
    ids=lambda part: repr(part)[:34],
)
def test_control(env, agent, padded_to):
    bound, policy, transitions, ahead = learn(env, agent, padded_to)
    choices = [t.action for t in transitions]
    if env is PUDDLE:
        choices = [np.abs(env.action_space.candidates - action).sum(axis=1).argmin() for action in choices]
    if isinstance(agent, rl.Sarsa):
        assert all(t.done or choices[i + 1] == ahead[i] for i, t in enumerate(transitions[:-1]))
    assert_same_values(bound, policy, transitions, reference.control(agent, env, transitions, choices, ahead))


@pytest.mark.parametrize("trace", ["accumulating", "replacing", "true_online"])
def test_prediction(trace):
    agent = rl.TD(rl.Triangular(5), alpha=0.1, gamma=0.9, lam=0.8, trace=trace, initial_weight=1)
    bound, policy, transitions, _ = learn(WALK, agent)
    assert_same_values(bound, policy, transitions, reference.prediction(agent, WALK, transitions)[0])


@pytest.mark.parametrize("env", [WALK, PUDDLE], ids=["softmax", "gaussian"])
def test_actor_critic(env):
    agent = rl.ActorCritic(rl.Triangular(5), alpha=0.1, actor_alpha=0.02, gamma=0.9, sigma=0.3)
    bound, policy, transitions, _ = learn(env, agent, steps=800)
    values, errors = reference.prediction(agent, env, transitions)
    assert_same_values(bound, policy, transitions, values)
    expected = reference.actor(agent, env, transitions, errors, [t.extras[1] for t in transitions])
    assert_allclose(policy["actor"].reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("terminated", "truncated", "target"), [(False, True, 10.9), (True, False, 1), (True, True, 1)]
)
@pytest.mark.parametrize("kind", [rl.QLearning, rl.Sarsa, rl.TD, rl.ActorCritic])
def test_only_termination_stops_the_bootstrap(kind, terminated, truncated, target):
    agent = kind(rl.Triangular(2), alpha=1, gamma=0.99, lam=0, initial_weight=10).bind(rl.RandomWalk()).at(0.0)
    key, here, there = jax.random.key(0), jnp.array([1.0]), jnp.array([19.0])

    @jax.jit
    def learned(terminated, truncated):
        action, extras = agent.act(state := agent.init(key), here, agent.noise(key))
        t = rl.Transition(here, action, 1.0, there, terminated, truncated, jnp.array(0), jnp.array(True), extras)
        values = agent.values(agent.policy(agent.update(state, t, key)[0]), here)
        return values[action if len(values) > 1 else 0]

    assert learned(terminated, truncated) == pytest.approx(target)


def test_td_finds_the_random_walks_values():
    experiment = rl.Experiment(rl.RandomWalk(), rl.TD(rl.Triangular(19), lam=0.5), episodes=3000)
    results = sweep(experiment, {"agent.alpha": [0.0, 0.005]}, seeds=1)
    truth = np.linspace(-0.9, 0.9, 19)
    assert_allclose(results.policy(alpha=0.005).values(np.arange(1, 20)[:, None])[:, 0], truth, atol=0.1)
    assert results.data.greedy_value_error.sel(alpha=0).item() == pytest.approx(np.sqrt(np.mean(truth**2)))


UNIFORMS = (np.arange(2400) + 0.5) / 2400


@given(st.lists(st.sampled_from([-2.0, -0.0, 0.0, 1.5]), min_size=6, max_size=6), st.sampled_from([0.0, 0.25, 1.0]))
def test_ties_favour_no_action(values, epsilon):
    values = np.array(values)
    choices = jax.jit(jax.vmap(selection.epsilon_greedy, (None, None, 0)))(values, epsilon, UNIFORMS)
    top = values == values.max()
    assert_allclose(np.bincount(choices, minlength=6) / 2400, epsilon / 6 + (1 - epsilon) * top / top.sum(), atol=1e-3)


def test_softmax_draws():
    choices = jax.vmap(selection.sample, (None, 0))(jnp.log(jnp.array([0.2, 0.5, 0.3])) + 1000, UNIFORMS)
    assert_allclose(np.bincount(choices) / 2400, (0.2, 0.5, 0.3), atol=1e-3)


def test_traces_that_last_too_long_are_refused():
    with pytest.raises(ValueError, match="8,000,000 steps at most"):
        rl.Experiment(rl.MountainCar(max_steps=10**7), rl.Sarsa(rl.Tiles(), gamma=1, lam=1), episodes=1)


@pytest.mark.parametrize("kind", [rl.ActorCritic, rl.ProfitSharing])
def test_default_steps_do_not_depend_on_the_unit_of_the_rewards(kind):
    experiment = rl.Experiment(WALK, kind(rl.Triangular(4)), rl.Scale(1), steps=300)
    results = sweep(experiment, {"reward.c": [1, 1024]}, seeds=1)
    small, large = (results.policy(c=c).parameters for c in (1, 1024))
    name = "actor" if kind is rl.ActorCritic else "weights"
    assert np.ptp(small[name]) > 1e-3
    assert_allclose(large[name], small[name], rtol=1e-3, atol=1e-6)
