"""The prices that a portfolio trades at, and ranges of their rows."""

import datetime
import numbers
import re
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from jaxrl_cont.core import Part, setting
from jaxrl_cont.envs.dates import day, readings
from jaxrl_cont.envs.tables import as_frame, asset_name, clean


class Prices(Part):
    """Positive prices [periods, assets], oldest first. The arrays are static, so all runs share one copy."""

    values: np.ndarray = setting(kind="static")
    names: tuple[str, ...] = setting()
    times: np.ndarray | None = setting(kind="static")  # microseconds since 1970, local time; None without dates

    # The table from which `assets` chose these columns, so that a grid can choose others. It is never saved.
    source: ClassVar[pd.DataFrame | None] = None
    # The time zone of `times`, if the table's index had one. It is never saved either.
    zone: ClassVar[datetime.tzinfo | None] = None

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
            whole = f"{day(self.index[0])} to {day(self.index[-1])}"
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
        if isinstance(bound, str) and re.fullmatch(r"\d{4}(-\d\d){0,2}|\d{4}-\d\d-\d\dT00:00:00", bound):
            return bound  # pandas takes "2020" or "2020-03" for the whole period, and the last form for one instant
        if isinstance(bound, numbers.Number):
            problem = f"These prices have dates, so {what} takes dates such as '2020-12-31', not {bound!r}"
            if self.index.is_year_start.all():
                problem += ". If the years are row numbers, pass `prices.sort_index().reset_index(drop=True)`"
            raise ValueError(problem)
        written = str(bound).strip()
        found = list(readings(pd.Index([int(written) if written.isdigit() else bound])).values())
        if len(found) != 1 or found[0].hasnans:
            problem = "can be read in more than one way" if len(found) > 1 else "is no date"
            raise ValueError(f"{what} has {bound!r}, which {problem}. Write dates as '2020-12-31'")
        moment = found[0][0]
        if ":" in written and (instant := pd.Timestamp(bound)).tz is not None:
            return self._on_own_clock(moment.tz_localize(datetime.timezone(instant.utcoffset())), what)
        if "Q" in written:
            raise ValueError(f"{what} has the quarter {bound!r}. Give its first or last month, as in '2020-03'")
        if re.fullmatch(r"\d{6}|(\d\d?|[A-Za-z]+)\W+\d{4}|\d{4}\W+(\d\d?|[A-Za-z]+)", written):
            return moment.strftime("%Y-%m")
        # A date stands for its whole day, so among prices within a day, one at midnight must keep its time.
        return str(moment) if ":" in written and not self.index.is_normalized and moment in self.index else day(moment)

    def _on_own_clock(self, instant: pd.Timestamp, what: str) -> str:
        """A bound that has a time zone, as the same instant in the terms of `index`."""
        if self.zone is not None:
            moment = instant.tz_convert(self.zone).tz_localize(None)
            return moment.isoformat() if moment == moment.normalize() else str(moment)
        if self.index.is_normalized and instant == instant.normalize():
            return str(instant.date())
        raise ValueError(
            f"{what} has {str(instant)!r}, but the time zone of these prices is not known. Give a time without a "
            f"zone, as in `Portfolio(prices).prices.index`, which runs from {self.index[0]} to {self.index[-1]}"
        )

    def _moment(self, bound: Any) -> Any:
        return bound if self.times is None else pd.Timestamp(bound)

    def _within(self, first: Any, last: Any) -> bool:
        return self.times is not None and first.startswith(last)

    def __repr__(self) -> str:
        return f"<{len(self.values)} prices of {', '.join(self.names)}>"


def read_prices(prices: Any, assets: tuple[str, ...] | None = None) -> Prices:
    """From a DataFrame, a Series or an array: the columns `assets`, or all. Nothing is filled in and no row dropped."""
    if isinstance(prices, Prices):
        # These were accepted once, perhaps by an earlier version that saved them, so they are not judged again.
        if assets == prices.names or (assets is None and prices.source is None):
            return prices
        prices = prices.to_frame() if prices.source is None else prices.source
    frame, subject = as_frame(prices)
    table = clean(frame, assets, subject)
    times = table.index.as_unit("us").asi8 if isinstance(table.index, pd.DatetimeIndex) else None
    read = Prices(np.ascontiguousarray(table), tuple(table.columns), times)
    if (zone := getattr(frame.index, "tz", None)) is not None:
        local = np.array_equal(frame.index.sort_values().tz_localize(None), table.index)
        read = read.evolve(zone=zone if local else datetime.UTC)
    return read if assets in (None, tuple(map(asset_name, frame.columns))) else read.evolve(source=frame)
