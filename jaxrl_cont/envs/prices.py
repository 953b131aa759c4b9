"""Reads a table of prices as people hold it, and refuses one that could be misread."""

import datetime
import numbers
import re
from typing import Any

import numpy as np
import pandas as pd

from jaxrl_cont.core import Part, setting

FIELDS = {"open", "high", "low", "close", "adj close", "adj_close", "price", "volume"}
_YEAR_FIRST = re.compile(r"\d{4}[-/.]\d{1,2}([-/.]\d{1,2}([ T]\d.*)?)?|(19|20)\d{6}")


class Prices(Part):
    """Positive prices [periods, assets], oldest first. The arrays are static, so all runs share one copy."""

    values: np.ndarray = setting(kind="static")
    names: tuple[str, ...] = setting()
    times: np.ndarray | None = setting(kind="static")  # microseconds since 1970, local time; None without dates

    @property
    def index(self) -> pd.Index:
        return pd.RangeIndex(len(self.values)) if self.times is None else pd.DatetimeIndex(self.times.astype("M8[us]"))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, self.index, list(self.names))

    def rows(self, span: Any, what: str) -> tuple[int, int]:
        """The first and last row within `span`: two dates, or two row numbers for prices without dates."""
        if isinstance(span, str) or not hasattr(span, "__len__") or len(span) != 2:
            raise ValueError(f"{what} must be a pair (first, last), with None for an open end, not {span!r}")
        first, last = (self.bound(each, what) for each in span)
        if (
            first is not None
            and last is not None
            and self._moment(first) > self._moment(last)
            and not self._within(first, last)
        ):
            first, last = last, first
        rows = np.arange(len(self.values))[self.index.slice_indexer(first, last)]
        if len(rows) < 2:
            whole = f"{_day(self.index[0])} to {_day(self.index[-1])}"
            raise ValueError(f"{what} {tuple(span)} holds fewer than 2 prices. The prices span {whole}")
        return int(rows[0]), int(rows[-1])

    def bound(self, bound: Any, what: str) -> Any:
        """One end of a span, as an ISO string or a row number."""
        if bound is None:
            return None
        if self.times is None:
            if not isinstance(bound, numbers.Integral) or int(bound) < 0:
                raise ValueError(f"These prices have no dates, so {what} takes row numbers from 0, not {bound!r}")
            return int(bound)
        if isinstance(bound, str) and re.fullmatch(r"\d{4}(-\d\d){0,2}", bound):
            return bound  # pandas takes "2020" or "2020-03" for the whole period
        if isinstance(bound, numbers.Number):
            raise ValueError(f"These prices have dates, so {what} takes dates such as '2020-12-31', not {bound!r}")
        return _day(_dates(pd.Index([bound]), what)[0])

    def _moment(self, bound: Any) -> Any:
        return bound if self.times is None else pd.Timestamp(bound)

    def _within(self, first: Any, last: Any) -> bool:
        return self.times is not None and first.startswith(last)

    def __repr__(self) -> str:
        return f"<{len(self.values)} prices of {', '.join(self.names)}>"


def read_prices(prices: Any) -> Prices:
    """From a DataFrame, a Series or an array. Nothing is filled in or dropped."""
    if isinstance(prices, Prices):
        return prices
    if not isinstance(prices, pd.DataFrame | pd.Series | dict) and np.ndim(prices) not in (1, 2):
        raise ValueError(
            f"`prices` must be a DataFrame, a Series or an array [periods, assets], not {type(prices).__name__}. "
            "For a file, use pandas.read_csv(path, index_col=0)"
        )
    frame = pd.DataFrame(prices if isinstance(prices, pd.DataFrame | pd.Series | dict) else np.asarray(prices))
    if len(frame) < 2 or not frame.shape[1]:
        raise ValueError(
            f"`prices` needs 2 rows or more and a column for each asset, but has the shape {frame.shape}. "
            "If it comes from a file, check read_csv's `sep`"
        )
    frame = _by_date(_one_column_each(frame))
    values = np.column_stack([_numbers(name, column) for name, column in frame.items()])
    _refuse_returns(frame, values)
    for problem, fix, bad in (
        ("no price", "Cut the table to dates that all assets have (dropna), or fill it (ffill)", np.isnan(values)),
        (
            "a price of zero or less, or infinite",
            "Correct it, or drop that row or asset",
            (values <= 0) | np.isinf(values),
        ),
    ):
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise ValueError(
                f"Column {frame.columns[column]!r} has {problem} at {_day(frame.index[row])} "
                f"({bad.sum()} such cells in all). {fix}"
            )
    dated = isinstance(frame.index, pd.DatetimeIndex)
    return Prices(values, tuple(frame.columns), frame.index.as_unit("us").asi8 if dated else None)


