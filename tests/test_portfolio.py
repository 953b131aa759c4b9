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
    [({"C": 1}, "no asset 'C'"), ({"A": 0.7, "B": 0.7}, "add up to 1"), ([0.5, 0.5], "by name")],
)
def test_bad_weights(strategy, message):
    with pytest.raises(ValueError, match=message):
        rl.backtest(rl.Portfolio(PRICES), strategy)
