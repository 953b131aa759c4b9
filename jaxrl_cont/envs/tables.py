"""Takes prices from a table as people hold it, and refuses one that could be misread.

Code that a message puts between backticks is an expression that mends the table, and the tests evaluate it.
"""

import decimal
import numbers
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from jaxrl_cont.envs import columns
from jaxrl_cont.envs.dates import day, either_order, read_index

OVERRULE = "Name the columns that are prices with assets=[...], which also overrules this check"


def asset_name(label: Any) -> str:
    """The name of a column's asset. The levels of a label such as ("Close", "A") are joined by spaces."""
    return " ".join(map(asset_name, label)).strip() if isinstance(label, tuple | list) else str(label).strip()


def read_assets(assets: Any) -> tuple[str, ...] | None:
    if assets is None:
        return None
    listed = assets if isinstance(assets, Iterable) and not isinstance(assets, str) else [assets]
    names = tuple(map(asset_name, listed))
    if not names or len(set(names)) < len(names) or isinstance(assets, set | frozenset | dict):
        raise ValueError(f"Portfolio.assets must be a list that names one column or more, each once, not {assets!r}")
    return names


def as_frame(prices: Any) -> tuple[pd.DataFrame, str]:
    """A copy as a DataFrame, and the expression by which advice refers to it."""
    subject = "prices"
    if hasattr(prices, "to_pandas"):
        prices, subject = prices.to_pandas(), "prices.to_pandas()"
    labelled = isinstance(prices, pd.DataFrame | pd.Series | dict)
    if not labelled and np.ndim(prices) not in (1, 2):
        raise ValueError(
            f"`prices` must be a DataFrame, a Series or an array [periods, assets], not {type(prices).__name__}. "
            "For a file, use pandas.read_csv(path, index_col=0)"
        )
    frame = pd.DataFrame(prices if labelled else np.asanyarray(prices), copy=True)
    return frame, subject if isinstance(prices, pd.DataFrame) else f"pandas.DataFrame({subject})"


def clean(frame: pd.DataFrame, assets: tuple[str, ...] | None, subject: str) -> pd.DataFrame:
    """Positive prices by asset name, oldest first. `subject` is how advice refers to `frame`."""
    _refuse_misread_file(frame, assets)
    places = _choose(frame.columns, assets)
    dates = _dates(frame, places, assets, subject)
    if assets is None and dates is None and frame.shape[1] > max(len(frame), 10):
        raise ValueError(
            f"`prices` has {len(frame)} periods of {frame.shape[1]} assets. If that is reversed, pass `{subject}.T`. "
            + OVERRULE
        )
    chosen = frame.iloc[:, list(places.values())]
    if len(places) < frame.shape[1]:
        subject += f"[{chosen.columns.tolist()}]"
    if dates is not None:
        subject = _in_time_order(subject, frame.index, dates)
        chosen = chosen.set_axis(dates).sort_index()
    table = pd.DataFrame({name: _numbers(name, chosen.iloc[:, i]) for i, name in enumerate(places)}, chosen.index)
    _refuse_other_numbers(table.where(np.isfinite(table)), assets, subject)
    _refuse_bad_cells(table, subject)
    return table


def _refuse_misread_file(frame: pd.DataFrame, assets: tuple[str, ...] | None) -> None:
    """Names the argument that read_csv lacked."""
    header = [str(label) for label in (*frame.index.names, *frame.columns)]
    row = "".join(map(str, (*frame.index[:1].to_frame().to_numpy().flat, *frame.iloc[:1].to_numpy().flat)))
    for separator in ";\t|":
        if separator in "".join(header) and separator in row:
            raise ValueError(
                f"The columns of `prices` were not split at {separator!r}. Give read_csv `sep={separator!r}`, and "
                "also `decimal=','` if the numbers are written as 1,5"
            )
    if len(frame) < 2 or not frame.shape[1]:
        raise ValueError(
            f"`prices` needs 2 rows or more and a column for each asset, but has the shape {frame.shape}. "
            "If it comes from a file, check read_csv's `sep`"
        )
    # A header row has text but no number, unlike the rows of prices below it.
    top = frame.iloc[:20, int(isinstance(frame.index, pd.RangeIndex) and frame.shape[1] > 1) :].astype(object)
    numeric = top.map(lambda cell: bool(re.fullmatch(r"\W*\d[\d.,\s]*(e[-+]?\d+)?\W*", str(cell)))).any(axis=1)
    worded = top.map(lambda cell: isinstance(cell, str) and bool(re.search(r"\w", cell))).all(axis=1)
    rows = np.flatnonzero(worded.to_numpy()[: int(np.argmax(numeric))]) + 1
    if len(rows) and not re.match(r"\s*\d", str(frame.index[0] if top.shape[1] == frame.shape[1] else frame.iat[0, 0])):
        if isinstance(frame.index, pd.MultiIndex) or header[-1].startswith("Unnamed: "):
            fix = f"a title above its header. Give read_csv `header={rows[-1]}`, or skip the title with `skiprows`"
        else:
            fix = f"{len(rows) + 1} header rows. Give read_csv `header={[0, *rows.tolist()]}, index_col=0`"
        raise ValueError(f"`prices` seems to come from a file with {fix}")
    decimals = np.mean([bool(re.fullmatch(r"\d+\.\d+(\.\d+)?", label)) for label in header[frame.index.nlevels :]])
    if assets is None and (decimals > 0.5 or re.fullmatch(r"\d+([-/.])\d+\1\d+.*|\d{8,}", header[0])):
        raise ValueError(
            f"The header of `prices`, with {header[-1]!r}, looks like a row of prices. If the file has no header, give "
            f"read_csv `header=None`. {OVERRULE}"
        )


