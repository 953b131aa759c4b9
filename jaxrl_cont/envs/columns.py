"""Tells by their numbers, which are the same in every language, the columns that are not the prices of an asset.

A price wanders: each is near the last, and a move says little about the next. These tests look for columns that
behave otherwise. They can be wrong, so a user overrules them by naming the assets.
"""

import re

import numpy as np
import pandas as pd

from jaxrl_cont.envs.dates import FIRST_YEAR, LAST_YEAR, dotted_months, readings


def holds_dates(column: pd.Series) -> bool:
    """Whether a column holds dates, in any form, or counts the rows."""
    column = column.dropna()
    if len(column) < 2:
        return False
    # One stray word makes a whole column of numbers text, so a column goes by most of its cells.
    numbers = pd.to_numeric(column if column.dtype.kind in "iuf" else column.astype(str), errors="coerce").dropna()
    if 2 * len(numbers) <= len(column):
        sample = column.iloc[:: len(column) // 5 + 1]
        return 2 * sum(bool(readings(pd.Index([cell]))) for cell in sample) > len(sample)
    values = numbers.to_numpy(float)
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        return False
    steps, least, whole = np.diff(values), values.min(), np.all(values % 1 == 0)
    if least > 1e5 and any("format" in way for way in readings(pd.Index(values))):
        return True
    if len(values) > 3 and dotted_months(values) is not None:
        return True
    if steps.min() < 0 < steps.max():
        return False
    if whole and np.abs(steps).max() == 1 and (least == 0 or FIRST_YEAR <= least <= LAST_YEAR):
        return True
    # Some prices only rise too, but by a rate, where a calendar has steps of the same few sizes.
    regular = np.mean(np.abs(np.abs(steps) / np.median(np.abs(steps[steps != 0])) - 1) < 1e-4) > 0.3
    if len(values) < 10:
        return bool(regular and whole and least > 1e4 and np.abs(steps).max() < 0.01 * least)
    counts = least == 1 and np.all(np.abs(steps) == 1)
    return bool(counts or (regular and least >= FIRST_YEAR) or (whole and least > 1e4 and np.ptp(values) < least))


def part_of_date(column: pd.Series, moves: int) -> bool:
    """Whether a column counts like a month, a day or a weekday, and changes at least `moves` times."""
    values = column.dropna().to_numpy(float) if column.dtype.kind in "iuf" else np.zeros(0)
    steps = np.diff(values[np.isfinite(values)])
    steps = steps[steps != 0]
    if len(steps) < moves or not np.isin(values, range(60)).all():
        return False
    # A calendar mostly takes one step and returns in a leap, where a price also takes that step backwards.
    usual = np.median(steps)
    return bool(np.mean(steps == usual) > 0.6 and -usual not in steps)


def may_hold_dates(column: pd.Series) -> bool:
    """Whether a column could give the order of the rows: a part of a date, or many distinct texts with digits."""
    texts = {cell for cell in column if isinstance(cell, str) and re.search(r"\d", cell)}
    return len(texts) > min(column.count() / 2, 10) or part_of_date(column, 2)


def net_returns(table: pd.DataFrame) -> list[str]:
    """The columns that are often negative."""
    negative = (table < 0).sum()
    return list(table.columns[(negative > 1) & (negative > 0.15 * table.count())])


def gross_returns(table: pd.DataFrame) -> list[str]:
    """The columns that scatter around 1 with no memory, and more widely than a pegged currency does."""
    deviation, rows = table.std(), len(table)
    near = ((table.mean() - 1).abs() < 0.03 + deviation / 2) & (deviation < 0.3)
    moving = near & (deviation > 0.003) & (table.min() < 1) & (table.max() > 1)
    # Von Neumann's ratio is about 2 for independent numbers, and falls towards 0 for a random walk.
    ratio = ((table.diff() ** 2).mean() / deviation**2)[moving]
    limit = 0.9 + 5 / rows
    # In a short table one price may scatter by chance, so there the columns are judged together.
    if rows > 50 or (rows >= 6 and near.all() and moving.any() and ratio.median() > limit):
        return list(ratio.index[ratio > limit])
    return []


def gross_returns_in_percent(table: pd.DataFrame) -> list[str]:
    """Many prices are near 100, so this takes more rows, and a few stray cells do not count as scatter."""
    if len(table) < 24:
        return []
    return gross_returns(table.clip(table.quantile(0.05), table.quantile(0.95), axis=1) / 100)


def other_fields(table: pd.DataFrame) -> list[str]:
    """A clause for each sign that the table holds several fields of an asset, such as its high and its volume."""
    if table.shape[1] < 2 or len(table) < 4:
        return []
    # The gaps are filled for these tests alone.
    table = table.where(table > 0).ffill().bfill().dropna(axis=1)
    volumes = [name for name, column in table.items() if _is_volume(column.to_numpy())]
    table = table.drop(columns=volumes)
    logs = np.log(table.to_numpy())
    group = (_bars(logs) or _two_quotes(logs) or _adjusted(logs)) if table.shape[1] > 1 else []
    signs = [f"{list(table.columns[group])} keep together like one asset's open, high, low or close"] if group else []
    return signs + [f"{name!r} jumps back and forth like a volume" for name in volumes[:5]]


def _is_volume(values: np.ndarray) -> bool:
    """A volume jumps widely and then returns. A price that does so, as in a textbook, moves by one or two factors."""
    logs, rows = np.log(values), len(values)
    jumps = np.abs(np.diff(logs))
    if np.median(jumps) < 0.04 or len(np.unique(jumps[jumps > 0].round(6))) <= 2:
        return False
    # The variance ratio of Lo and MacKinlay, on absolute moves. For a random walk it is 1, give or take `error`.
    lag = min(rows // 8 + 2, 10)
    ratio, error = (np.abs(logs[lag:] - logs[:-lag]).mean() / jumps.mean()) ** 2 / lag, (1.5 * lag / rows) ** 0.5
    # Few prices are such large whole numbers, so those need less evidence.
    if np.all(values % 1 == 0) and np.median(values) > 1e5:
        return bool(ratio < 0.5 + 2 * error)
    return bool(ratio < min(np.exp(-3.3 * error), 0.4))


def _bars(logs: np.ndarray) -> list[int]:
    """Columns at one level, of which one bounds all from above and one from below, while two others often cross."""
    reach = min(1 + len(logs) ** 0.5 / 2, 8) * np.diff(logs, axis=0).std(axis=0)
    for near in np.unique(_mean_squares(logs) <= reach[:, None] ** 2, axis=0):
        group = logs[:, near]
        if group.shape[1] < 4:
            continue
        high = np.mean(group == group.max(axis=1, keepdims=True), axis=0) >= 0.95
        low = np.mean(group == group.min(axis=1, keepdims=True), axis=0) >= 0.95
        inner = group[:, ~high & ~low]
        if high.any() and low.any() and inner.shape[1] > 1:
            above = inner[:, 1:] > inner[:, :1]
            if np.mean(above[1:] != above[:-1], axis=0).max() > 0.2:
                return np.flatnonzero(near).tolist()
    return []


def _two_quotes(logs: np.ndarray) -> list[int]:
    """Columns that wander together and stay about one period's move apart, as an open and a close do."""
    moves = np.diff(logs, axis=0)
    distance, step = _mean_squares(logs), np.mean(moves**2, axis=0)
    wandering = _mean_squares(logs - logs.mean(axis=0)) + 1e-12  # the variance of each gap
    # The gap between two random walks grows with time. It stays below this limit in one table of many thousands.
    limit = min(len(logs) / (8 * np.log(500 * logs.shape[1] ** 2)), 4)
    tied = (wandering < limit * _mean_squares(moves)) & (wandering < logs.var(axis=0) / 2)
    tied &= (0.1 * step < distance) & (distance < 16 * step)
    return np.flatnonzero(tied.any(axis=0) | tied.any(axis=1)).tolist()


def _adjusted(logs: np.ndarray) -> list[int]:
    """Two columns with the same returns on all but a few days, as a close and an adjusted close have."""
    moves = np.diff(logs, axis=0)
    step = np.median(np.abs(moves), axis=0)
    alike = np.triu(_mean_squares(np.sign(moves)) < 0.4, 1) & (moves.std(axis=0) > 1e-6)
    for first, second in np.argwhere(alike):
        gap = np.abs(moves[:, first] - moves[:, second])
        if np.quantile(gap, 0.9) < 0.1 * step[first] and gap.max() > 15 * np.quantile(gap, 0.9) + 1e-4:
            return [int(first), int(second)]
    return []


def _mean_squares(values: np.ndarray) -> np.ndarray:
    """[columns, columns]: the mean square of the difference between each two columns."""
    values = values - values.mean()
    products = values.T @ values / len(values)
    return np.diag(products)[:, None] + np.diag(products) - 2 * products
