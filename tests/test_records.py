"""Curves and scores do not depend on how a run is recorded, and favour no length of episode."""

import dataclasses
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import ENVS, name, sweep
from tests.own import Corridor, Counter, Idle, TableQ

replace = dataclasses.replace
train = jax.jit(rl.train)


class Timed(Idle):
    """An episode that starts with action 0 lasts `short` steps, and one that starts with action 1 `long` steps."""

    max_steps: int = 10**6

    def reset(self, key):
        return jnp.zeros((), jnp.int32)

    def step(self, key, left, action):
        left = jnp.where(left == 0, jnp.where(action, self.long, self.short).astype(jnp.int32), left)
        return rl.Step(left - 1, self.reward, left == 1)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 500), st.integers(400, 500), st.integers(5, 500))
def test_curves_by_step_equal_a_plain_transcription(short, long, switch, steps, window):
    experiment = rl.Experiment(Timed(short, long), Counter(switch), steps=steps, record_every=window).lower()
    records = train(experiment.evolve(budget=experiment.budget.evolve(points=100)), jax.random.key(0))[1]
    lengths = []
    while sum(lengths) < steps:
        lengths.append(long if sum(lengths) >= switch else short)
    shown = np.repeat([lengths[0], *lengths[:-1]], lengths)[:steps]
    expected = [shown[start : start + window].mean() for start in range(0, steps, window)]
    ends = np.cumsum(lengths)
    late = np.array(lengths)[(ends > steps - -(-steps // 10)) & (ends <= steps)]
    if max(short, long) < steps / 10:  # Otherwise an episode may be outsized.
        assert_allclose(records["episode_return"][: len(expected)], expected, rtol=1e-6)
        assert_allclose(records["episode_return.final"], late.mean(), rtol=1e-6)
    assert np.isnan(records["episode_return"][len(expected) :]).all()
    assert_allclose(records["reward_rate"][: len(expected)], 1)


def test_scores_do_not_depend_on_the_window():
    experiment = rl.Experiment(rl.CartPole(), rl.PPO(), steps=30_000)
    results = sweep(experiment, {"record_every": [7, 300, 2500, 17_000, 30_000]}, seeds=2)
    for metric in ("episode_return", "reward_rate"):
        for over in ("area", "final"):
            scores = results.scores(metric, over).values
            assert np.isfinite(scores).all()
            assert_allclose(scores, np.broadcast_to(scores[0], scores.shape), rtol=1e-5)


def test_every_seed_counts_at_every_point():
    results = sweep(rl.Experiment(rl.SuttonPuddleWorld(), rl.Sarsa(rl.Tiles()), steps=10_000), seeds=10)
    assert (results.data.episode_return < 0).all()
    (line,) = results.plot().lines
    assert_allclose(line.get_ydata(), results.data.episode_return.mean("seed", skipna=False), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:In 1 runs")
@pytest.mark.parametrize("envs", [0, 16])
@pytest.mark.parametrize("over", ["final", "area"])
def test_a_better_run_never_scores_lower_for_its_long_episodes(envs, over):
    experiment = rl.Experiment(Timed(20), Counter(2000, envs), steps=20_000)
    per_env = 20_000 // max(envs, 1)
    lengths = [20, per_env // 12, per_env // 2, per_env * 7 // 8, 10**6]
    scores = sweep(experiment, {"env.long": lengths}, seeds=1).scores(over=over).values.ravel()
    assert (np.diff(scores[~np.isnan(scores)]) > 0).all()
    assert scores[-1] > 0.75 * per_env


def test_a_final_score_never_comes_from_an_earlier_phase():
    class Raised(Timed):
        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=1.0 + action)

    # The last episode to end does so at step 80, and the pay is doubled from step `switch` on.
    results = sweep(rl.Experiment(Raised(40, 40), Counter(), steps=100), {"agent.switch": [0, 85, 1000]}, seeds=1)
    assert_allclose(results.summary().score, [80, np.nan, 40])
    assert [bool(note) for note in results.summary().note] == [False, True, False]
    with pytest.raises(ValueError, match="finished without a score"):
        rl.concat([results, sweep(results.experiment(switch=0), {"agent.switch": [0, 85, 1000]}, seeds=[1])]).best()


def test_metrics_of_steps_are_in_every_window():
    experiment = rl.Experiment(rl.Pendulum(max_steps=200_000), rl.TD(gamma=0.9), steps=10_000, greedy_episodes=0)
    data = sweep(experiment, seeds=1).data
    assert np.isfinite([data.td_error, data.reward_rate]).all()
    assert data.episode_return.isnull().all()


@pytest.mark.parametrize("budget", [{"episodes": 50}, {"episodes": 200}, {"steps": 20_000}], ids=str)
def test_short_and_long_episodes_count_alike_in_any_number_of_environments(budget):
    results = sweep(rl.Experiment(Idle(), Counter(), **budget), {"agent.envs": [0, 64]}, seeds=200)
    for over in ("area", "final"):
        summary = results.summary(over=over, confidence=0.999)
        assert ((summary.low < 50.5) & (summary.high > 50.5)).all()
        assert results.compare(over=over, confidence=0.999).verdict.item() == "cannot tell"


def test_episodes_that_overtook_an_unfinished_one_are_not_recorded():
    data = sweep(rl.Experiment(Idle(), Counter(envs=8), episodes=50, steps=400), seeds=20).data
    recorded = data.episode_length.notnull().values
    assert recorded.any()
    assert (recorded[:, 1:] <= recorded[:, :-1]).all()


def test_a_rate_by_episode_weighs_episodes_by_their_steps():
    class Entry(Idle):
        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=left == 1, metrics={"paid": left == 1})

    results = sweep(rl.Experiment(Entry(max_steps=None), Counter(), episodes=100), seeds=1)
    for metric in ("reward_rate", "paid_rate"):
        rates = [results.scores(metric, "area").item(), results.plot(metric, smooth=100).lines[0].get_ydata()[0]]
        assert_allclose(rates, 100 / results.data.steps.item(), rtol=1e-5)


def test_an_environment_that_waits_for_the_others_gains_no_weight():
    class Episodic(Counter):
        rollout = rl.Rollout("episode", 16)

    results = sweep(rl.Experiment(Idle(max_steps=100), Episodic(), steps=20_000), seeds=50)
    for over in ("area", "final"):
        row = results.summary(over=over, confidence=0.999).iloc[0]
        assert row.low < 50.5 < row.high


def test_episodes_that_are_long_by_chance_are_not_outsized():
    class Chancy(Idle):
        def step(self, key, left, action):
            return rl.Step(left, 1.0, jax.random.uniform(key) < 0.01)

    results = sweep(rl.Experiment(Chancy(max_steps=10**6), Counter(envs=64), steps=50_000), seeds=100)
    assert_allclose([results.scores(over=over).mean() for over in ("area", "final")], 100, rtol=0.05)


@pytest.mark.parametrize("x64", [False, True])
def test_an_extreme_episode_spoils_no_later_point(x64):
    class Shock(Idle):
        def step(self, key, left, action):
            return super().step(key, left, action)._replace(reward=jnp.where(action, -0.1, -1e9))

    with jax.enable_x64(x64):
        curve = sweep(rl.Experiment(Shock(30, 30), Counter(30), steps=500), seeds=1).data.episode_return
    assert_allclose(curve[0, 12:], -3, rtol=1e-6)


@pytest.mark.parametrize("steps", [10**6, pytest.param(4 * 10**7, marks=pytest.mark.slow)])
@pytest.mark.parametrize("unit", ["episodes", "steps"])
def test_long_episodes_keep_their_precision(steps, unit):
    budget = {"episodes": 1} if unit == "episodes" else {"steps": steps, "record_every": steps}
    env = Idle(steps, steps, 0.1, max_steps=steps)
    data = sweep(rl.Experiment(env, Counter(), **budget, greedy_episodes=1), seeds=1).data.squeeze()
    assert_allclose([data.episode_length, data.greedy_length], steps, rtol=1e-6)
    assert_allclose([data.episode_return, data.greedy_return], steps / 10, rtol=1e-6)
    assert_allclose([data.reward_rate, data.greedy_reward_rate], 0.1, rtol=1e-4)


@pytest.mark.parametrize("env", [*ENVS, Corridor()], ids=name)
def test_any_task_goes_without_a_time_limit(env):
    experiment = rl.Experiment(replace(env, max_steps=None), rl.TD(rl.Triangular(2)), steps=300, greedy_episodes=0)
    assert jax.eval_shape(rl.train, experiment.lower(), jax.random.key(0))[1]["reward_rate"].shape == (100,)


def test_a_continuing_task_is_scored_by_its_reward_rate():
    env = Corridor(10**6, max_steps=None)
    with warnings.catch_warnings(action="error"):
        results = sweep(rl.Experiment(env, Counter(500), steps=1000), seeds=1)
    assert (results.scores().name, results.scores().item()) == ("reward_rate", -1)
    assert results.data.turns_back_rate.values.tolist() == [[1] * 50 + [0] * 50]
    assert results.data.greedy_length.item() == results.policy().rollout().length == 10_000
    with pytest.raises(ValueError, match="never ends"):
        rl.Experiment(rl.Pendulum(max_steps=None), rl.TD(), episodes=1)


def test_greedy_scoring_is_bounded_and_says_so():
    experiment = rl.Experiment(Corridor(10**8, max_steps=10**9), Counter(), steps=100)
    with pytest.warns(UserWarning, match="cut before their time limit, the first at step 10,000"):
        results = sweep(experiment, seeds=1)
    assert results.data.greedy_length.item() == results.data.greedy_cut_at.item() == 10_000
    assert "cut" in results.summary(over="greedy").note.item()
    assert results.scores(over="greedy").isnull().all()
    assert results.scores("greedy_reward_rate").item() == -1
    assert sweep(replace(experiment, greedy_steps=50_000), seeds=1).scores(over="greedy").item() == -50_000
    with pytest.raises(ValueError, match="no greedy scores"):
        sweep(replace(experiment, greedy_episodes=0), seeds=1).summary(over="greedy")


def test_long_scoring_can_be_interrupted():
    def interrupt(progress):
        assert (progress.steps, progress.over) == (100, False)
        raise KeyboardInterrupt

    endless = rl.Experiment(rl.Pendulum(max_steps=None), rl.TD(), steps=100, greedy_episodes=1000, greedy_steps=10**9)
    with pytest.raises(KeyboardInterrupt):
        sweep(endless, seeds=1, callback=interrupt)


@pytest.mark.parametrize("width", [1, 4])
def test_scoring_that_spans_chunks_gives_the_scores_of_plain_rollouts(width):
    experiment = rl.Experiment(Idle(10, 9000, max_steps=8000), TableQ(), steps=10, greedy_episodes=40, evaluate_every=5)
    data = sweep(experiment, seeds=3, width=width).data
    assert (data.greedy_length == (8000 * data.greedy_truncations + 10 * (40 - data.greedy_truncations)) / 40).all()
    assert ((data.greedy_truncations > 8) & (data.greedy_truncations < 32)).all()
    assert (data.evaluation_length == data.greedy_length).all()
