"""Columns are judged by their numbers, whatever they are called."""

import numpy as np
import pandas as pd
import pytest
from arch.data import nasdaq, sp500

import jaxrl_cont as rl

SEEDS = range(10)


def dated(values):
    return pd.DataFrame(values, pd.bdate_range("2015-01-01", periods=len(values)))


def walk(rng, rows, columns=1, deviation=0.02):
    return np.exp(rng.normal(0, deviation, (rows, columns)).cumsum(axis=0))


def bars(rng, rows):
    """The open, high, low, close and volume of days that each hold 17 trades."""
    trades = 100 * walk(rng, 20 * rows, 1, 0.003).reshape(rows, 20)[:, 3:]
    volume = np.round(rng.lognormal(14, 0.3, rows))
    return np.column_stack([trades[:, 0], trades.max(axis=1), trades.min(axis=1), trades[:, -1], volume]).round(2)


def with_dividends(rng, rows):
    return (50 * walk(rng, rows) * np.column_stack([np.ones(rows), 0.99 ** (np.arange(rows)[::-1] // 60)])).round(2)


HONEST = {
    "independent": lambda rng, rows: 100 * walk(rng, rows, 8),
    "correlated": lambda rng, rows: 100 * walk(rng, rows) * walk(rng, rows, 4, 0.001),
    "trackers": lambda rng, rows: 100 * walk(rng, rows) * rng.normal(1, 0.0005, (rows, 2)),
    "one above another": lambda rng, rows: walk(rng, rows) * walk(rng, rows, 4, 0.002) * [100, 105, 110, 115],
    "stablecoins": lambda rng, rows: rng.normal(1, 0.001, (rows, 4)),
    "bond funds": lambda rng, rows: walk(rng, rows, 3, 0.003),
    "bonds near 100": lambda rng, rows: (100 * walk(rng, rows, 2, 0.003)).round(2),
    "exchange rates": lambda rng, rows: ([1.19, 7.19] * walk(rng, rows, 2, 0.0001)).round(4),
    "crypto": lambda rng, rows: walk(rng, rows, 3, 0.12) * [40_000, 1, 1e-5],
    "pennies": lambda rng, rows: np.maximum(0.08 * walk(rng, rows, 3, 0.05), 0.01).round(2),
    "doubling and halving": lambda rng, rows: np.column_stack([np.ones(rows), 1 + np.arange(rows) % 2]),
    "coin flips": lambda rng, rows: 16 * rng.choice([2, 0.5], (rows, 2)).cumprod(axis=0),
    "fixed rates": lambda rng, rows: rng.uniform(1, 1e5) * np.array([1.01, 0.99, 1.0001]) ** np.arange(rows)[:, None],
}
FIELDS = {
    "bars": bars,
    "no volume": lambda rng, rows: bars(rng, rows)[:, :4],
    "high, low and close": lambda rng, rows: bars(rng, rows)[:, 1:4],
    "high and low": lambda rng, rows: bars(rng, rows)[:, 1:3],
    "open and close": lambda rng, rows: bars(rng, rows)[:, [0, 3]],
    "volume in millions": lambda rng, rows: bars(rng, rows)[:, 3:] / [1, 1e6],
    "two tickers": lambda rng, rows: np.hstack([bars(rng, rows)[:, :4], bars(rng, rows)[:, :4]]),
    "adjusted close": with_dividends,
}


@pytest.mark.parametrize("rows", [5, 30, 300])
@pytest.mark.parametrize("kind", HONEST)
def test_honest_prices_are_accepted_under_any_name(kind, rows):
    for seed in SEEDS:
        table = dated(HONEST[kind](np.random.default_rng(seed), rows))
        table.columns = ["Open", "High", "Low", "Close", "Volume", "Year", "Time", "Price"][: table.shape[1]]
        np.testing.assert_array_equal(rl.Portfolio(table).prices.values, table)


@pytest.mark.parametrize("kind", FIELDS)
def test_fields_are_refused_in_any_order_until_assets_are_named(kind):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        values = rng.permutation(FIELDS[kind](rng, 300), axis=1)
        with pytest.raises(ValueError, match=r"several fields.*assets="):
            rl.Portfolio(values)
        np.testing.assert_array_equal(rl.Portfolio(values, assets=range(values.shape[1])).prices.values, values)


@pytest.mark.parametrize("rows", [20, 300, 5000])
@pytest.mark.parametrize("source", [sp500, nasdaq])
def test_a_real_index_in_polish(source, rows):
    names = ["Otwarcie", "Najwyzszy", "Najnizszy", "Zamkniecie", "Wolumen"]
    table = source.load().drop(columns="Adj Close").set_axis(names, axis=1)[-rows:]
    with pytest.raises(ValueError, match=".*".join([*names, "assets="])):
        rl.Portfolio(table)
    wealth = rl.backtest(rl.Portfolio(table, assets=["Zamkniecie"]), "equal_weight")
    np.testing.assert_allclose(wealth, table.Zamkniecie / table.Zamkniecie.iloc[0])


@pytest.mark.parametrize("columns", [1, 3])
def test_four_years_of_gross_returns_are_refused(columns):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        for gross in (rng.normal(1.007, 0.04, (48, columns)), rng.choice([1.02, 0.97], (48, columns))):
            with pytest.raises(ValueError, match="gross returns"):
                rl.Portfolio(gross)


def test_assets_overrule_the_doubt_about_a_loose_peg():
    peg = dated(np.random.default_rng(0).normal(1, 0.01, 300))
    with pytest.raises(ValueError, match="assets="):
        rl.Portfolio(peg)
    np.testing.assert_array_equal(rl.Portfolio(peg, assets=[0]).prices.values, peg)


@pytest.mark.parametrize("rows", [60, 300])
@pytest.mark.parametrize(
    "field",
    [
        lambda rng, days: (1.5 * rng.lognormal(0, 0.3, len(days))).round(1),
        lambda rng, days: rng.poisson(30, len(days)),
        lambda rng, days: days.day_of_week + 1,
    ],
    ids=["rounded volume", "trades", "weekday"],
)
def test_fields_with_few_values_are_refused(field, rows):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        table = dated(100 * walk(rng, rows))
        table["field"] = field(rng, table.index)
        with pytest.raises(ValueError, match=r"'field'.*assets="):
            rl.Portfolio(table)
        np.testing.assert_array_equal(rl.Portfolio(table, assets=[0]).prices.values, table[[0]])
