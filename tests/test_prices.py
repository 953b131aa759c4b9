import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxrl_cont as rl
from tests.cases import market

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
        (CLEAN.set_axis(CLEAN.index.strftime("%d/%m/%Y")), "more than one way"),
        (CLEAN.pct_change(), "looks like returns.*cumprod"),
        ((CLEAN / CLEAN.shift())[1:], "looks like gross returns"),
        (pd.concat({"Close": CLEAN, "Volume": CLEAN}, axis=1), r"several fields for each ticker.*\['Close'\]"),
        (CLEAN.set_axis(["Open", "Close"], axis=1), "several fields"),
        (CLEAN.rename_axis("Date").reset_index(), r"set_index\('Date'\)"),
        (pd.read_csv(io.StringIO(CLEAN.to_csv(sep=";")), index_col=0), "`sep`"),
        (pd.read_csv(io.StringIO("Title,,\n" + CLEAN.to_csv()), index_col=0), "`skiprows`"),
        (pd.read_csv(io.StringIO(CLEAN.to_csv() + "Total,1,2"), index_col=0), "'Total': it is no date"),
        (CLEAN.assign(Volume=5), "several fields"),
        (CLEAN.values.T, r"prices\.T"),
        ("prices.csv", "read_csv"),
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
