"""Tables over seeds: summaries, paired comparisons, and the choice of a setting."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont.loop import STATUSES
from jaxrl_cont.results.scores import find, grid_dims
from jaxrl_cont.results.statistics import Statistic, interval, paired


def estimates(
    scores: xr.DataArray, statistic: Statistic, confidence: float, skip_failed: bool
) -> dict[str, xr.DataArray]:
    """`score`, `low` and `high` for each setting. A run without a score voids them, unless `skip_failed`.

    They are no `Dataset`, because an axis may have one of these names.
    """
    template, kept = scores.isel(seed=0, drop=True), scores.notnull().all("seed") | skip_failed
    found = zip(("score", "low", "high"), interval(scores.values, statistic, confidence), strict=True)
    return {name: template.copy(data=values).where(kept) for name, values in found}


def summary(
    scores: xr.DataArray,
    status: xr.DataArray,
    remarks: dict[str, xr.DataArray],
    statistic: Statistic,
    confidence: float,
    skip_failed: bool,
) -> pd.DataFrame:
    dims = grid_dims(scores)
    columns = estimates(scores, statistic, confidence, skip_failed) | {"scored": scores.count("seed")}
    columns |= {name: (status == name).sum("seed") for name in STATUSES} | remarks
    index = pd.MultiIndex.from_product(
        [scores.indexes[dim] for dim in dims] or [[scores.name]], names=dims or ["metric"]
    )
    members = {
        name: x.broadcast_like(columns["score"])
        for name, x in scores.coords.items()
        if set(x.dims) & set(dims) - {name}
    }
    columns |= {f"{name}_setting" if name in columns else str(name): x for name, x in members.items()}
    table = {name: column.transpose(*dims).values.ravel() for name, column in columns.items()}
    frame = pd.DataFrame(table, index if len(dims) > 1 else index.get_level_values(0))
    return frame.rename_axis(columns=f"{statistic} {scores.name}")


def compared_axis(scores: xr.DataArray, along: str | None) -> str:
    dims = [dim for dim in grid_dims(scores) if scores.sizes[dim] > 1]
    if along is None and len(dims) != 1:
        raise ValueError(f"Say along which axis to compare: {', '.join(dims)}" if dims else "There is only one setting")
    return find(along or dims[0], dims, "axis with several values named")


def compare(
    scores: xr.DataArray, along: str, baseline: Any, confidence: float, skip_failed: bool, minimized: xr.DataArray
) -> pd.DataFrame:
    """`baseline` is a label or None, and `minimized` says for each setting whether less is better."""
    labels, others = scores[along].values.tolist(), [dim for dim in grid_dims(scores) if dim != along]
    pairs = [(a, b) for b, a in itertools.combinations(labels, 2)]
    if baseline is not None:
        pairs = [(a, baseline) for a in labels if a != baseline]
    settings = list(itertools.product(*(scores[dim].values.tolist() for dim in others)))
    blocks = scores.transpose(*others, along, "seed").values.reshape(len(settings), len(labels), -1)
    directions = minimized.isel({along: 0}).transpose(*others).values.ravel()
    rows = {}
    for (setting, block, less_is_better), (a, b) in itertools.product(
        zip(settings, blocks, directions, strict=True), pairs
    ):
        both = block[[labels.index(a), labels.index(b)]]
        voided = np.isnan(both).any() and not skip_failed
        first, second = both[:, :0] if voided else both
        row = paired(first, second, confidence, len(settings) * len(pairs))
        if less_is_better:
            row["probability_of_improvement"] = 1 - row["probability_of_improvement"]
        rows[*setting, a, b] = (
            row | {"unscored": int(np.isnan(both).sum())} | ({"verdict": "unscored runs"} if voided else {})
        )
    index = pd.MultiIndex.from_tuples(list(rows), names=[*others, along, "against"])
    return pd.DataFrame(list(rows.values()), index).rename_axis(columns=scores.name)


def choose(scores: xr.DataArray, seeds: list[int], statistic: Statistic, minimized: bool) -> dict[str, Any]:
    """The labels of the setting that is best on `seeds`, among those in which every run on any seed has a score."""
    eligible = scores.where(scores.notnull().all("seed")).sel(seed=seeds)
    values = estimates(eligible, statistic, 0.95, skip_failed=False)["score"].values
    if np.isnan(values).all():
        raise ValueError(
            f"No setting has a score for {scores.name} in all of its runs: some failed (see summary()), or ended too "
            "few episodes. Raise the budget, or try over='greedy'"
        )
    scored = np.flatnonzero(~np.isnan(values))
    places = np.unravel_index(scored[np.argmin(values.ravel()[scored] * (1 if minimized else -1))], values.shape)
    return {dim: scores[dim].values.tolist()[place] for dim, place in zip(grid_dims(scores), places, strict=True)}