def _choose(labels: pd.Index, assets: tuple[str, ...] | None) -> dict[str, int]:
    """The place of each asset's column."""
    short = labels
    while short.nlevels > 1 and (single := [i for i in range(short.nlevels) if len(short.unique(i)) == 1]):
        # A level with one label tells no columns apart. Of a lone column, a ticker in capitals is the better name.
        short = short.droplevel(min(single, key=[str(label).isupper() for label in short[0]].__getitem__))
    if assets is None and short.nlevels > 1 and all(len(short.unique(i)) < len(short) for i in range(short.nlevels)):
        ways = (
            f"prices.xs(field, axis=1, level={i}) for a field among {labels.unique(i)[:8].tolist()}"
            for i in range(labels.nlevels)
        )
        raise ValueError(f"`prices` has several fields for each ticker. Keep the closes, with {' or '.join(ways)}")
    names = [asset_name(label) for label in short]
    places: dict[str, list[int]] = {}
    for place, (name, label) in enumerate(zip(names, labels, strict=True)):
        for each in {name, asset_name(label)}:
            places.setdefault(each, []).append(place)
    for name in assets or names:
        if name not in places:
            raise ValueError(f"Portfolio.assets names {name!r}, but the columns of `prices` are {names}")
        if len(places[name]) > 1:
            raise ValueError(f"The column {name!r} is there twice. Rename or drop one")
    return {name: places[name][0] for name in assets or names}


def _dates(
    frame: pd.DataFrame, places: dict[str, int], assets: tuple[str, ...] | None, subject: str
) -> pd.DatetimeIndex | None:
    """The dates in the index. Dates in a column are refused, as the rows could then be in any order."""
    doubted = [i for i in range(frame.shape[1]) if frame.shape[1] > 1 and not (assets and i in places.values())]
    dated = [i for i in doubted if columns.holds_dates(frame.iloc[:, i])]
    try:
        dates = read_index(frame.index)
    except ValueError:
        # An index of tickers or the like is no fault where a column has the dates.
        if not dated:
            raise
        dates = None
    if assets is None:
        parts = [i for i in doubted if i not in dated and columns.part_of_date(frame.iloc[:, i], 7)]
    else:
        parts = [i for i in doubted if i not in dated and dates is None and columns.may_hold_dates(frame.iloc[:, i])]
    # A column of whole dates gives the better advice, which a column of repeated years does not.
    if parts and not any(frame.iloc[:, i].is_unique for i in dated):
        doubt = f"Column {frame.columns.tolist()[parts[0]]!r} may hold dates or a part of them"
        if assets is None:
            raise ValueError(f"{doubt}, not prices. {OVERRULE}")
        chosen = f"{subject}[{frame.columns[list(places.values())].tolist()}]"
        raise ValueError(f"{doubt}, and the index has none, so the rows could be in any order. {either_order(chosen)}")
    if dated and dates is None:
        # Dates are written longer than row numbers.
        label = frame.columns.tolist()[max(dated, key=lambda i: len(str(frame.iat[0, i])))]
        raise ValueError(
            f"Column {label!r} looks like dates or row labels, not prices. Use `{subject}.set_index({label!r})`. "
            "If it does hold prices, drop it or name it in assets=[...]"
        )
    if dated and assets is None:
        raise ValueError(f"Column {frame.columns[dated[0]]!r} looks like dates or row labels, not prices. {OVERRULE}")
    if dates is not None and dates.has_duplicates:
        raise ValueError(
            f"The date {day(dates[dates.duplicated()][0])} is repeated in `prices`. If the rows are for different "
            "tickers, give each a column, with prices.pivot(columns=ticker, values=close). If they are copies, keep "
            "one with `prices[~prices.index.duplicated()]`"
        )
    return dates


