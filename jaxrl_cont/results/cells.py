"""What the cells of a grid were: their axes' paths, their tasks and their default metrics."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_cont.results.trained import Configuration

OWN_METRIC = "each task's own"  # stands for the default metric where the cells' tasks disagree on it


def axis_paths(data: xr.Dataset) -> dict[str, list[tuple[str, ...]]]:
    """For each axis of a grid, the paths that it sets. An axis that `concat` made from a dict has no entry."""
    stored = json.loads(data.attrs.get("paths", "{}"))
    return {axis: [tuple(path.split(".")) for path in paths] for axis, paths in stored.items()}


def is_under(path: tuple[str, ...], parents: list[tuple[str, ...]]) -> bool:
    return any(path[: len(parent)] == parent for parent in parents)


def by_cell(trained: xr.DataArray, function: Callable[[Configuration], Any]) -> xr.DataArray:
    """`function` of each cell's configuration, by the grid's axes."""
    cells = trained.isel(seed=0, drop=True)
    values = np.empty(cells.size, object)
    values[:] = [function(run.configuration) for run in cells.values.flat]
    return cells.copy(data=values.reshape(cells.shape))


def default_metrics(trained: xr.DataArray) -> xr.DataArray:
    return by_cell(trained, lambda each: each.facts.metric)


def tasks(trained: xr.DataArray) -> xr.DataArray:
    """A number for each cell, equal where the tasks are."""
    arrays: dict[str, Any] = {}
    numbers: dict[str, int] = {}
    return by_cell(trained, lambda each: numbers.setdefault(each.task(arrays), len(numbers))).astype(int)


def varying(values: xr.DataArray) -> list[str]:
    """The axes along which `values` change."""
    return [str(dim) for dim in values.dims if (values != values.isel({dim: 0}, drop=True)).any()]


def goal_attributes(trained: xr.DataArray) -> dict[str, Any]:
    goals = {run.configuration.facts[:2] for run in trained.isel(seed=0).values.flat}
    metric, minimize = goals.pop() if len(goals) == 1 else (OWN_METRIC, False)
    return {"metric": metric, "minimize": int(minimize)}


def rounded(value: Any) -> Any:
    """0.3, for the 0.30000000000000004 of np.linspace."""
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.12g}") if isinstance(value, float) else value
