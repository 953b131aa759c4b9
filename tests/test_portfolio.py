import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxrl_cont as rl
from tests.cases import market, sweep

PRICES = market()
KEY = jax.random.key(0)


def test_rebalancing_gains_from_a_price_that_goes_nowhere():
    portfolio = rl.Portfolio(pd.Series([1, 2] * 5 + [1], name="A"))
    assert_allclose(rl.backtest(portfolio, {"A": 0.5})[::2], (9 / 8) ** np.arange(6), rtol=1e-6)
    assert_allclose(rl.backtest(portfolio, "buy_and_hold")[::2], 1, rtol=1e-6)
    assert_allclose(rl.backtest(portfolio, "best_rebalanced").iloc[-1], (9 / 8) ** 5, rtol=1e-4)
    assert_allclose(rl.backtest(portfolio, {"A": 1}, f=0.5), rl.backtest(portfolio, {"A": 0.5}), rtol=1e-6)
    assert rl.performance(rl.backtest(portfolio, {"A": 0.5})).iloc[0][:3].tolist() == pytest.approx(
        [(9 / 8) ** 5, np.log(9 / 8) / 2, 0.25], rel=1e-5
    )


def test_buying_one_asset_costs_one_fee():
    assert_allclose(
        rl.backtest(rl.Portfolio(PRICES, fee=0.0025), {"B": 1})[1:], 0.9975 * PRICES.B[1:] / PRICES.B.iloc[0], rtol=1e-5
    )


@given(st.floats(0, 0.5), st.floats(0, 0.5), st.floats(0, 0.05))
def test_a_backtest_equals_keeping_the_books(a, b, fee):
    cash, held, wealth = 1.0, np.zeros(2), [1.0]
    for ratio in (PRICES / PRICES.shift()).values[1:]:
        left = wealth[-1] - fee * np.abs(wealth[-1] * np.array([a, b]) - held).sum()
        cash, held = left * (1 - a - b), left * np.array([a, b]) * ratio
        wealth.append(cash + held.sum())
    found = rl.backtest(rl.Portfolio(PRICES, fee), {"B": b, "A": a})
    assert_allclose(found, wealth, rtol=1e-5)
    assert (found <= rl.backtest(rl.Portfolio(PRICES, fee / 2), {"B": b, "A": a}) + 1e-6).all()


def trained(prices):
    agent = rl.PPO(2, 32, 1, 1, 0.01, (8,), (8,), normalize_observations=True)
    return sweep(
        rl.Experiment(rl.Portfolio(prices, 0.001, 3, max_steps=20), agent, rl.Compound(1), steps=2000), seeds=1
    )


@pytest.fixture(scope="module")
def results():
    return trained(PRICES)


def test_nothing_sees_the_future(results):
    portfolio, policy = results.experiment().env, results.policy()
    later = PRICES.copy()
    later.iloc[106:] *= [2, 0.5]
    again = trained(later)
    assert again.data.equals(results.data)
    before, after = rl.backtest(portfolio, policy), rl.backtest(again.experiment().env, again.policy())
    assert before.index[0] == portfolio.test[0]
    assert (before == after).tolist() == (before.index <= PRICES.index[105]).tolist()


def test_training_stays_in_its_range(results):
    portfolio = results.experiment().env
    starts = jax.vmap(portfolio.reset)(jax.random.split(KEY, 2000)).row
    assert (starts.min(), starts.max() + 20) == portfolio.rows == (3, 71)


def test_rewards_add_up_to_the_log_of_wealth(results):
    portfolio = results.experiment().env
    wealth = rl.backtest(portfolio, results.policy(), *PRICES.index[list(portfolio.held_out)])
    assert (results.data.greedy_log_growth * results.data.greedy_length).item() == pytest.approx(
        np.log(wealth.iloc[-1]), abs=1e-6
    )
    assert rl.plot_wealth({"ppo": wealth, **rl.baselines(portfolio)}).get_yscale() == "log"


def test_a_policy_finds_its_assets_by_name(results):
    swapped = rl.Portfolio(PRICES[["B", "A"]], 0.001, 3)
    assert rl.backtest(swapped, results.policy()).equals(rl.backtest(results.experiment().env, results.policy()))


def test_all_in_one_asset_is_an_action():
    env = rl.Portfolio(PRICES)
    assert env.step(
        KEY, env.reset(KEY), jnp.array([env.action_space.low[0], env.action_space.high[1]])
    ).state.weights.tolist() == [0, 1]


def test_stacked_runs_share_the_prices():
    stacked = rl.stack(rl.Experiment(rl.Portfolio(PRICES, fee), rl.PPO(), steps=1) for fee in (0, 0.01))
    assert {leaf.shape for leaf in jax.tree.leaves(stacked)} == {(2,)}


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ({"C": 1}, "no asset 'C'"),
        ({"A": 0.1, "A ": 0.2}, "two weights"),
        ({"A": 0.7, "B": 0.7}, "add up to 1"),
        ([0.5, 0.5], "by name"),
    ],
)
def test_bad_weights(strategy, message):
    with pytest.raises(ValueError, match=message):
        rl.backtest(rl.Portfolio(PRICES), strategy)