def _one_column_each(frame: pd.DataFrame) -> pd.DataFrame:
    columns = frame.columns
    if isinstance(columns, pd.MultiIndex):
        fields = [level for level in range(columns.nlevels) if _fields(columns.unique(level))]
        for level in fields or range(columns.nlevels):
            if len(columns.unique(level)) == 1:
                return _one_column_each(frame.droplevel(level, axis=1))
        raise ValueError("`prices` has several fields for each ticker. Choose one, as in prices['Close']")
    if len(_fields(columns)) > 1 or any(str(name).strip().lower() == "volume" for name in columns):
        raise ValueError(
            f"The columns {_fields(columns)} are among several fields, not assets. Keep one price for each asset, as "
            "in prices['Close']"
        )
    if isinstance(frame.index, pd.MultiIndex):
        raise ValueError("`prices` has several index levels. Give each ticker a column, as with prices.unstack()")
    frame = frame.set_axis([str(name).strip() for name in columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(
            f"The column {frame.columns[frame.columns.duplicated()][0]!r} is there twice. Rename or drop one"
        )
    for name, column in frame.items():
        if re.fullmatch(r"Unnamed: [1-9]\d*", name):
            raise ValueError(f"Column {name!r} has no name. Drop it, or skip title rows with read_csv's `skiprows`")
        if column.dtype.kind == "M" or re.fullmatch(r"date|time|datetime|timestamp|year|unnamed: 0", name.lower()):
            raise ValueError(f"Column {name!r} holds dates or row labels, not prices. Use prices.set_index({name!r})")
    return frame


def _fields(labels: pd.Index) -> list[str]:
    # An all-capital LOW or OPEN is a ticker, unless CLOSE is there too.
    named = [name for name in map(str, labels) if name.strip().lower() in FIELDS]
    return named if "CLOSE" in named else [name for name in named if not name.isupper()]


def _by_date(frame: pd.DataFrame) -> pd.DataFrame:
    index = frame.index
    if index.dtype.kind in "iu" and len(index) and index.min() >= 19000101 and index.max() <= 20991231:
        index = index.astype(str)
    if index.dtype.kind not in "iuf":
        index = _dates(index, "The index of `prices`")
    if index.hasnans:
        raise ValueError(f"Row {int(np.argmax(index.isna()))} of `prices` has no date. Drop it, or give it one")
    if index.has_duplicates:
        raise ValueError(
            f"The date {_day(index[index.duplicated()][0])} is repeated in `prices`. Keep one row for each, as with "
            "prices[~prices.index.duplicated()]; if rows are for different tickers, pivot them into columns"
        )
    return frame.set_axis(index).sort_index()


def _dates(index: pd.Index, what: str) -> pd.DatetimeIndex:
    """Dates on the clock of their own time zone, so that a close keeps its calendar day."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None)

    def read(label: Any) -> Any:
        if isinstance(label, str):
            label = label.strip()
            if not re.search(r"\d", label):
                raise ValueError("it is no date, so drop that row")
            if not (_YEAR_FIRST.fullmatch(label) or (re.search("[A-Za-z]{3}", label) and re.search(r"\d{4}", label))):
                raise ValueError("it is not written year first, so it could be read in more than one way")
        elif not (pd.isna(label) or isinstance(label, datetime.date | np.datetime64)):
            raise ValueError("it is no date")
        return pd.Timestamp(label).tz_localize(None)

    dates = []
    for label in index:
        try:
            dates.append(read(label))
        except ValueError as error:
            raise ValueError(
                f"{what} has {label!r}: {error}. Write dates as 2020-12-31, or convert them with pandas.to_datetime "
                "and a format, such as '%d/%m/%Y'"
            ) from None
    return pd.DatetimeIndex(dates)


def _numbers(name: str, column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    wrong = [
        (day, x)
        for day, x in column.items()
        if isinstance(x, bool) or not (isinstance(x, numbers.Number) or pd.isna(x))
    ]
    if wrong:
        day, cell = next((each for each in wrong if pd.isna(pd.to_numeric(str(each[1]), errors="coerce"))), wrong[0])
        raise ValueError(
            f"Column {name!r} has text, not a number, at {_day(day)}: {cell!r}. Convert it with pandas.to_numeric or "
            "read_csv's `thousands`, `decimal` and `na_values`; if the column holds dates, make it the index"
        )
    return np.array([np.nan if pd.isna(cell) else float(cell) for cell in column])


def _refuse_returns(frame: pd.DataFrame, values: np.ndarray) -> None:
    for name, column in zip(frame.columns, values.T, strict=True):
        column = column[np.isfinite(column)]
        if len(column) > 2 and np.mean(column < 0) > 0.15:
            first = _day(frame.index[np.argmax(frame[name].fillna(1) <= 0)])
            raise ValueError(
                f"Column {name!r} is often zero or less, first at {first}, "
                "so it looks like returns, not prices. Turn returns into prices with (1 + returns).cumprod()"
            )
        # Prices wander, so each is near the last. Gross returns scatter around 1 with no memory.
        scattered = len(column) > 50 and np.std(column) > 0 and 1.1 < np.std(np.diff(column)) / np.std(column) < 1.7
        if scattered and abs(np.mean(column) - 1) < 0.03 and len(np.unique(column)) > 10 and np.std(column) > 0.003:
            raise ValueError(
                f"Column {name!r} looks like gross returns, not prices. Turn them into prices with cumprod()"
            )


def _day(label: Any) -> str:
    return str(label).removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else f"row {label}"
