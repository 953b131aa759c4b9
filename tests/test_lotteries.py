import dataclasses

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import sweep
from tests.own import Corridor, Recorder, TableQ

PETERS = rl.Bet((0.5, -0.4), (0.5, 0.5), max_stake=1)


def test_exact_optima():
    assert_allclose(rl.Bet().optimum(), (0.2, 0.0201355), atol=1e-7)
    assert_allclose(PETERS.optimum(), (0.25, 0.0062113), atol=1e-7)
    assert PETERS.growth(1) == pytest.approx(-0.0526803, abs=1e-7)
    assert_allclose(
        [rl.Wheels().growth(f) for f in (0.5, 0.9)], [(0.135155, 0.094012), (0.001790, 0.131191)], atol=1e-6
    )
    assert [rl.Wheels().optimum(f)[0] for f in (0.5, 0.9)] == [0, 1]
    assert rl.Wheels().best_fraction(0) == pytest.approx(0.553054, abs=1e-6)


@pytest.mark.parametrize(
    ("env", "action", "chances"),
    [
        (rl.Wheels(), 0, {-1: 1 / 6, 0: 1 / 3, 1: 1 / 3, 2: 1 / 6}),
        (rl.Wheels([[0.5], [0, 1, 1]]), 1, {0: 1 / 3, 1: 2 / 3}),
        (rl.Bet(), np.array([0.5]), {-0.5: 0.4, 0.5: 0.6}),
    ],
)
def test_draws_follow_the_odds(env, action, chances):
    rewards = jax.jit(jax.vmap(lambda key: env.step(key, env.reset(key), action).reward))(
        jax.random.split(jax.random.key(0), 40_000)
    )
    values, counts = np.unique(rewards, return_counts=True)
    assert dict(zip(values, counts / 40_000, strict=True)) == pytest.approx(chances, abs=0.01)


def test_the_learner_sees_the_transformed_reward_and_wealth_applies_f():
    rewards = [rl.Identity(), rl.Scale(3), rl.Compound(0.5), rl.Compound(0.5, scale=0.1)]
    experiments = [
        rl.Experiment(rl.Wheels([[0], [0.4]], max_steps=5), Recorder(), each, episodes=1) for each in rewards
    ]
    (seen, _), records = jax.jit(jax.vmap(rl.train, (0, None)))(rl.stack(experiments), jax.random.key(0))
    assert_allclose(seen[:, 0, 2], [0.4, 1.2, np.log(1.2), np.log(1.02)], rtol=1e-5)
    assert_allclose(records["log_growth"][:, 0], np.log([1.4, 1.4, 1.2, 1.02]), rtol=1e-5)
    assert_allclose(records["episode_return"], 2, rtol=1e-6)


def test_compound_learners_choose_the_wheel_that_grows():
    experiment = rl.Experiment(rl.Wheels(), rl.QLearning(rl.Triangular(2), alpha=0.003, gamma=0.5), steps=100_000)
    results = sweep(experiment, {"reward": [rl.Identity(f=0.9), rl.Compound(0.9)]}, seeds=100)
    chose_b = results.data.greedy_wheel.sum("seed").values
    assert chose_b[0] <= 5
    assert chose_b[1] >= 95
    assert results.best().setting == {"reward": "Compound"}
    assert results.best("episode_return").setting == {"reward": "Identity"}


BETTORS = [rl.QLearning(gamma=0), rl.Sarsa(gamma=0), rl.ActorCritic(gamma=0), rl.ProfitSharing()]


@pytest.mark.slow
@pytest.mark.parametrize("agent", BETTORS, ids=repr)
def test_default_steps_hardly_ever_end_at_a_stake_of_zero(agent):
    for steps in (10_000, 100_000):
        experiment = rl.Experiment(rl.Bet(), agent, rl.Compound(1), steps=steps, greedy_episodes=1)
        stakes = sweep(experiment, seeds=300).data.greedy_stake
        assert (stakes < 0.02).mean() < 0.02
    assert_allclose(stakes.median(), 0.2, atol=0.07)


@pytest.mark.parametrize("agent", BETTORS[:3], ids=repr)
def test_default_steps_are_small_enough_for_a_bet(agent):
    experiment = rl.Experiment(rl.Bet(), agent, steps=200_000)
    results = sweep(experiment, {"reward": [rl.Identity(), rl.Compound(1)]}, seeds=11)
    assert_allclose(results.data.greedy_stake.median("seed"), (0.99, 0.2), atol=0.07)


def test_the_learned_fraction_finds_kellys_and_stays_in_its_range():
    bets = [
        dataclasses.replace(bet, min_stake=1, max_stake=1) for bet in (rl.Bet(), PETERS, rl.Bet((1, -1), (0.1, 0.9)))
    ]
    experiment = rl.Experiment(bets[0], rl.QLearning(rl.Triangular(2)), rl.LearnedCompound(), steps=100_000)
    data = sweep(experiment, {"env": bets}, seeds=20).data
    assert_allclose(data.greedy_bet_fraction.median("seed"), (0.2, 0.25, 0.01), atol=0.03)
    assert data.bet_fraction.min() >= 0.01 - 1e-6


def test_ruin_that_could_not_be_foreseen_is_reported():
    results = sweep(rl.Experiment(Corridor(), TableQ(), rl.Compound(1), episodes=5), {"reward.f": [0.5, 1, 2]}, seeds=1)
    assert results.summary().ruined.tolist() == [0, 1, 1]
    assert results.data.steps.values.ravel().tolist()[1:] == [1, 1]
    assert np.isfinite(results.policy(f=2).parameters).all()
