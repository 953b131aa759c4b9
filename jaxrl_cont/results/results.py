"""What a sweep returns. Statistics and plots are imported on first use, to keep `import jaxrl_cont` quick."""

import dataclasses
import html
import numbers
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont.engine.labels import plain, text
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.results import storage
from jaxrl_cont.results.policy import Policy
from jaxrl_cont.results.scores import Over, curve_dim, find, grid_dims, is_minimized, scores

if TYPE_CHECKING:
    from jaxrl_cont.results.statistics import Statistic


class Results:
    """`data` is an `xarray.Dataset` by grid axes and `seed`.

    The analyses score each run by `metric`, any variable of `data`; the default is the environment's own. A curve is
    reduced by `over`: "final" (the default) is the mean of its last tenth, "area" the mean of all of it, and "greedy"
    takes the matching `greedy_*` variable. A diverged, ruined or interrupted run has no score and makes its setting's
    NaN, unless `skip_failed` says to go on with the others.
    """

    def __init__(self, data: xr.Dataset, trained: xr.DataArray) -> None:
        self.data, self._trained = data, trained

    def scores(self, metric: str | None = None, over: Over | None = None) -> xr.DataArray:
        """Each run's score."""
        return scores(self.data, metric, over)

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

        return analysis.summary(self.scores(metric, over), self.data.status, statistic, confidence, skip_failed)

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
        minimized = bool(is_minimized(self.data, str(values.name)))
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

        values, seeds = self.scores(metric, over), sorted(self.data.seed.values.tolist())
        if len(seeds) < 2:
            raise ValueError("best() needs 2 seeds or more: some to choose a setting, and others to score it")
        minimized = is_minimized(self.data, str(values.name)) if minimize is None else minimize
        if minimized is None:
            raise ValueError(f"Is less {values.name} better, or more? Pass minimize=True or minimize=False")
        chosen_on, scored_on = seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]
        setting = analysis.choose(values.sel(seed=chosen_on), statistic, minimized)
        held_out = self.sel({**setting, "seed": scored_on})
        row = held_out.summary(metric, over, statistic, confidence).iloc[0]
        return Best(setting, float(row.score), float(row.low), float(row.high), chosen_on, scored_on, held_out)

    def sel(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> "Results":
        """The runs with the given labels: one, a list or a slice for each axis. `seed` stays an axis."""
        chosen = {}
        for dim, wanted in {**(labels or {}), **named}.items():
            if dim in self.data.coords and not self.data[dim].ndim and self.data[dim] == wanted:
                continue
            index = self._trained.indexes[find(dim, self._trained.dims, "axis")]
            if isinstance(wanted, slice):
                chosen[dim] = _locate_range(index, wanted)
            elif text(wanted) not in index and np.ndim(wanted):
                chosen[dim] = np.array(list(dict.fromkeys(_locate(index, each) for each in wanted)), int)
            else:
                chosen[dim] = np.array([_locate(index, wanted)] if dim == "seed" else _locate(index, wanted))
            if not chosen[dim].size:
                raise ValueError(f"{wanted!r} selects nothing on the axis {dim!r}")
        return Results(self.data.isel(chosen), self._trained.isel(chosen))

    def policy(self, labels: Mapping[str, Any] | None = None, /, **named: Any) -> Policy:
        """The greedy policy of one run."""
        run = self.sel(labels, **named)._single(self._trained.dims)
        trained, status = run._trained.item(), run.data.status.item()
        if trained.policy is None or status == "diverged":
            raise ValueError(f"That run has no policy: its status is {status!r}")
        learned = run.data.get("greedy_bet_fraction", xr.DataArray(np.nan)).item()
        return Policy(trained.configuration.experiment, trained.policy, None if np.isnan(learned) else learned)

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

        return plots.curves(self.data, metric, band, col, row, smooth, statistic, confidence, ax)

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

        return plots.heatmap(self.scores(metric, over), x, y, statistic, ax)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Writes one netCDF file with the data, the policies and the experiments. `load` opens it."""
        storage.write(path, self.data, self._trained, overwrite)

    def _single(self, dims: Any) -> "Results":
        if several := [f"{dim} (one of {_brief(self.data[dim])})" for dim in dims if self.data.sizes.get(dim, 1) > 1]:
            raise ValueError(f"Several runs match. Also choose {' and '.join(several)}")
        return self

    def __repr__(self) -> str:
        statuses = zip(*np.unique(self.data.status, return_counts=True), strict=True)
        lines = [f"Results of {self._trained.size:,} runs: {', '.join(f'{n:,} {name}' for name, n in statuses)}"]
        lines += [f"  {dim}: {_brief(self.data[dim])}" for dim in self._trained.dims]
        return "\n".join([*lines, f"  variables: {', '.join(map(str, self.data.data_vars))}"])

    def _repr_html_(self) -> str:
        table = (
            self.summary().to_html(max_rows=20, float_format="{:.4g}".format)
            if self.data.attrs["metric"] in self.data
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
        return f"Best({self.setting}: {self.score:.4g}, from {self.low:.4g} to {self.high:.4g})"


def load(path: str | os.PathLike[str], types: Any = ()) -> Results:
    """Opens what `Results.save` wrote. Policies made with your own classes or functions need those as `types`."""
    return Results(*storage.read(path, list(types) if isinstance(types, list | tuple | set) else [types]))


def _locate(index: pd.Index, wanted: Any) -> int:
    labels, wanted = index.tolist(), plain(wanted)
    for form in (wanted, text(wanted), type(wanted).__name__):
        if isinstance(form, str | numbers.Real) and form in labels:
            return labels.index(form)
    if isinstance(wanted, float) and index.dtype.kind == "f":  # 0.3, for the 0.30000000000000004 of np.linspace
        close = np.flatnonzero(np.isclose(index, wanted, rtol=1e-9, atol=0))
        if len(close) == 1:
            return int(close[0])
    raise ValueError(f"The axis {index.name!r} has no label {wanted!r}. It has {_brief(index)}")


def _locate_range(index: pd.Index, wanted: slice) -> np.ndarray:
    """Numbers go by value, as an axis can be in any order."""
    if index.dtype.kind not in "fiu":
        return np.arange(len(index))[index.slice_indexer(wanted.start, wanted.stop, wanted.step)]
    start = -np.inf if wanted.start is None else wanted.start
    low, high = sorted((start, np.inf if wanted.stop is None else wanted.stop))
    return np.flatnonzero((index >= low - 1e-9 * abs(low)) & (index <= high + 1e-9 * abs(high)))[:: wanted.step]


def _brief(labels: Any) -> str:
    listed = list(map(repr, labels.values.tolist()))
    return ", ".join(listed if len(listed) <= 10 else [*listed[:4], "…", *listed[-2:]])
