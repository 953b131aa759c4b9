"""Tables over seeds: summaries, paired comparisons, and the choice of a setting."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont.loop import STATUSES
from jaxrl_cont.results.scores import find, grid_dims
from jaxrl_cont.results.statistics import Statistic, interval, paired


def estimates(scores: xr.DataArray, statistic: Statistic, confidence: float, skip_failed: bool) -> xr.Dataset:
    """`score`, `low` and `high` for each setting. A run without a score voids them, unless `skip_failed`."""
    template = scores.isel(seed=0, drop=True)
    found = zip(("score", "low", "high"), interval(scores.values, statistic, confidence), strict=True)
    table = xr.Dataset({name: template.copy(data=values) for name, values in found})
    return table if skip_failed else table.where(scores.notnull().all("seed"))


def summary(
    scores: xr.DataArray, status: xr.DataArray, statistic: Statistic, confidence: float, skip_failed: bool
) -> pd.DataFrame:
    table = estimates(scores, statistic, confidence, skip_failed)
    table = table.assign({"scored": scores.count("seed")} | {name: (status == name).sum("seed") for name in STATUSES})
    table = table.drop_vars([name for name, coord in table.coords.items() if not coord.ndim])
    dims = grid_dims(scores)
    frame = table.to_dataframe(dims) if dims else table.expand_dims(metric=[scores.name]).to_dataframe()
    frame.columns.name = f"{statistic} {scores.name}"
    return frame


def compare(
    scores: xr.DataArray, along: str | None, baseline: Any, confidence: float, skip_failed: bool, minimized: bool
) -> pd.DataFrame:
    dims = [dim for dim in grid_dims(scores) if scores.sizes[dim] > 1]
    if along is None and len(dims) != 1:
        raise ValueError(f"Say along which axis to compare: {', '.join(dims)}" if dims else "There is only one setting")
    along = find(along or dims[0], dims, "axis with several values named")
    labels, others = scores[along].values.tolist(), [dim for dim in grid_dims(scores) if dim != along]
    pairs = [(a, b) for b, a in itertools.combinations(labels, 2)]
    if baseline is not None:
        if baseline not in labels:
            raise ValueError(f"The baseline {baseline!r} is not on the axis {along!r}, which has {labels}")
        pairs = [(a, baseline) for a in labels if a != baseline]
    settings = list(itertools.product(*(scores[dim].values.tolist() for dim in others)))
    blocks = scores.transpose(*others, along, "seed").values.reshape(len(settings), len(labels), -1)
    rows = {}
    for (setting, block), (a, b) in itertools.product(zip(settings, blocks, strict=True), pairs):
        both = block[[labels.index(a), labels.index(b)]]
        voided = np.isnan(both).any() and not skip_failed
        first, second = both[:, :0] if voided else both
        row = paired(first, second, confidence, len(settings) * len(pairs))
        if minimized:
            row["probability_of_improvement"] = 1 - row["probability_of_improvement"]
        rows[*setting, a, b] = (
            row | {"unscored": int(np.isnan(both).sum())} | ({"verdict": "unscored runs"} if voided else {})
        )
    index = pd.MultiIndex.from_tuples(list(rows), names=[*others, along, "against"])
    return pd.DataFrame(list(rows.values()), index).rename_axis(columns=scores.name)


def choose(scores: xr.DataArray, statistic: Statistic, minimized: bool) -> dict[str, Any]:
    """The labels of the best setting among those in which every run has a score."""
    values = estimates(scores, statistic, 0.95, skip_failed=False).score.values
    if np.isnan(values).all():
        raise ValueError(
            f"No setting has a score for {scores.name} in all of its runs: some failed (see summary()), or ended too "
            "few episodes. Raise the budget, or try over='greedy'"
        )
    eligible = np.flatnonzero(~np.isnan(values))
    places = np.unravel_index(eligible[np.argmin(values.ravel()[eligible] * (1 if minimized else -1))], values.shape)
    return {dim: scores[dim].values.tolist()[place] for dim, place in zip(grid_dims(scores), places, strict=True)}
