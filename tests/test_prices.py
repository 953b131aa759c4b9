import dataclasses
import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import jaxrl_cont as rl
from jaxrl_cont import serialize
from tests.cases import market, sweep

CLEAN = market(60).round()


def changed(value, dtype=float):
    table = CLEAN.astype(dtype)
    table.loc["2020-01-08", "B"] = value
    return table


@pytest.mark.parametrize(
    "table",
    [
        CLEAN[::-1],
        CLEAN.tz_localize("Asia/Tokyo"),
        CLEAN.tz_localize("America/New_York"),
        CLEAN.set_axis(CLEAN.index.strftime("%Y-%m-%d")),
        CLEAN.set_axis(CLEAN.tz_localize("America/New_York").index.map(str)),
        CLEAN.set_axis(CLEAN.index.date),
        CLEAN.set_axis(CLEAN.index.strftime("%Y%m%d").astype(int)),
        CLEAN.to_period("D"),
        CLEAN.set_axis(["A ", " B"], axis=1),
        xr.DataArray(CLEAN[::-1]),
        CLEAN.astype(int),
        CLEAN.astype("Int64"),
        CLEAN.astype("Float64"),
        pd.concat({"Close": CLEAN}, axis=1),
        pd.read_csv(io.StringIO(CLEAN.to_csv()), index_col=0),
    ],
)
def test_an_untidy_table_equals_the_clean_one(table):
    assert rl.Portfolio(table) == rl.Portfolio(CLEAN)


@given(st.permutations(range(60)))
def test_the_order_of_rows_is_immaterial(order):
    assert rl.Portfolio(CLEAN.iloc[order]) == rl.Portfolio(CLEAN)


