"""Each fix that a message gives is taken from the message and followed through to the right wealth."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import jaxrl_cont as rl
from tests.cases import market

PRICES = market(300)
RATIOS = PRICES / PRICES.shift()
DAYS = PRICES.index
ORDERS = {
    "oldest first": lambda table: table,
    "newest first": lambda table: table[::-1],
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
}
LABELS = {
    "dates": DAYS,
    "ISO": DAYS.strftime("%Y-%m-%d"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "day first": DAYS.strftime("%d.%m.%Y"),
    "digits": DAYS.strftime("%d%m%Y").astype(int),
}


def refusal(prices, **settings):
    with pytest.raises(ValueError, match=r"\w") as error:
        rl.Portfolio(prices, **settings)
    return str(error.value)


def follow(prices, cue, **settings):
    """Evaluates the first fix in the message that holds `cue`."""
    code = next(code for code in re.findall("`([^`]*)`", refusal(prices, **settings)) if cue in code)
    return eval(code, {"prices": prices, "pandas": pd, "numpy": np})


def assert_wealth(table, right=PRICES, dated=True, **settings):
    """Equal weights earn the mean of the assets' returns."""
    wealth = rl.backtest(rl.Portfolio(table, **settings), "equal_weight")
    np.testing.assert_allclose(wealth, (right / right.shift()).mean(axis=1).fillna(1).cumprod(), rtol=1e-6)
    assert wealth.index.tolist() == (right.index.tolist() if dated else list(range(len(right))))


@pytest.fixture(params=[(order, labels) for order in ORDERS for labels in LABELS], ids=", ".join)
def untidy(request):
    order, labels = request.param
    return lambda table: ORDERS[order](table.set_axis(LABELS[labels]))


def with_cell(row, value):
    table = PRICES.copy()
    table.iloc[row, 1] = value
    return table


def test_gaps(untidy):
    assert_wealth(follow(untidy(with_cell(7, np.nan)), "ffill"), with_cell(7, PRICES.B.iloc[6]))
    assert_wealth(follow(untidy(with_cell(7, np.nan)), "dropna"), PRICES.drop(DAYS[7]))
    assert_wealth(follow(untidy(with_cell(0, np.nan)), "ffill"), PRICES[1:])


def test_gaps_in_other_columns_cost_no_rows():
    table, settings = with_cell(7, np.nan).assign(other=np.nan), {"assets": ["A", "B"]}
    assert_wealth(follow(table, "dropna", **settings), PRICES.drop(DAYS[7]), **settings)


@pytest.mark.parametrize("value", [0, -99.99, np.inf])
def test_impossible_prices(value):
    assert_wealth(follow(with_cell(7, value)[::-1], "dropna"), PRICES.drop(DAYS[7]))


def test_returns(untidy):
    assert_wealth(follow(untidy(100 * (RATIOS - 1)), "cumprod"))
    assert_wealth(follow(untidy(RATIOS - 1), "cumprod"))
    assert_wealth(follow(untidy(np.log(RATIOS)), "cumsum"))
    assert_wealth(follow(untidy(RATIOS), "cumprod"))


def test_returns_without_an_empty_first_row():
    assert_wealth(follow(100 * (RATIOS[1:] - 1), "cumprod"), PRICES[1:])
    assert_wealth(follow(RATIOS.values[1:49], "cumprod"), PRICES[1:49], dated=False)
    assert_wealth(follow(RATIOS.A[:0:-1] - 1, "cumprod"), PRICES[["A"]][1:])


def test_small_returns_in_percent():
    calm = PRICES**0.05
    assert_wealth(follow(100 * calm.pct_change(), "/ 100"), calm)


def test_a_column_of_changes_beside_the_prices():
    table = PRICES.assign(change=100 * PRICES.A.pct_change())
    assert "assets=" in refusal(table)
    assert_wealth(table, assets=["A", "B"])


SECONDS = (DAYS - pd.Timestamp("1970")) // pd.Timedelta("1s")
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).days


@pytest.mark.parametrize("assets", [None, ["A", "B"]])
@pytest.mark.parametrize("dates", [*LABELS.values(), DAYS.strftime("%Y%m%d").astype(int), 1000 * SECONDS])
def test_dates_in_a_column(dates, assets):
    table = PRICES.assign(trade_date=dates)[::-1].reset_index(drop=True)
    assert_wealth(follow(table, "set_index", assets=assets), assets=assets)


