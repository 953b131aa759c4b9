"""Learning curves, sensitivity curves and heat maps."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.ticker import EngFormatter

from jaxrl_cont.engine.labels import text
from jaxrl_cont.results import cells
from jaxrl_cont.results.analysis import estimates
from jaxrl_cont.results.scores import FAILED, curve_dim, curve_name, find, grid_dims, step_weights
from jaxrl_cont.results.statistics import Statistic, interval

POINTS = 200


def curves(
    data: xr.Dataset,
    trained: xr.DataArray,
    metric: str | None,
    band: str | None,
    col: str | None,
    row: str | None,
    smooth: int | None,
    statistic: Statistic,
    confidence: float,
    ax: Any,
) -> Any:
    if band not in ("confidence", "tolerance", "runs", None):
        raise ValueError(f"`band` must be 'confidence', 'tolerance', 'runs' or None, not {band!r}")
    if smooth is not None and smooth < 1:
        raise ValueError(f"`smooth` is a number of points, 1 or more, not {smooth!r}")
    dims, tasks = grid_dims(data), cells.tasks(trained)
    if ax is None and col is None and row is None:
        several, across = [dim for dim in dims if data.sizes[dim] > 1], []
        if not metric and data.attrs["metric"] == cells.OWN_METRIC:  # Different metrics cannot share a panel.
            across = cells.varying(cells.default_metrics(trained))
        col, row, *_ = [*across, *[dim for dim in several if dim not in across][:-1], None, None]
    facets = [find(dim, dims, "axis") for dim in (row, col) if dim]
    panels = list(_settings(data, facets))
    metrics = [_plotted(data.isel(place), trained.isel(place), metric) for _, place in panels]
    shape = [data.sizes[dim] if dim else 1 for dim in (row, col)]
    if ax is None:
        # Each task has its own scale of rewards and its own need for training.
        by_row, by_col = (dim in cells.varying(tasks) for dim in (row, col))
        share: Any = "none" if by_row and by_col else "row" if by_row else "col" if by_col else "all"
        size = (1.5 + 4.2 * shape[1], 0.5 + 3.2 * shape[0])
        ax = plt.subplots(*shape, sharex=share, sharey=share, figsize=size, layout="constrained")[1]
    if np.size(ax) != np.prod(shape):
        raise ValueError(f"This plot has {np.prod(shape)} panels, so `ax` must hold as many axes")
    for panel, (title, place), name in zip(np.ravel(ax), panels, metrics, strict=True):
        unit = str(curve_dim(data[name]))
        for label, within in _settings(data, [dim for dim in dims if dim not in facets]):
            runs = data.isel(place | within)
            _curve(panel, _smoothed(runs, name, smooth), runs.status.values, label, band, statistic, confidence)
        along = curve_dim(data.episode_return) if unit == "evaluation" else unit
        panel.set(title=title, xlabel=along, ylabel=_words(name))
        if along == "step":
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        _legend(panel)
    return ax


def _plotted(data: xr.Dataset, trained: xr.DataArray, metric: str | None) -> str:
    """The curve of one panel. A task whose own metric has none shows its return, as the axis then says."""
    own = data.attrs["metric"]
    if own == cells.OWN_METRIC:
        own = cells.goal_attributes(trained)["metric"]
    if own == cells.OWN_METRIC and not metric:
        raise ValueError("The tasks in one panel have different metrics. Name a `metric`, or part them with `col`")
    name = find(metric or curve_name(data, own) or "episode_return", data.data_vars, "metric")
    if curve_dim(data[name]) is None:
        raise ValueError(f"{metric!r} is one number for each run, not a curve. Try plot_sensitivity")
    return name


def _smoothed(runs: xr.Dataset, name: str, smooth: int | None) -> xr.DataArray:
    """[seeds, points]: the means of neighbouring points."""
    unit = str(curve_dim(runs[name]))
    values = runs[name].transpose("seed", unit).dropna(unit, how="all")
    if not values.size:
        return values
    weights, size = values.notnull() * step_weights(runs, name), int(smooth or -(-values.sizes[unit] // POINTS))
    total, weight = (
        x.coarsen({unit: size}, boundary="pad", coord_func="max").sum() for x in (values * weights, weights)
    )
    return total / weight.where(weight > 0)


def _curve(
    ax: Any,
    values: xr.DataArray,
    status: np.ndarray,
    name: str,
    band: str | None,
    statistic: Statistic,
    confidence: float,
) -> None:
    notes = [f"{count} {kind}" for kind in ("out_of_steps", *FAILED) if (count := np.sum(status == kind))]
    name += f" ({', '.join(notes).replace('_', ' ')})" if notes else ""
    if not values.size:
        ax.plot([], [], label=f"{name} (no data)".strip())
        return
    x, ys = values[values.dims[1]].values, values.values
    # Where a run has no value, as after it has stopped, the line describes the others: it is dotted, with no band.
    complete = ~np.isnan(ys).any(axis=0)
    centre, low, high = interval(ys.T, statistic, confidence)
    marker = "." if len(x) < 15 else None
    (line,) = ax.plot(x, np.where(complete, centre, np.nan), label=name.strip(), linewidth=1.4, marker=marker)
    if not complete.all():
        near = np.convolve(~complete, [1, 1, 1])[1:-1] > 0  # The dotted line joins the solid one at both ends.
        start = near.argmax()
        ax.plot(x[start:], np.where(near, centre, np.nan)[start:], ":", color=line.get_color(), linewidth=1.4)
    if band == "runs":
        ax.plot(x, ys.T, color=line.get_color(), alpha=0.3, linewidth=0.6)
    elif band == "tolerance":
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            low, high = np.nanquantile(ys, [0.05, 0.95], axis=0)
    if band in ("confidence", "tolerance"):
        ax.fill_between(x, low, high, complete, color=line.get_color(), alpha=0.2, linewidth=0)


def sensitivity(scores: xr.DataArray, x: str, statistic: Statistic, ax: Any) -> Any:
    dims = grid_dims(scores)
    along = scores[find(x, [name for name, coord in scores.coords.items() if set(coord.dims) & set(dims)], "axis")]
    numeric = along.dtype.kind in "fiu"
    scores = scores.sortby(x) if numeric else scores
    table, labels = estimates(scores, statistic, 0.95, skip_failed=False), scores[x].values
    places = labels if numeric else [_words(label, False) for label in labels]
    ax = ax or plt.subplots(layout="constrained")[1]
    for name, place in _settings(scores, [dim for dim in dims if dim not in along.dims]):
        score, low, high = (column.isel(place).values for column in table.values())
        if (failed := scores.isel(place).isnull().any("seed").values).any():
            name += f" (runs failed at {', '.join(_words(label, False) for label in labels[failed])})"
        style = "o-" if numeric and x in dims else "o"
        ax.errorbar(
            places, score, np.abs([score - low, high - score]), fmt=style, label=name.strip(), capsize=2, markersize=4
        )
    if numeric and along.min() > 0 and along.max() > 30 * along.min():
        ax.set_xscale("log")
        ax.tick_params("x", which="minor", labelbottom=False)
    ax.set(xlabel=_words(x), ylabel=f"{statistic} {_words(scores.name)}")
    _legend(ax)
    return ax


def heatmap(scores: xr.DataArray, x: str, y: str, statistic: Statistic, ax: Any) -> Any:
    dims = grid_dims(scores)
    others = [dim for dim in dims if dim not in (find(x, dims, "axis"), find(y, dims, "axis"))]
    if several := [dim for dim in others if scores.sizes[dim] > 1]:
        raise ValueError(f"A heat map shows two axes. First choose a value of {' and '.join(several)} with sel()")
    table = estimates(scores, statistic, 0.95, skip_failed=False)["score"].squeeze(others).transpose(y, x)
    ax = ax or plt.subplots(layout="constrained")[1]
    image = ax.imshow(table.values, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=f"{statistic} {_words(scores.name)}")
    for dim, axis in ((x, ax.xaxis), (y, ax.yaxis)):
        axis.set_ticks(range(table.sizes[dim]), [_words(label, False) for label in table[dim].values])
        axis.set_label_text(_words(dim))
    for (row, column), value in np.ndenumerate(table.values if table.size <= 150 else np.empty((0, 0))):
        colour = "white" if np.isfinite(value) and image.norm(value) < 0.5 else "black"
        ax.text(column, row, "failed" if np.isnan(value) else f"{value:.4g}", ha="center", va="center", color=colour)
    return ax


def _settings(data: xr.Dataset | xr.DataArray, dims: list[str]) -> Iterator[tuple[str, dict[str, int]]]:
    """The title of each combination of labels, and its place on each axis."""
    for places in itertools.product(*(range(data.sizes[dim]) for dim in dims)):
        place = dict(zip(dims, places, strict=True))
        labels = {dim: data[dim][place[dim]].item() for dim in dims}
        names = (label if isinstance(label, str) else f"{dim} = {label:g}" for dim, label in labels.items())
        name = _words(", ".join(names), False)
        yield "\N{ZERO WIDTH SPACE}" * name.startswith("_") + name, place  # a legend hides what starts with "_"


def _words(label: Any, spaced: bool = True) -> str:
    """Text that matplotlib will not take for mathematics."""
    words = f"{label:g}" if isinstance(label, float) else text(label).replace("$", r"\$")
    return words.replace("_", " ") if spaced else words


def _legend(ax: Any) -> None:
    if 0 < len(ax.get_legend_handles_labels()[1]) <= 16:
        ax.legend(fontsize="small")
