"""One number for each run."""

import difflib
from typing import Any, Literal

import numpy as np
import xarray as xr

from jaxrl_cont.records.names import FINAL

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
    metric = metric.removesuffix(FINAL).removesuffix("_metric")
    return metric.removeprefix("episode_").removeprefix("greedy_").removeprefix("evaluation_")


def curve_name(data: xr.Dataset, metric: str) -> str | None:
    """The curve that goes with a metric, if one was recorded."""
    measured = stem(metric)
    names = (metric, f"episode_{measured}", measured, f"{measured}_metric", f"evaluation_{measured}")
    return next((name for name in names if name in data.data_vars and curve_dim(data[name])), None)


def scores(data: xr.Dataset, metric: str | None = None, over: Over | None = None) -> xr.DataArray:
    """By grid axes and seed; NaN for a failed run."""
    if over not in (None, "final", "area", "greedy"):
        raise ValueError(f"`over` must be 'final', 'area' or 'greedy', not {over!r}")
    name = metric or data.attrs["metric"]
    has_greedy = any(str(each).startswith("greedy_") for each in data.data_vars)
    if (over == "greedy" or name.startswith("greedy_")) and not has_greedy:
        raise ValueError("These results have no greedy scores. Run the experiment with `greedy_episodes` above 0")
    name = find(f"{name}_metric" if name in data.coords else name, data.data_vars, "metric")
    if over == "greedy":
        name = find(f"greedy_{stem(name)}", data.data_vars, "metric")
    elif over and not metric:
        if (curve := curve_name(data, name)) is None:
            raise ValueError(
                f"over={over!r} needs a curve, and the task's metric {name!r} was only taken at the end. Record it "
                "during training with Experiment(evaluate_every=…), or name another `metric`"
            )
        name = curve
    values = data[name]
    if values.dtype.kind not in "fiu":
        raise ValueError(f"{name!r} is not a number, so it cannot be a metric")
    if curve_dim(values):
        values = reduce_curve(data, name, over == "area")
    elif over in ("final", "area"):
        raise ValueError(f"{name!r} is one number for each run, not a curve, so over={over!r} does not apply")
    values = values.where(~_was_cut(data, name))
    return values.astype(float).where(~data.status.isin(FAILED)).transpose(*grid_dims(data), "seed").rename(name)


def _was_cut(data: xr.Dataset, name: str) -> xr.DataArray:
    """Where `name` is a sum over greedy episodes that the default limit cut short, so that it is unknown."""
    kind, curve = name.partition("_")[0], curve_name(data, stem(name))
    is_sum = curve is not None and curve_dim(data[curve]) != "evaluation" and "mean_over" not in data[curve].attrs
    if not (is_sum and kind in ("greedy", "evaluation") and f"{kind}_cut_at" in data):
        return xr.DataArray(False)
    cut = data[f"{kind}_cut_at"] > 0
    return cut.any("evaluation") if kind == "evaluation" else cut


def step_weights(data: xr.Dataset, name: str) -> xr.DataArray:
    """What each point of a curve by episode counts for in a mean: its steps for a metric of steps, and otherwise 1."""
    is_rate = curve_dim(data[name]) == "episode" and "mean_over" in data[name].attrs
    return data.episode_length if is_rate else xr.ones_like(data[name])


def reduce_curve(data: xr.Dataset, name: str, whole: bool) -> xr.DataArray:
    """The mean of a curve, or of its last tenth."""
    values, dim = data[name], str(curve_dim(data[name]))
    if dim == "step" and not whole and name + FINAL in data:
        return data[name + FINAL]
    ends = values[dim].astype(float).where(values.notnull())
    if dim == "step":
        # A point stands for the steps since the one before it. Windows differ in width at the end of a budget.
        starts = ends.fillna(0).copy(data=np.maximum.accumulate(ends.fillna(0).values, ends.get_axis_num(dim)))
        first = 0 if whole else (1 - FINAL_SHARE) * data.steps.clip(max=values[dim].max().item())
        weights = (ends - np.maximum(starts.shift({dim: 1}, fill_value=0), first)).clip(min=0)
    else:
        weights = ends > (0 if whole else (1 - FINAL_SHARE) * ends.max(dim) + 1e-6)
        weights = weights * step_weights(data, name)
    weights = weights.where(weights > 0)
    score = (values.astype(float) * weights).sum(dim) / weights.sum(dim, min_count=1, dtype=float)
    if dim == "episode":  # A curve says nothing of the episodes in which the steps ran out.
        unrecorded = 1 - data.episode_length.sum(dim) / data.steps
        score = score.where((data.status != "out_of_steps") | (unrecorded <= FINAL_SHARE))
    return score


def explain(data: xr.Dataset, values: xr.DataArray) -> xr.DataArray:
    """For each setting, what its statuses leave unsaid about its scores; mostly nothing."""
    name, notes = str(values.name), xr.full_like(values.isel(seed=0, drop=True), "", object)
    reason = "this metric is missing in some runs"
    if name in data and curve_dim(data[name]) in ("step", "episode"):
        reason = "too few episodes ended, or the metric is missing: try 'reward_rate', over='area' or over='greedy'"
    if _was_cut(data, name).any():
        reason = "greedy episodes were cut (see greedy_cut_at): give the Experiment `greedy_steps`"
    return notes.where(~(values.isnull() & ~data.status.isin(FAILED)).any("seed"), reason).transpose(*notes.dims)


def is_minimized(data: xr.Dataset, metric: str) -> bool | None:
    """Whether less is better, where that is known."""
    if stem(metric) == stem(data.attrs["metric"]):
        return bool(data.attrs["minimize"])
    return False if stem(metric) in ("return", "reward_rate", "log_growth") else None