def test_row_numbers_in_a_column():
    table = pd.read_csv(io.StringIO(PRICES.reset_index(drop=True).to_csv()))
    assert_wealth(follow(table, "set_index"), dated=False)
    assert "assets=" in refusal(table.set_axis(DAYS))
    assert_wealth(table.set_axis(DAYS), assets=["A", "B"])


def test_the_dates_of_a_spreadsheet():
    assert_wealth(follow(PRICES.set_axis(SERIALS)[::-1], "origin"))
    assert_wealth(follow(PRICES.set_axis(SERIALS), "reset_index"), dated=False)
    assert_wealth(follow(follow(PRICES.assign(day=SERIALS).reset_index(drop=True)[::-1], "set_index"), "origin"))


@pytest.mark.parametrize(
    ("form", "cue"),
    [
        ("%d/%m/%Y", "%d/%m"),
        ("%m/%d/%Y", "%m/%d"),
        ("%d%m%Y", "%d%m"),
        ("%d.%m.%y", "%d.%m"),
        ("%d/%m/%Y %H:%M", "dayfirst=True"),
    ],
)
def test_ambiguous_dates(form, cue):
    monthly = PRICES.set_axis(pd.date_range("2001", periods=300, freq="MS"))
    labels = monthly.index.strftime(form)
    table = monthly.set_axis(labels.astype(int) if labels[0].isdigit() else labels)
    assert_wealth(follow(table[::-1], cue), monthly)


def test_row_labels_that_give_no_order():
    numbered = PRICES.reset_index(drop=True)
    assert_wealth(follow(numbered[::-1], "sort_index"), dated=False)
    assert_wealth(follow(numbered.set_axis(range(300, 0, -1)), "reset_index"), dated=False)
    assert_wealth(follow(numbered.rename("day {}".format), "reset_index"), dated=False)


def test_rows_and_columns_that_hold_no_prices():
    text = PRICES.to_csv()
    assert_wealth(follow(read(text + "Total,1,2", index_col=0), "drop"))
    assert_wealth(follow(read(text + ",,", index_col=0), "notna"))
    assert_wealth(follow(read(text.replace("\n", ",\n"), index_col=0), "dropna"))
    assert_wealth(follow(pd.concat([PRICES, PRICES[5:9]]), "duplicated"))


def test_other_shapes():
    assert_wealth(follow(PRICES.T, ".T"))
    assert_wealth(follow(PRICES.values.T, ".T"), dated=False)
    assert_wealth(follow(PRICES.stack(), "unstack"))
    long = PRICES.melt(ignore_index=False)
    assert "prices.pivot(columns=ticker, values=close)" in refusal(long)
    assert_wealth(long.pivot(columns="variable", values="value"))


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def reread(text, options, count=1):
    """Reads a file again with the first `count` arguments that the message gives."""
    given = re.findall(r"`(\w+=[^`]*)`", refusal(read(text, **options)))[:count]
    return read(text, **{"index_col": 0} | eval(f"dict({', '.join(given)})"))


@pytest.mark.parametrize("options", [{}, {"index_col": 0}])
def test_files_that_read_csv_misread(options):
    table = PRICES.rename_axis("Date")
    assert_wealth(reread(table.to_csv(sep=";"), options))
    assert_wealth(reread(table.to_csv(sep="\t"), options))
    assert_wealth(reread(table.to_csv(sep=";", decimal=","), {}, 2))
    assert_wealth(reread(table.to_csv(header=False), options))
    assert_wealth(reread("Closes,,\n\nSource: us,,\n" + table.to_csv(), options))


@pytest.mark.parametrize("options", [{}, {"index_col": 0}])
def test_the_three_header_rows_of_yfinance(options):
    fields = pd.concat({"Close": PRICES, "High": 1.01 * PRICES}, axis=1, names=["Price", "Ticker"]).rename_axis("Date")
    table = reread(fields.to_csv(), options)
    assert "prices.xs(field, axis=1, level=0) for a field among ['Close', 'High']" in refusal(table)
    assert_wealth(table.xs("Close", axis=1, level=0))
    assert_wealth(table, assets=[("Close", "A"), ("Close", "B")])


def test_text_in_place_of_numbers():
    text = (1000 * PRICES).to_csv(float_format="{:,.4f}".format)
    assert "`thousands`" in refusal(read(text, index_col=0))
    assert_wealth(read(text, index_col=0, thousands=","))
    assert "pandas.to_numeric" in refusal(PRICES.astype(str))
    assert_wealth(PRICES.astype(str).apply(pd.to_numeric))