def test_series_and_arrays():
    assert rl.Portfolio(CLEAN.A) == rl.Portfolio(CLEAN[["A"]])
    np.testing.assert_array_equal(rl.Portfolio(CLEAN.values).prices.values, CLEAN.values)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed(np.nan), "'B' has no price at 2020-01-08.*ffill"),
        (changed(pd.NA, "Int64"), "'B' has no price at 2020-01-08"),
        (changed(0), "'B' has a price of zero or less.* at 2020-01-08"),
        (changed("1,024", object), "'B' has text, not a number, at 2020-01-08: '1,024'"),
        (pd.concat([CLEAN, CLEAN[5:6]]), "2020-01-08 is repeated"),
        (CLEAN[:8].set_axis(CLEAN.index[:8].strftime("%d/%m/%Y")), "more than one way"),
        (CLEAN.pct_change(), "looks like returns.*cumprod"),
        ((CLEAN / CLEAN.shift())[1:], "looks like gross returns"),
        (pd.concat({"Close": CLEAN, "Volume": CLEAN}, axis=1), r"several fields for each ticker.*'Close'"),
        (CLEAN.rename_axis("Date").reset_index(), r"set_index\('Date'\)"),
        (pd.read_csv(io.StringIO(CLEAN.to_csv(sep=";")), index_col=0), "`sep=';'`"),
        (pd.read_csv(io.StringIO("Title,,\n" + CLEAN.to_csv()), index_col=0), "`skiprows`"),
        (pd.read_csv(io.StringIO(CLEAN.to_csv() + "Total,1,2"), index_col=0), "'Total': it is no date"),
        (CLEAN.values.T, r"\(prices\)\.T"),
        ("prices.csv", "read_csv"),
        ((CLEAN + 1900.11).astype(str).assign(A=["#DIV/0!", *["2000.11"] * 59]), "'A' has text.*#DIV/0!"),
        (np.ma.masked_equal(changed(-1).values, -1), "no price at row 5"),
        (CLEAN.set_axis(CLEAN.index.strftime("%y%m%d").astype(int)), "may be dates"),
        (CLEAN[:3].set_axis(["2020-01-01", "02/01/2020", "03/01/2020"]), "more than one way"),
        (CLEAN.set_index("A"), "without `index_col`"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_fix(table, message):
    with pytest.raises(ValueError, match=message):
        rl.Portfolio(table)


def test_ranges():
    portfolio = rl.Portfolio(CLEAN, train=("2020-01-31", "2020-01-04"), validate=("2020-02", "2020-02"))
    assert [CLEAN.index[row].strftime("%m-%d") for row in (*portfolio.rows, *portfolio.held_out)] == [
        "01-06",
        "01-31",
        "02-03",
        "02-28",
    ]
    with pytest.raises(ValueError, match="must come after"):
        rl.Portfolio(CLEAN, train=(None, "2020-02-15"), validate=("2020-02", "2020-02"))


@pytest.mark.parametrize("month", ["2020/02", "202002", "Feb 2020", "02/2020"])
def test_a_month_in_a_range_is_the_whole_month(month):
    wealth = rl.backtest(rl.Portfolio(CLEAN), "equal_weight", month, month)
    assert wealth.index.tolist() == CLEAN.loc["2020-02"].index.tolist()


def test_a_range_can_end_at_midnight():
    hourly = CLEAN.set_axis(pd.date_range("2020-01-01", periods=60, freq="h"))
    portfolio = rl.Portfolio(hourly, train=(None, hourly.index[24]))
    assert portfolio.rows == dataclasses.replace(portfolio, fee=0.01).rows == (0, 24)
    assert rl.Portfolio(hourly, train=(None, "2020-01-02")).rows == (0, 47)


@pytest.mark.parametrize("written", [lambda index: index, lambda index: index.map(str)])
def test_rows_keep_their_order_when_the_clocks_go_back(written):
    index = pd.date_range("2020-10-31 20:00", periods=60, freq="25min", tz="America/New_York")
    np.testing.assert_array_equal(rl.Portfolio(CLEAN.set_axis(written(index))[::-1]).prices.values, CLEAN)


MONTHS, YEARS = (pd.date_range("1960", periods=60, freq=freq) for freq in ("MS", "YS"))
DAYS, SECONDS = CLEAN.index, (CLEAN.index - pd.Timestamp("1970")) // pd.Timedelta("1s")
FORMS = ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d-%b-%y", "%b %d, %Y", "%m/%d/%Y %H:%M"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("labels", "dates"),
    [
        *((SECONDS * unit, DAYS) for unit in (1, 10**3, 1e3, 10**6, 10**9)),
        *((DAYS.strftime(form).astype(int), DAYS) for form in ("%d%m%Y", "%m%d%Y", "%Y%m%d%H", "%Y%m%d%H%M")),
        *((DAYS.strftime(form), DAYS) for form in [*FORMS, "%d%m%Y"]),
        (DAYS.strftime("%Y%m%d").astype(float), DAYS),
        (MONTHS.strftime("%Y%m").astype(int), MONTHS),
        (MONTHS.strftime("%Y%m"), MONTHS),
        (pd.RangeIndex(1960, 2020), YEARS),
    ],
)
def test_dates_that_can_be_read_in_one_way_are_read(labels, dates, step):
    assert rl.Portfolio(CLEAN.set_axis(labels)[::step]) == rl.Portfolio(CLEAN.set_axis(dates))


@pytest.mark.parametrize("first", [0, 1, 5000, 100_000])
def test_row_numbers_are_no_dates(first):
    assert rl.Portfolio(CLEAN.set_axis(range(first, first + 60))).prices.times is None


WIDE = market(60, 3).assign(note="text", gaps=np.nan)


def test_assets_are_chosen_in_order_and_other_columns_ignored():
    portfolio = rl.Portfolio(WIDE, 0.01, 2, None, None, ["C", "A"])
    assert portfolio.action_space.names == portfolio.assets == ("C", "A")
    np.testing.assert_array_equal(portfolio.prices.values, WIDE[["C", "A"]])
    np.testing.assert_array_equal(rl.Portfolio(CLEAN.values, assets=[1]).prices.values, CLEAN[["B"]])


@pytest.mark.parametrize(
    ("assets", "message"),
    [(["Z"], "names 'Z', but the columns"), (["A", "A"], "each once"), ([], "one column"), ({"A"}, "a list")],
)
def test_bad_assets(assets, message):
    with pytest.raises(ValueError, match=message):
        rl.Portfolio(CLEAN, assets=assets)


CHOICES = st.none() | st.lists(st.sampled_from("ABC"), min_size=1, unique=True)


@given(CHOICES, CHOICES)
def test_replacing_a_setting_equals_giving_it(first, second):
    table, other = market(60, 3), market(60, 3, seed=1)
    portfolio = dataclasses.replace(rl.Portfolio(table, assets=first), fee=0.01)
    assert dataclasses.replace(portfolio, assets=second) == rl.Portfolio(table, 0.01, assets=second)
    assert dataclasses.replace(portfolio, prices=other) == rl.Portfolio(other, 0.01, assets=first)


