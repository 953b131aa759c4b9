"""What a sweep returns. Statistics and plots are imported on first use, to keep `import jaxrl_cont` quick."""

import dataclasses
import html
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont.experiment import Experiment
from jaxrl_cont.results import cells, storage
from jaxrl_cont.results.policy import Policy
from jaxrl_cont.results.scores import Over, curve_dim, explain, find, grid_dims, is_minimized, scores
from jaxrl_cont.results.selection import listed, locate

if TYPE_CHECKING:
    from jaxrl_cont.results.statistics import Statistic


class Results:
    """`data` is an `xarray.Dataset` by grid axes and `seed`.

    The analyses score each run by `metric`, any variable of `data`; the default is each task's own. A curve is
    reduced by `over`: "final" (the default) is the mean of its last tenth, "area" the mean of all of it, and "greedy"
    takes the matching `greedy_*` variable. A diverged, ruined or interrupted run has no score and makes its setting's
    NaN, unless `skip_failed` says to go on with the others.
    """

    def __init__(self, data: xr.Dataset, trained: xr.DataArray) -> None:
        self.data, self._trained = data, trained

    def scores(self, metric: str | None = None, over: Over | None = None) -> xr.DataArray:
        """Each run's score."""
        if metric or self.data.attrs["metric"] != cells.OWN_METRIC:
            return scores(self.data, metric, over)
        metrics = cells.default_metrics(self._trained)
        found = xr.full_like(self.data.steps, np.nan, float)
        for name in set(metrics.values.flat):
            found = found.where(metrics != name, scores(self.data.assign_attrs(metric=name), None, over))
        return found.transpose(*grid_dims(self.data), "seed").rename(cells.OWN_METRIC)

    def summary(
        self,
        metric: str | None = None,
        over: Over | None = None,
        statistic: "Statistic" = "mean",
        confidence: float = 0.95,
        skip_failed: bool = False,
    ) -> pd.DataFrame:
        """For each setting: `score`, its interval `low` to `high`, the runs `scored`, and the runs in each status."""
        from jaxrl_cont.results import analysis

        values, remarks = self.scores(metric, over), {}
        if values.name == cells.OWN_METRIC:
            remarks["metric"] = cells.default_metrics(self._trained)
        if ((notes := explain(self.data, values)) != "").any():
            remarks["note"] = notes
        return analysis.summary(values, self.data.status, remarks, statistic, confidence, skip_failed)

    def compare(
        self,
        along: str | None = None,
        baseline: Any = None,
        metric: str | None = None,
        over: Over | None = None,
        confidence: float = 0.95,
        skip_failed: bool = False,
    ) -> pd.DataFrame:
        """Paired differences between all settings on one axis, or from `baseline`, corrected for their number."""
        from jaxrl_cont.results import analysis

        values = self.scores(metric, over)
        along = analysis.compared_axis(values, along)
        if baseline is not None:
            baseline = self.data[along].values.tolist()[locate(self.data, self._trained, along, baseline).item()]
        minimized = xr.full_like(values.isel(seed=0, drop=True), bool(is_minimized(self.data, str(values.name))), bool)
        if values.name == cells.OWN_METRIC:
            self._require_one_metric([along])
            minimized = cells.by_cell(self._trained, lambda each: each.facts.minimize)
        return analysis.compare(values, along, baseline, confidence, skip_failed, minimized)

    def best(
        self,
        metric: str | None = None,
        over: Over | None = None,
        statistic: "Statistic" = "mean",
        minimize: bool | None = None,
        confidence: float = 0.95,
    ) -> "Best":
        """Chooses a setting on the lower half of the seeds, and scores it on the upper half."""
        from jaxrl_cont.results import analysis

        if across := cells.varying(cells.tasks(self._trained)):
            raise ValueError(
                f"The task changes along {' and '.join(map(repr, across))}, so best() would only find the easiest one. "
                "Choose a task with sel() first. A setting that changes only what the agent observes can be listed in "
                "its environment's `observation_settings`"
            )
        values, seeds = self.scores(metric, over), sorted(self.data.seed.values.tolist())
        if len(seeds) < 2:
            raise ValueError("best() needs 2 seeds or more: some to choose a setting, and others to score it")
        minimized = is_minimized(self.data, str(values.name)) if minimize is None else minimize
        if minimized is None:
            raise ValueError(f"Is less {values.name} better, or more? Pass minimize=True or minimize=False")
        unjudged = (values.isnull() & (self.data.status == "finished")).any("seed")
        if unjudged.any():
            reason = explain(self.data, values).values[unjudged.values].flat[0]
            raise ValueError(f"Some settings finished without a score, and could be the best: {reason}")
        chosen_on, scored_on = seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]
        setting = analysis.choose(values, chosen_on, statistic, minimized)
        held_out = self.sel({**setting, "seed": scored_on})
        row = held_out.summary(metric, over, statistic, confidence).iloc[0]
        score, low, high = map(float, row[["score", "low", "high"]])
        return Best(setting, score, low, high, chosen_on, scored_on, held_out)

    def sel(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> "Results":
        """The runs with the given labels: one, a list or a slice for each axis. `seed` stays an axis."""
        chosen, named = {}, {**(labels or {}), **named}
        for dim, wanted in named.items():
            if dim in self.data.coords and not self.data[dim].ndim:  # It was chosen before, and must still agree.
                locate(self.data, self._trained.expand_dims(dim), dim, wanted, named)
                continue
            places = locate(self.data, self._trained, find(dim, self._trained.dims, "axis"), wanted, named)
            if not places.size:
                raise ValueError(f"{wanted!r} selects nothing on the axis {dim!r}")
            chosen[dim] = np.atleast_1d(places) if dim == "seed" else places
        data, trained = self.data.isel(chosen), self._trained.isel(chosen)
        is_mixed = data.attrs["metric"] == cells.OWN_METRIC
        return Results(data.assign_attrs(cells.goal_attributes(trained)) if is_mixed else data, trained)

    def policy(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> Policy:
        """The greedy policy of one run."""
        run = self.sel(labels, **named)._single(self._trained.dims)
        trained, status = run._trained.item(), run.data.status.item()
        if trained.policy is None or status == "diverged":
            raise ValueError(f"That run has no policy: its status is {status!r}")
        learned, cell = run.data.get("greedy_bet_fraction", xr.DataArray(np.nan)).item(), trained.configuration
        return Policy(cell.experiment, trained.policy, None if np.isnan(learned) else learned, cell.facts.identity)

    def experiment(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> Experiment:
        """The experiment of one setting."""
        return self.sel(labels, **named)._single(grid_dims(self.data))._trained.values.flat[0].configuration.experiment

    def to_dataframe(self, curves: bool = False) -> pd.DataFrame:
        """A tidy table, with a row for each run or, with `curves`, for each point that a run reached."""
        unit = curve_dim(self.data.episode_return) if curves else None
        names = [name for name, values in self.data.items() if curve_dim(values) == unit]
        frame = self.data[names].to_dataframe([*self._trained.dims, *([unit] if unit else [])])
        return frame.dropna(how="all", subset=names).reset_index()

    def plot(
        self,
        metric: str | None = None,
        *,
        band: Literal["confidence", "tolerance", "runs"] | None = "confidence",
        col: str | None = None,
        row: str | None = None,
        smooth: int | None = None,
        statistic: "Statistic" = "mean",
        confidence: float = 0.95,
        ax: Any = None,
    ) -> Any:
        """Learning curves, in panels by `col` and `row`. Returns the axes, or an array of them for several panels.

        `band` is the interval of the statistic, the range of the middle 90% of runs, or every run by itself. Each
        point averages `smooth` recorded points; by default enough to leave 200.
        """
        from jaxrl_cont.results import plots

        return plots.curves(self.data, self._trained, metric, band, col, row, smooth, statistic, confidence, ax)

    def plot_sensitivity(
        self,
        x: str,
        metric: str | None = None,
        over: Over | None = None,
        statistic: "Statistic" = "mean",
        ax: Any = None,
    ) -> Any:
        """The score against one axis, with a line for each setting of the others."""
        from jaxrl_cont.results import plots

        if not metric:
            self._require_one_metric(grid_dims(self.data))
        return plots.sensitivity(self.scores(metric, over), x, statistic, ax)

    def plot_heatmap(
        self,
        x: str,
        y: str,
        metric: str | None = None,
        over: Over | None = None,
        statistic: "Statistic" = "mean",
        ax: Any = None,
    ) -> Any:
        """The score over two axes."""
        from jaxrl_cont.results import plots

        if not metric:
            self._require_one_metric(grid_dims(self.data))
        return plots.heatmap(self.scores(metric, over), x, y, statistic, ax)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes one netCDF file with the data, the policies and the experiments. `load` opens it."""
        storage.write(path, self.data, self._trained, overwrite)

    def _require_one_metric(self, dims: list[str]) -> None:
        if self.data.attrs["metric"] == cells.OWN_METRIC:
            metrics = cells.default_metrics(self._trained)
            if set(dims) & set(cells.varying(metrics)):
                names = " and ".join(sorted(set(metrics.values.flat)))
                raise ValueError(f"These tasks are scored by {names}. Name one `metric`, or choose a task with sel()")

    def _single(self, dims: Any) -> "Results":
        if several := [f"{dim} (one of {listed(self.data[dim])})" for dim in dims if self.data.sizes.get(dim, 1) > 1]:
            raise ValueError(f"Several runs match. Also choose {' and '.join(several)}")
        return self

    def __repr__(self) -> str:
        statuses = zip(*np.unique(self.data.status, return_counts=True), strict=True)
        lines = [f"Results of {self._trained.size:,} runs: {', '.join(f'{n:,} {name}' for name, n in statuses)}"]
        lines += [f"  {dim}: {listed(self.data[dim])}" for dim in self._trained.dims]
        return "\n".join([*lines, f"  variables: {', '.join(map(str, self.data.data_vars))}"])

    def _repr_html_(self) -> str:
        table = (
            self.summary().to_html(max_rows=20, float_format="{:.4g}".format)
            if self.data.attrs["metric"] in (*self.data, cells.OWN_METRIC)
            else ""
        )
        return f"<pre>{html.escape(repr(self))}</pre>{table}"


@dataclasses.dataclass(frozen=True, repr=False)
class Best:
    """A chosen setting. Its score, its interval and `results` come from seeds that took no part in the choice."""

    setting: dict[str, Any]
    score: float
    low: float
    high: float
    chosen_on: list[int]
    scored_on: list[int]
    results: Results

    def __repr__(self) -> str:
        spread = "too few seeds for an interval" if np.isnan(self.low) else f"from {self.low:.4g} to {self.high:.4g}"
        return f"Best({self.setting}: {self.score:.4g}, {spread})"


def load(path: str | os.PathLike[str], types: Any = (), check_code: bool = True) -> Results:
    """Opens what `Results.save` wrote. Policies made with your own classes or functions need those as `types`.

    A policy refuses to run if those now compute something else. `check_code=False` takes them as they are.
    """
    return Results(*storage.read(path, list(types) if isinstance(types, list | tuple | set) else [types], check_code))