GERMAN = ["Jan", "Feb", "Mär", "Apr", "Mai", "Jun", "Jul", "Aug", "Sep", "Okt", "Nov", "Dez"]
MONTHLY = PRICES.set_axis(pd.date_range("1995-07", periods=300, freq="MS"))
FOREIGN = ["%Y年%m月%d日", "%Y. %m. %d.", "%d. %m. %Y", "%d avr. %Y", "%d %b %y", "%d/%m/%Y, 16:00", "1%y/%m/%d"]


def assert_either_order(table, right=PRICES, **settings):
    """`table` is oldest first. Its numbered rows are read anew, so that they tell nothing of the order."""
    for step, cue in ((1, "reset_index"), (-1, "[::-1]")):
        ordered = table.iloc[::step] if table.index.dtype.kind != "i" else table[::step].reset_index(drop=True)
        assert_wealth(follow(ordered, cue, **settings), right, dated=False, **settings)


@pytest.mark.parametrize(
    "dates", [*map(DAYS.strftime, FOREIGN), *map(MONTHLY.index.strftime, ["%b-%y", "%YM%m"])], ids=lambda d: d[0]
)
def test_a_column_of_dates_that_cannot_be_read(dates):
    assert_either_order(PRICES.reset_index(drop=True).assign(when=dates), assets=["A", "B"])
    assert_wealth(PRICES.assign(when=dates)[::-1], assets=["A", "B"])


@pytest.mark.parametrize("rows", [15, 200, 300])
def test_dates_in_three_columns(rows):
    table = PRICES.assign(y=DAYS.year, m=DAYS.month, d=DAYS.day)[:rows].reset_index(drop=True)
    assert "a part of them" in refusal(table[::-1].reset_index(drop=True))
    assert_either_order(table, PRICES[:rows], assets=["A", "B"])


def test_other_columns_raise_no_doubt_about_the_order():
    table = PRICES.assign(ticker="7203.T", trades=np.random.default_rng(0).poisson(30, 300))
    assert_wealth(table.reset_index(drop=True), dated=False, assets=["A", "B"])


def test_months_that_read_csv_made_numbers():
    text = MONTHLY.set_axis(MONTHLY.index.strftime("%m.%Y"))[::-1].to_csv(index_label="month")
    table = read(text, index_col=0)
    assert_wealth(table, MONTHLY)
    assert_wealth(table.sort_index(), MONTHLY)
    assert_wealth(table[::12], MONTHLY[11::12])
    assert_wealth(follow(read(text), "set_index", assets=["A", "B"]), MONTHLY)
    assert_wealth(follow(table[::-1].pct_change().sort_index(), "cumprod"), MONTHLY)


def test_labels_that_sorting_would_scramble():
    table = PRICES.set_axis(DAYS.strftime("%d.%m").astype(float)).iloc[:200]
    assert "sort_index" not in refusal(table)
    assert_either_order(table, PRICES[:200])


def test_gross_returns_in_percent(untidy):
    assert_wealth(follow(untidy(100 * RATIOS), "cumprod"))
    assert_wealth(follow(100 * RATIOS[1:49], "cumprod"), PRICES[1:49])


def test_an_index_of_german_dates_keeps_its_rows():
    table = PRICES.set_axis([f"{date.day}. {GERMAN[date.month - 1]} {date.year}" for date in DAYS])
    assert "prices.drop" not in refusal(table)
    assert_either_order(table)


def test_row_numbers_that_look_like_years():
    table = follow(PRICES.set_axis(range(1750, 2050)), "reset_index", train=(0, 100))
    assert_wealth(table, dated=False, train=(0, 100))


@pytest.mark.parametrize("dated", [True, False])
def test_an_end_before_the_default_start(dated):
    portfolio = rl.Portfolio(PRICES if dated else PRICES.values, window=50)
    first, end = portfolio.prices.index[[0, 20]]
    with pytest.raises(ValueError, match="Give `start`"):
        rl.baselines(portfolio, end=end)
    with pytest.raises(ValueError, match="Give `start`"):
        rl.backtest(portfolio, "buy_and_hold", end=end)
    wealth = rl.baselines(portfolio, first, end)["buy_and_hold"]
    np.testing.assert_allclose(wealth, (PRICES[:21] / PRICES.iloc[0]).mean(axis=1))