@given(st.floats(0, 1), st.floats(0, 0.5), st.floats(0, 0.5))
def test_a_share_of_wealth_pays_for_its_trades_against_cash(f, a, b):
    portfolio = rl.Portfolio(PRICES, fee=0.01)
    share, plain = rl.backtest(portfolio, {"A": a, "B": b}, f=f), rl.backtest(portfolio, {"A": f * a, "B": f * b})
    assert_allclose(share, plain, rtol=1e-6)
    assert share.attrs["turnover"] == pytest.approx(plain.attrs["turnover"], abs=1e-7)


@pytest.mark.parametrize("f", [0.5, 2])
def test_a_policy_with_a_share_of_wealth_keeps_the_books(results, f):
    portfolio, policy = results.experiment().env, results.policy()
    first, last = portfolio.held_out
    wealth, held = [1.0], np.zeros(2)
    for action, ratio in zip(policy.rollout().actions, (PRICES / PRICES.shift()).values[first + 1 :], strict=False):
        weights = f * action / max(action.sum(), 1)
        left = wealth[-1] - portfolio.fee * np.abs(wealth[-1] * weights - held).sum()
        held = left * weights * ratio
        wealth.append(left * (1 - weights.sum()) + held.sum())
    assert_allclose(rl.backtest(portfolio, policy, *PRICES.index[[first, last]], f=f), wealth, rtol=1e-6)


def test_ruin_by_borrowing_is_final():
    wealth = rl.backtest(rl.Portfolio([10, 4, 1, 20, 5], fee=0.01), {"0": 1}, f=2)
    assert wealth.tolist() == [1, 0, 0, 0, 0]
    assert wealth.attrs["turnover"] == 2


def walks(seed, rows, assets, mean, deviation):
    return np.exp(np.random.default_rng(seed).normal(mean, deviation, (rows, assets)).cumsum(axis=0))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("assets", "mean", "deviation"), [(4, 0.0004, 0.03), (12, 0, 0.02), (3, 0, 0.3)])
def test_best_rebalanced_is_covers_optimum(seed, assets, mean, deviation):
    prices = walks(seed, 1000, assets, mean, deviation)
    ratios = np.column_stack([prices[1:] / prices[:-1], np.ones(999)])
    # Cover's (1984) iteration, with long steps, until its own bound shows that no weights do 1e-5 better.
    weights = np.full(assets + 1, 1 / (assets + 1))
    while 999 * np.log((slopes := (1 / (ratios @ weights)) @ ratios / 999).max()) > 1e-5:
        weights *= slopes ** (0.5 / deviation**2)
        weights /= weights.sum()
    found = rl.backtest(rl.Portfolio(prices), "best_rebalanced").iloc[-1]
    assert found == pytest.approx(np.prod(ratios @ weights), rel=2e-5)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("fee", [0.001, 0.005])
def test_no_fixed_weights_beat_best_rebalanced_after_fees(seed, fee):
    prices = walks(seed, 1000, 3, 0.0004, 0.03)
    weights = np.array([mix for mix in np.ndindex(21, 21, 21) if sum(mix) <= 20]) / 20
    wealth, held = np.ones((len(weights), 1)), 0
    for ratio in prices[1:] / prices[:-1]:
        left = wealth - fee * np.abs(wealth * weights - held).sum(axis=1, keepdims=True)
        held = left * weights * ratio
        wealth = left + (held - left * weights).sum(axis=1, keepdims=True)
    assert 1 - 1e-6 < rl.backtest(rl.Portfolio(prices, fee), "best_rebalanced").iloc[-1] / wealth.max() < 1.01


def test_without_a_time_limit_an_episode_is_the_training_range():
    portfolio = rl.Portfolio(PRICES, window=3, max_steps=None)
    assert jax.vmap(portfolio.reset)(jax.random.split(KEY, 20)).row.tolist() == [3] * 20
    agent = rl.PPO(1, "episode", 1, 1, 0.01, (2,), (2,))
    lengths = sweep(rl.Experiment(portfolio, agent, episodes=2), seeds=1).data.episode_length
    assert lengths.values.ravel().tolist() == [71 - 3] * 2


def test_without_dates_a_backtest_still_starts_after_all_that_the_policy_saw():
    numbered = PRICES.reset_index(drop=True)
    policy = trained(numbered).policy()
    right = rl.backtest(policy.experiment.env, policy)
    for table in (numbered[["B", "A"]], numbered[10:]):
        other = rl.Portfolio(table, 0.001, 3, train=(0, 20), validate=(20, 40))
        assert_allclose(rl.backtest(other, policy), right)