def _in_time_order(subject: str, labels: pd.Index, dates: pd.DatetimeIndex) -> str:
    """An expression for the table, oldest first. Filling gaps and compounding returns are wrong in any other order."""
    if dates.is_monotonic_increasing:
        return subject
    if labels.inferred_type != "mixed" and labels[dates.argsort()].is_monotonic_increasing:
        return f"{subject}.sort_index()"
    if dates.is_monotonic_decreasing:
        return f"{subject}.iloc[::-1]"
    if labels.dtype.kind == "f" and labels.max() < 13:
        months = "pandas.to_datetime(prices.index.map('{:.4f}'.format), format='%m.%Y')"
        return f"{subject}.set_axis({months}).sort_index()"
    text = f"prices.index.astype(str){'.str.zfill(8)' if labels.dtype.kind in 'iuf' else ''}"
    digits = labels.astype(str).str.zfill(8)
    form = next((form for form in ("%d%m%Y", "%m%d%Y") if np.all(dates.strftime(form) == digits)), "mixed")
    dayfirst = all(re.match(rf"\s*0?{date.day}\D", str(label)) for date, label in zip(dates, labels, strict=True))
    return f"{subject}.set_axis(pandas.to_datetime({text}, format={form!r}, dayfirst={dayfirst})).sort_index()"


def _numbers(name: str, column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    wrong = [
        (label, cell)
        for label, cell in column.items()
        if isinstance(cell, bool) or not (isinstance(cell, numbers.Real | decimal.Decimal) or pd.isna(cell))
    ]
    if wrong:
        label, cell = next((each for each in wrong if pd.isna(pd.to_numeric(str(each[1]), errors="coerce"))), wrong[0])
        raise ValueError(
            f"Column {name!r} has text, not a number, at {day(label)}: {cell!r}. Convert it with pandas.to_numeric or "
            "read_csv's `thousands`, `decimal` and `na_values`, or leave it out of assets=[...]"
        )
    return np.array([np.nan if pd.isna(cell) else float(cell) for cell in column])


def _refuse_other_numbers(table: pd.DataFrame, assets: tuple[str, ...] | None, subject: str) -> None:
    # Returns that were computed from prices have an empty first row, which is where wealth starts.
    starts_empty = table.iloc[0].isna().all() and table.iloc[1:].notna().all(axis=None)
    if found := columns.net_returns(table):
        returns = f"{subject}.fillna(0)" if starts_empty else subject
        ways = [
            f"`(1 + {returns} / 100).cumprod()` if they are in percent",
            f"`(1 + {returns}).cumprod()` if they are fractions",
            f"`numpy.exp({returns}.cumsum())` if they are log returns",
        ]
        if table.min(axis=None) <= -1:  # no fraction loses more than everything
            del ways[1]
        elif table[found].std().max() < 0.15:
            ways[:2] = ways[1::-1]
        raise ValueError(
            f"Column {found[0]!r} is often negative, so it looks like returns, not prices. Turn a table of returns "
            f"into prices with {', or '.join(ways)}. If other columns are prices, name those with assets=[...]"
        )
    if assets is None and (found := columns.gross_returns(table)):
        raise ValueError(
            f"Column {found[0]!r} looks like gross returns, not prices. Turn a table of those into prices with "
            f"`{subject}{'.fillna(1)' if starts_empty else ''}.cumprod()`. {OVERRULE}"
        )
    if assets is None and (found := columns.gross_returns_in_percent(table)):
        raise ValueError(
            f"Column {found[0]!r} looks like gross returns in percent, not prices. Turn a table of those into prices "
            f"with `({subject}{'.fillna(100)' if starts_empty else ''} / 100).cumprod()`. {OVERRULE}"
        )
    if assets is None and (signs := columns.other_fields(table)):
        raise ValueError(
            f"`prices` seems to hold several fields of an asset, where it needs one price: {', and '.join(signs)}. "
            + OVERRULE
        )


def _refuse_bad_cells(table: pd.DataFrame, subject: str) -> None:
    if (empty := table.isna().all()).any():
        raise ValueError(
            f"Column {empty.idxmax()!r} is empty. Leave it out of assets=[...], or drop it with "
            "`prices.dropna(axis=1, how='all')`"
        )
    # No earlier price can fill a gap in the first row.
    fill = f"{subject}.ffill(){'.dropna()' if table.iloc[0].hasnans else ''}"
    gaps = f"Keep the dates that all assets have with `{subject}.dropna()`, or repeat the last price with `{fill}`"
    drop = f"`{subject}.where(lambda p: p.gt(0) & p.lt(numpy.inf)).dropna()`"
    invalid = f"Correct it, leave the column out of assets=[...], or drop such dates with {drop}"
    for problem, fix, bad in (
        ("a price of zero or less, or infinite", invalid, ((table <= 0) | np.isinf(table)).to_numpy()),
        ("no price", gaps, table.isna().to_numpy()),
    ):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise ValueError(
                f"Column {table.columns[column]!r} has {problem} at {day(table.index[row])} "
                f"({bad.sum()} such cells in all). {fix}"
            )
