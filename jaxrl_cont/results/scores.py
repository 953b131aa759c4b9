"""One number for each run."""

import difflib
from typing import Any, Literal

import numpy as np
import xarray as xr

Over = Literal["final", "area", "greedy"]
FAILED = ("diverged", "ruined", "interrupted")
CURVE_DIMS = ("episode", "step", "evaluation")
FINAL_SHARE = 0.1


def grid_dims(data: xr.Dataset | xr.DataArray) -> list[str]:
    runs = data.status if isinstance(data, xr.Dataset) else data
    return [str(dim) for dim in runs.dims if dim not in ("seed", *CURVE_DIMS)]


def curve_dim(values: xr.DataArray) -> str | None:
    return next((dim for dim in CURVE_DIMS if dim in values.dims), None)


def find(name: Any, known: Any, what: str) -> str:
    """`name`, if it is among `known`. Otherwise an error that suggests one."""
    names = [str(each) for each in known]
    if name not in names:
        close = difflib.get_close_matches(str(name).rpartition(".")[2], names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(names) or 'none'}"
        raise ValueError(f"These results have no {what} {name!r}. {hint}")
    return name


def stem(metric: str) -> str:
    """What a metric measures, whether in training or greedily."""
    return metric.removeprefix("episode_").removeprefix("greedy_").removeprefix("evaluation_")


def curve_name(data: xr.Dataset, metric: str) -> str:
    """The curve that goes with a metric."""
    names = (metric, f"episode_{stem(metric)}", stem(metric), f"evaluation_{stem(metric)}")
    return next((name for name in names if name in data.data_vars and curve_dim(data[name])), "episode_return")


def scores(data: xr.Dataset, metric: str | None = None, over: Over | None = None) -> xr.DataArray:
    """By grid axes and seed; NaN for a failed run."""
    if over not in (None, "final", "area", "greedy"):
        raise ValueError(f"`over` must be 'final', 'area' or 'greedy', not {over!r}")
    name = find(metric or data.attrs["metric"], data.data_vars, "metric")
    if over == "greedy":
        name = find(f"greedy_{stem(name)}", data.data_vars, "metric")
    elif over and not metric:
        name = curve_name(data, name)
    values = data[name]
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{name!r} is not a number, so it cannot be a metric")
    if dim := curve_dim(values):
        if over != "area":
            reached = values[dim].astype(np.float32).where(values.notnull()).max(dim)
            values = values.where(values[dim] > (1 - FINAL_SHARE) * reached.astype(float) + 1e-6)
        values = values.mean(dim, dtype=float)
        if dim == "episode":  # a curve says nothing of the episode in which the steps ran out
            unrecorded = 1 - data.episode_length.sum(dim) / data.steps
            values = values.where((data.status != "out_of_steps") | (unrecorded <= FINAL_SHARE))
    elif over in ("final", "area"):
        raise ValueError(f"{name!r} is one number for each run, not a curve, so over={over!r} does not apply")
    return values.astype(float).where(~data.status.isin(FAILED)).transpose(*grid_dims(data), "seed").rename(name)


def is_minimized(data: xr.Dataset, metric: str) -> bool | None:
    """Whether less is better, where that is known."""
    if stem(metric) == stem(data.attrs["metric"]):
        return bool(data.attrs["minimize"])
    return False if stem(metric) in ("return", "log_growth") else None