def test_a_grid_over_prices_assets_and_fees_survives_saving(tmp_path):
    tables = {"one": WIDE, "other": market(60, 3, seed=1)}
    experiment = rl.Experiment(rl.Portfolio(WIDE, assets=["A"]), rl.PPO(1, 8, 1, 1, 0.01, (2,), (2,)), steps=16)
    grid = {"env.prices": tables, "env.assets": {"C": ["C"]}, "env.fee": [0, 0.01]}
    sweep(experiment, grid, seeds=1).save(tmp_path / "results.nc")
    for name, table in tables.items():
        env = rl.load(tmp_path / "results.nc").experiment(prices=name, assets="C", fee=0.01).env
        assert rl.backtest(env, "buy_and_hold").iloc[-1] == pytest.approx(0.99 * table.C.iloc[-1] / table.C.iloc[0])


def test_saved_prices_are_not_judged_again():
    gross = (CLEAN / CLEAN.shift()).values[1:49]
    with pytest.raises(ValueError, match="gross returns"):
        rl.Portfolio(gross)
    prices = {"type": "Prices", "fields": {"values": {"array": "x"}, "names": ["A", "B"], "times": None}}
    fields = {"prices": prices, "fee": 0.0, "window": 0, "train": [0, 20], "validate": None, "max_steps": 100}
    arrays = {"x": {"dtype": "float64", "shape": [48, 2], "data": gross.ravel().tolist()}}
    portfolio = dataclasses.replace(serialize.decode({"type": "Portfolio", "fields": fields}, arrays), fee=0.01)
    assert rl.backtest(portfolio, {"B": 1}).iloc[-1] == pytest.approx(0.99 * gross[-1, 1] / gross[0, 1])


@pytest.mark.parametrize("written", [lambda t: t, lambda t: t.tz_convert("UTC"), lambda t: str(t.tz_convert("Japan"))])
@pytest.mark.parametrize(("first", "freq"), [("2020-10-01", "h"), ("2020-10-31", "h"), ("2020-10-01", "D")])
def test_bounds_with_a_time_zone(first, freq, written):
    index = pd.date_range(first, periods=60, freq=freq, tz="America/New_York")
    a, b, c = (written(index[row]) for row in (5, 26, 44))
    portfolio = rl.Portfolio(CLEAN.set_axis(index)[::-1], train=(a, b), validate=(b, c))
    for each in (portfolio, dataclasses.replace(portfolio, fee=0.01)):
        assert (each.rows, each.held_out) == ((5, 26), (26, 44))
    np.testing.assert_allclose(rl.backtest(portfolio, {"A": 1}, a, c), CLEAN.A[5:45] / CLEAN.A.iloc[5])


def test_midnight_with_a_time_zone_is_one_instant():
    index = pd.date_range("2020-10-01 00:30", periods=60, freq="h", tz="America/New_York")
    portfolio = rl.Portfolio(CLEAN.set_axis(index), train=(None, "2020-10-02 04:00Z"))
    assert portfolio.rows == dataclasses.replace(portfolio, fee=0.01).rows == (0, 23)


def test_bounds_with_a_time_zone_where_the_prices_have_none():
    labels = pd.date_range("2020-10-31", periods=60, freq="h", tz="America/New_York").map(str)
    table = CLEAN.set_axis(labels)
    with pytest.raises(ValueError, match=r"time zone.*`Portfolio\(prices\)\.prices\.index`"):
        rl.Portfolio(table, train=(labels[5], labels[30]))
    assert rl.Portfolio(table, train=rl.Portfolio(table).prices.index[[5, 30]]).rows == (5, 30)
    assert rl.Portfolio(CLEAN, train=CLEAN.index.tz_localize("Japan")[[5, 30]]).rows == (5, 30)


def test_a_range_with_a_time_zone_survives_saving(tmp_path):
    index = pd.date_range("2020-10-31", periods=60, freq="h", tz="America/New_York")
    portfolio = rl.Portfolio(CLEAN.set_axis(index), train=index[[5, 30]])
    sweep(rl.Experiment(portfolio, rl.PPO(1, 8, 1, 1, 0.01, (2,), (2,)), steps=16), seeds=1).save(tmp_path / "a.nc")
    assert rl.load(tmp_path / "a.nc").experiment().env.rows == (5, 30)
