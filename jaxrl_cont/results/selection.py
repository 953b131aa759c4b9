"""Finds the places on an axis that a user asks for."""

import dataclasses
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont import serialize
from jaxrl_cont.core.parts import same, settings
from jaxrl_cont.engine.labels import plain, text
from jaxrl_cont.results.cells import axis_paths, is_under, rounded


def locate(data: xr.Dataset, trained: xr.DataArray, dim: str, wanted: Any, named: Collection[str] = ()) -> np.ndarray:
    """One place for a label or for a value that was in the grid; an array of them for a list or a slice.

    `named` are the axes on which the user is choosing too.
    """
    index = trained.indexes[dim]
    if isinstance(wanted, slice):
        return _in_range(index, wanted)

    def place(wanted: Any) -> int | None:
        found = _by_label(index, plain(wanted))
        return _by_settings(data, trained, dim, plain(wanted), named) if found is None else found

    if (found := place(wanted)) is not None:
        return np.array(found)
    several = isinstance(wanted, list | tuple | range) or np.ndim(wanted)
    places = [(each, place(each)) for each in wanted] if several else [(wanted, None)]
    if missing := [each for each, found in places if found is None]:
        raise ValueError(f"The axis {dim!r} has no label {plain(missing[0])!r}. It has {listed(index)}")
    return np.array(list(dict.fromkeys(found for _, found in places)), int)


def listed(labels: Any) -> str:
    shown = list(map(repr, labels.values.tolist()))
    return ", ".join(shown if len(shown) <= 10 else [*shown[:4], "…", *shown[-2:]])


def _is_simple(value: Any) -> bool:
    """Whether the value's text says all about it."""
    if isinstance(value, tuple | list):
        return all(_is_simple(plain(item)) for item in value)
    return value is None or isinstance(value, str | numbers.Real)


def _by_label(index: pd.Index, wanted: Any) -> int | None:
    labels = index.tolist()
    for form in (wanted, text(wanted)) if _is_simple(wanted) else ():
        if isinstance(form, str | numbers.Real) and form in labels:
            return labels.index(form)
    if isinstance(wanted, float) and index.dtype.kind == "f":  # 0.3, for the 0.30000000000000004 of np.linspace
        close = np.flatnonzero(np.isclose(index, wanted, rtol=1e-9, atol=0))
        return int(close[0]) if len(close) == 1 else None
    return None


def _by_settings(data: xr.Dataset, trained: xr.DataArray, dim: str, wanted: Any, named: Collection[str]) -> int | None:
    """An object must equal the cell's, but for a setting that another axis overwrites and the user chooses there."""
    paths = axis_paths(data)
    if _is_simple(wanted) or len(paths.get(dim, ())) != 1:
        return None
    arrays: dict[str, Any] = {}
    (path,) = paths.pop(dim)
    is_open = {axis: axis in named or data.sizes.get(axis, 1) > 1 for axis in paths}
    inner = [(axis, each) for axis, own in paths.items() for each in own if is_under(each, [path])]
    swept = [each for axis, each in inner if is_open[axis] or _is_default(wanted, path, each)]

    def compared(found: dict[tuple[str, ...], Any]) -> dict[tuple[str, ...], Any]:
        return {key: rounded(x) for key, x in found.items() if is_under(key, [path]) and not is_under(key, swept)}

    target = compared(serialize.flatten(serialize.encode(wanted, arrays), path))
    runs = trained.isel({other: 0 for other in trained.dims if other != dim}).values
    cells = [compared(run.configuration.settings(arrays)) for run in runs]
    # Format 1 has no digests of sources.
    places = [
        i
        for i, cell in enumerate(cells)
        if cell == {key: x for key, x in target.items() if key in cell or key[-1] != serialize.SOURCE}
    ]
    return places[0] if len(places) == 1 else None


def _is_default(value: Any, own: tuple[str, ...], path: tuple[str, ...]) -> bool:
    """Whether `value`, which stands at the path `own`, holds a default at `path`."""
    for name in path[len(own) :]:
        defaults = {field.name: field.default for field in settings(value)} if dataclasses.is_dataclass(value) else {}
        if name not in defaults:
            break
        if same(value := getattr(value, name), defaults[name]):
            return True
    return False


def _in_range(index: pd.Index, wanted: slice) -> np.ndarray:
    """Numbers go by value, as an axis can be in any order."""
    if index.dtype.kind not in "fiu":
        return np.arange(len(index))[index.slice_indexer(wanted.start, wanted.stop, wanted.step)]
    start = -np.inf if wanted.start is None else wanted.start
    low, high = sorted((start, np.inf if wanted.stop is None else wanted.stop))
    return np.flatnonzero((index >= low - 1e-9 * abs(low)) & (index <= high + 1e-9 * abs(high)))[:: wanted.step]
