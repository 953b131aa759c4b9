"""Reads row labels as dates, where they can be read in one way only."""

import contextlib
import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

FIRST_YEAR, LAST_YEAR = 1700, 2100
# The ways to write a date as one number, by its count of digits.
DIGITS = {
    4: ["%Y"],
    6: ["%Y%m"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    10: ["%Y%m%d%H"],
    12: ["%Y%m%d%H%M"],
    14: ["%Y%m%d%H%M%S"],
}
ORDERS = ("Ymd", "dmY", "mdY")
# Three parts with one separator, such as 22.05.2020 or 22-May-20, and perhaps a time of day.
THREE_PARTS = re.compile(r"(\d{1,4})([-/.])(\d{1,2}|[A-Za-z]{3})\2(\d{1,4})([ T]\d.*)?")
# A month, a quarter, 20200522, or a date with its full year and the name of its month.
PLAIN = re.compile(
    r"\d{4}[-/.](0?[1-9]|1[0-2])|\d\d?[-/]\d{4}|\d{4}-?Q[1-4]|(19|20)\d{6}([ T]\d.*)?|(?=.*[A-Za-z]{3}).*\d{4}.*"
)
KEEP_ORDER = "prices.reset_index(drop=True)"


def read_index(index: pd.Index) -> pd.DatetimeIndex | None:
    """The date of each row, or None where the rows are only numbered."""
    if isinstance(index, pd.MultiIndex):
        raise ValueError("`prices` has several index levels. Give each ticker a column, as with `prices.unstack()`")
    if index.hasnans:
        raise ValueError(
            f"Row {int(np.argmax(index.isna()))} of `prices` has no date. Give it one, or drop such rows with "
            "`prices[prices.index.notna()]`"
        )
    if index.dtype.kind not in "iufM" and index.astype(str).str.fullmatch(r"\s*\d+\s*").all():
        index = pd.Index([int(label) for label in index])
    found = readings(index)
    if len(found) == 1:
        return next(iter(found.values()))
    if found:
        labels = f"prices.index.astype(str){'.str.zfill(8)' if index.dtype.kind in 'iuf' else ''}"
        fixes = (f"`prices.set_axis(pandas.to_datetime({labels}, {way}))`" for way in found)
        raise ValueError(
            f"The dates of `prices`, such as {str(index[-1])!r}, can be read in more than one way. Say which, with "
            + " or ".join(fixes)
        )
    if index.dtype.kind in "iuf":
        _require_row_numbers(index)
        return None
    wrong = [label for label in index if not readings(pd.Index([label]))]
    # A label with a digit may be a date in another language, whose row must stay.
    if 0 < len(wrong) < len(index) / 2 and not any(re.search(r"\d", str(label)) for label in wrong):
        raise ValueError(
            f"The index of `prices` has {wrong[0]!r}: it is no date. Correct it, or drop such rows with "
            f"`prices.drop({list(dict.fromkeys(wrong))[:10]})`"
        )
    raise ValueError(
        f"The row labels of `prices`, such as {(wrong or index)[0]!r}, are not dates written in one known way. "
        f"If each row is an asset, pass `prices.T`. {either_order('prices')}"
    )


def either_order(subject: str) -> str:
    """The advice for a table whose dates cannot be read."""
    return (
        "Put dates in the index with pandas.to_datetime and a format. Or do without dates, and pass "
        f"`{subject}.reset_index(drop=True)` if the rows are oldest first, or "
        f"`{subject}.iloc[::-1].reset_index(drop=True)` if they are newest first"
    )


def readings(labels: pd.Index) -> dict[str, pd.DatetimeIndex]:
    """Each distinct way to read all the labels as dates, under the arguments that pandas.to_datetime needs for it."""
    if isinstance(labels, pd.PeriodIndex):
        return {"": labels.to_timestamp()}
    if isinstance(labels, pd.DatetimeIndex):
        return {"": _on_the_clock(labels, labels.tz_localize(None))}
    found = _from_numbers(labels.to_numpy()) if labels.dtype.kind in "iuf" else _from_text(labels)
    distinct: dict[str, pd.DatetimeIndex] = {}
    for way, dates in found.items():
        if not any(dates.equals(other) for other in distinct.values()):
            distinct[way] = dates
    return distinct


def day(label: Any) -> str:
    """A date or a row label, for a message."""
    return str(label).removesuffix(" 00:00:00") if isinstance(label, pd.Timestamp) else f"row {label}"


def dotted_months(numbers: np.ndarray) -> pd.DatetimeIndex | None:
    """The months that were written as 12.2019, which read_csv takes for numbers."""
    if len(numbers) < 2 or not 1 < numbers.min() < numbers.max() < 13:
        return None
    months, years = np.divmod(np.round(numbers * 1e4).astype(int), 10_000)
    fits = np.allclose(months + years / 1e4, numbers, 0, 1e-6) and FIRST_YEAR <= years.min() <= years.max() <= LAST_YEAR
    # An exchange rate such as 1.2019 fits too, but it stays in one month and does not count the years.
    if not fits or (np.ptp(months) == 0 and np.any(np.diff(np.sort(years)) != 1)):
        return None
    return pd.to_datetime((100 * years + months).astype(str), format="%Y%m")


def _from_numbers(numbers: np.ndarray) -> dict[str, pd.DatetimeIndex]:
    if (months := dotted_months(numbers)) is not None:
        return {"format='%m.%Y'": months}
    found, largest = {}, np.abs(numbers).max()
    if largest < 1e14 and numbers.min() >= FIRST_YEAR and np.all(numbers % 1 == 0):
        width = (len(str(int(largest))) + 1) // 2 * 2  # a number loses the leading zero of a day
        text = pd.Index(numbers.astype(np.int64)).astype(str).str.zfill(width)
        for form in DIGITS[width]:
            with contextlib.suppress(ValueError):
                dates = pd.to_datetime(text, format=form)
                if FIRST_YEAR <= dates.year.min() <= dates.year.max() <= LAST_YEAR:
                    found[f"format={form!r}"] = dates
    # Unix times that end between 1979 and 2100 have another size in each unit.
    units = [unit for power, unit in enumerate(("s", "ms", "us", "ns")) if 3e8 < largest / 1000**power < 4.1e9]
    return found or {f"unit={unit!r}": pd.to_datetime(numbers, unit=unit) for unit in units}


def _from_text(labels: pd.Index) -> dict[str, pd.DatetimeIndex]:
    matches = (THREE_PARTS.fullmatch(str(label).strip()) for label in labels)
    found, parts = {}, next((match for match in matches if match and len(match[1]) < 4), None)
    for order in ORDERS:
        with contextlib.suppress(ValueError):
            moments = [_moment(label, order) for label in labels]
            dates = _on_the_clock(moments, pd.DatetimeIndex([moment.tz_localize(None) for moment in moments]))
            if parts is None:
                return {"": dates}
            short = len(parts[4]) < 4
            # With two digits for the year, a wrong order or a wrong century shows as rows that are out of order.
            if not short or dates.is_monotonic_increasing or dates.is_monotonic_decreasing:
                letters = order.replace("Y", "y" if short else "Y").replace("m", "m" if parts[3].isdigit() else "b")
                form = parts[2].join(f"%{letter}" for letter in letters)
                timed = f"format='mixed', dayfirst={order == 'dmY'}, yearfirst={order == 'Ymd'}"
                found[timed if parts[5] else f"format={form!r}"] = dates
    return found


def _moment(label: Any, order: str) -> pd.Timestamp:
    if isinstance(label, datetime.date | np.datetime64):
        return pd.Timestamp(label)
    text = label.strip() if isinstance(label, str) else ""
    if parts := THREE_PARTS.fullmatch(text):
        named = dict(zip("Ymd" if len(parts[1]) == 4 else order, parts.group(1, 3, 4), strict=True))
        form = f"{'%Y' if len(named['Y']) == 4 else '%y'} {'%m' if named['m'].isdigit() else '%b'} %d"
        date = datetime.datetime.strptime("{Y} {m} {d}".format_map(named), form).date()
        return pd.Timestamp(f"{date}{parts[5] or ''}")
    if PLAIN.fullmatch(text):
        return pd.Timestamp(text)
    raise ValueError(f"{label!r} is no date")


def _on_the_clock(moments: Sequence[pd.Timestamp] | pd.DatetimeIndex, local: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Local time, so that a close keeps its calendar day, or UTC where the clocks go back between two rows."""
    universal = pd.to_datetime(moments, utc=True).tz_localize(None)
    return local if np.array_equal(local.to_series().rank(), universal.to_series().rank()) else universal


def _require_row_numbers(index: pd.Index) -> None:
    span = f"The row labels of `prices`, from {index[0]} to {index[-1]},"
    keep = f"If the rows are oldest first as they stand, pass `{KEEP_ORDER}`"
    if 10_000 <= index.min() <= index.max() < 80_000:
        raise ValueError(
            f"{span} may count days. If they are a spreadsheet's dates, pass "
            f"`prices.set_axis(pandas.to_datetime(prices.index, unit='D', origin='1899-12-30'))`. {keep}"
        )
    if (index.min() >= 10_000 and np.any(np.diff(index) != 1)) or FIRST_YEAR <= index.min() <= index.max() <= LAST_YEAR:
        raise ValueError(f"{span} may be dates. If so, convert them with pandas.to_datetime and a format. {keep}")
    if not (index.is_monotonic_increasing and index.is_unique):
        # Sorting would scramble labels that are parts of dates, such as 17.04 or the days of several months.
        counts = index.is_unique and np.all(index.to_numpy() % 1 == 0)
        fix = f"{keep}. If the labels give the order, pass `prices.sort_index()`" if counts else either_order("prices")
        raise ValueError(
            f"{span} are not dates and do not rise. {fix}. "
            "If they are an asset's prices, read the file without `index_col`"
        )
