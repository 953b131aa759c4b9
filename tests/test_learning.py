"""Learners reach known answers, on seeds from 0. Settings were tuned on seeds from 1,000."""

import numpy as np
import pytest
from scipy import stats

import jaxrl_cont as rl
from bench import learning
from tests.cases import sweep

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("case", learning.CASES, ids=lambda case: f"{case.env}-{case.agent}")
def test_classic_tasks(case):
    assert learning.run(case).data.greedy_return.median(skipna=False) >= case.needed


# The pairings that depend most on the default step sizes and widths. `python -m bench.learning` compares them all.
DEFAULTS = {
    "PuddleWorld": [rl.ActorCritic, rl.ProfitSharing, rl.PPO],
    "CartPole": [rl.ActorCritic, rl.ProfitSharing],
    "MountainCar": [rl.ActorCritic],
    "Pendulum": [rl.ActorCritic, rl.ProfitSharing],
    "Portfolio": [rl.QLearning, rl.Sarsa, rl.ActorCritic, rl.ProfitSharing],
}


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name, kinds in DEFAULTS.items() for kind in kinds])
def test_defaults_beat_a_random_policy(name, kind):
    task = learning.TASKS[name]
    assert learning.wins(task, learning.scores(task, kind()), learning.random_scores(task)) >= 7


def test_puddle_worlds_optimum():
    data = sweep(*rl.presets.puddle_world_optimum(), seeds=100).data
    assert ((data.greedy_length == 12) & (data.greedy_pond_landings == 0)).sum() >= 95


@pytest.mark.parametrize("bet", [rl.Bet(), rl.Bet((0.5, -0.4), (0.5, 0.5))], ids=["kelly", "peters"])
def test_ppo_stakes_what_its_reward_asks_for(bet):
    grid = {"reward": [rl.Identity(), rl.Compound(1)], "agent.gamma": [0, 0.99]}
    medians = (
        sweep(rl.Experiment(bet, rl.PPO(), steps=1_000_000), grid, seeds=10)
        .data[["greedy_stake", "greedy_log_growth"]]
        .median("seed")
    )
    for gamma, slack in [(0, 0.03), (0.99, 0.06)]:  # the default γ adds the noise of later periods
        np.testing.assert_allclose(medians.greedy_stake.sel(gamma=gamma), [0.99, bet.optimum()[0]], atol=slack)
    assert (medians.greedy_log_growth.sel(reward="Identity") < 0).all()


def walk(outcomes, periods, seed):
    """Prices whose returns are drawn, for each asset by itself, from two equally likely `outcomes`."""
    draws = np.random.default_rng(seed).integers(2, size=(periods, len(outcomes)))
    return np.cumprod(1 + np.array(outcomes)[np.arange(len(outcomes)), draws], axis=0)


def test_compound_ppo_finds_the_growth_optimal_mix():
    # Neither asset grows by itself. All in the one with the higher mean, as a plain learner goes, earns nothing.
    outcomes = [(1.0, -0.5), (0.25, -0.2)]
    joint = np.array([(a, b) for a in outcomes[0] for b in outcomes[1]])
    mixes = np.array([(a, b) for a in np.linspace(0, 1, 201) for b in np.linspace(0, 1, 201) if a + b <= 1])

    def growth(weights):
        return np.log1p(weights @ joint.T).mean(axis=-1)

    experiment = rl.Experiment(
        rl.Portfolio(walk(outcomes, 20_000, 0)), rl.PPO(gamma=0), steps=300_000, greedy_episodes=1
    )
    results = sweep(experiment, {"reward": [rl.Identity(), rl.Compound(1)]}, seeds=10)

    def share(reward, seed):
        actions = results.policy(reward=reward, seed=seed).rollout().actions
        return growth(actions / np.maximum(actions.sum(axis=1, keepdims=True), 1)).mean() / growth(mixes).max()

    plain, compound = ([share(reward, seed) for seed in range(10)] for reward in ("Identity", "Compound"))
    print(f"shares of the optimal growth: plain {np.median(plain):.3f}, compound {min(compound):.3f} at least")
    assert np.median(plain) < 0.5
    assert min(compound) >= 0.9


def test_nothing_is_earned_on_a_martingale():
    portfolio = rl.Portfolio(walk([(0.02, -0.02)] * 2, 10_000, 0), window=5)
    results = sweep(rl.Experiment(portfolio, rl.PPO(gamma=0), rl.Compound(1), steps=200_000), seeds=5)
    for seed in range(5):
        gains = np.diff(np.log(rl.backtest(portfolio, results.policy(seed=seed))))
        assert gains.std() > 0
        assert stats.ttest_1samp(gains, 0, alternative="greater").pvalue > 0.05 / 5
