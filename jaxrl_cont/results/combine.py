"""Joins results, so that a study can grow."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont.engine.labels import label
from jaxrl_cont.results.results import Results
from jaxrl_cont.results.scores import CURVE_DIMS, curve_dim, grid_dims


def concat(results: Iterable[Results] | Mapping[Any, Results], dim: str | None = None) -> Results:
    """Joins a list along the one axis on which its members differ: `seed`, or an axis of the grid.

    A dict becomes a new axis, named `dim` ("study" by default), with its keys as labels.
    """
    parts = list(results.values() if isinstance(results, Mapping) else results)
    if not parts or not all(isinstance(part, Results) for part in parts):
        raise ValueError("concat takes a list or a dict of Results (for what best() returns, use its .results)")
    if len({curve_dim(part.data.episode_return) for part in parts}) > 1:
        raise ValueError("Results by episode and results by step cannot be joined")
    sets = [part.data.assign(_trained=part._trained) for part in parts]
    if isinstance(results, Mapping):
        dim = dim or "study"
        if any(dim in each.dims or dim in each.data_vars for each in sets):
            raise ValueError(f"The name {dim!r} is taken in these results. Give the new axis another as `dim`")
        sets = [each.assign_coords({dim: name}) for each, name in zip(sets, label(list(results)), strict=True)]
    dim = dim or _differing_axis(sets)
    if not all(dim in each.coords for each in sets):
        raise ValueError(f"Not all of these results have the axis {dim!r}. Pass a dict to make a new one")
    sets = _align([each if dim in each.dims else each.expand_dims(dim) for each in sets], dim)
    _check_labels(sets, dim)
    if not isinstance(results, Mapping):
        _check_experiments(sets, dim)

    joined = xr.concat(sets, dim, data_vars="all", coords="minimal", compat="override", join="outer")
    order = [*grid_dims(parts[0].data), "seed"]
    joined = joined.transpose(*([] if dim in order else [dim]), *order, ...)
    attrs = dict(sets[0].attrs)
    if len({(each.attrs["metric"], each.attrs["minimize"]) for each in sets}) > 1:
        attrs |= {"metric": "episode_return", "minimize": 0}
    found = [json.loads(each.attrs["versions"]) for each in sets]
    attrs["versions"] = json.dumps({name: ", ".join(sorted({each[name] for each in found})) for name in found[0]})
    return Results(joined.drop_vars("_trained").assign_attrs(attrs), joined["_trained"])


def _labels(data: xr.Dataset, dim: Any) -> list[Any]:
    return [_rounded(each) for each in np.atleast_1d(data[dim].values).tolist()]


def _differing_axis(sets: list[xr.Dataset]) -> str:
    names = [name for name, x in sets[0].coords.items() if name not in CURVE_DIMS and x.dims in ((), (name,))]
    shared = [name for name in names if all(name in each.coords for each in sets)]
    differing = [str(name) for name in shared if len({frozenset(_labels(each, name)) for each in sets}) > 1]
    if len(differing) > 1:
        raise ValueError(
            f"These results differ along {' and '.join(differing)}; they can be joined along one axis only"
        )
    return differing[0] if differing else "seed"


def _align(sets: list[xr.Dataset], dim: str) -> list[xr.Dataset]:
    """Puts the other axes in one order, and drops leftover labels on which the results disagree."""
    first, others = sets[0], [name for name in sets[0].status.dims if name != dim]
    for each in sets:
        for name in {*first.status.dims, *each.status.dims} - {dim}:
            if name not in each.dims or name not in first.dims or set(_labels(each, name)) != set(_labels(first, name)):
                raise ValueError(
                    f"To be joined along {dim!r}, these results need the same labels on {name!r}. "
                    "Use sel() to cut them to those that they share"
                )

    def as_first(each: xr.Dataset) -> xr.Dataset:
        places = {name: pd.Index(_labels(each, name)).get_indexer(_labels(first, name)) for name in others}
        return (
            each.isel(places)
            .assign_coords({name: first[name].values for name in others})
            .transpose(*first.status.dims, ...)
        )

    sets = list(map(as_first, sets))

    def agreed(name: Any) -> bool:
        return all(
            name in each.coords and (dim in each[name].dims or each[name].variable.equals(first[name].variable))
            for each in sets
        )

    return [
        each.drop_vars([name for name in each.coords if name not in each.dims and not agreed(name)]) for each in sets
    ]


def _check_labels(sets: list[xr.Dataset], dim: str) -> None:
    labels = pd.Index([each for data in sets for each in _labels(data, dim)])
    if labels.has_duplicates:
        raise ValueError(
            f"{dim}={labels[labels.duplicated()].tolist()[0]!r} is in more than one of these results, and would count "
            "twice. To compare different experiments, pass a dict of them"
        )
    if len({isinstance(each, str) for each in labels}) > 1:
        raise ValueError(f"The axis {dim!r} has numbers in some of these results and text in others")


def _check_experiments(sets: list[xr.Dataset], dim: str) -> None:
    """Whatever else differed would be credited to the axis."""
    cells = [
        [run.configuration.encode({}) for run in each["_trained"].isel({dim: 0, "seed": 0}).values.flat]
        for each in sets
    ]
    cells = [[dict(_settings(cell)) for cell in own] for own in cells]

    def on_axis(path: tuple[str, ...]) -> bool:  # an axis is named by the ends of its paths, joined by "_"
        if "." in dim:
            return any(
                f"_{'.'.join(path[:end])}_" in f"_{dim.replace('experiment.', '')}_" for end in range(1, len(path) + 1)
            )
        return any(f"_{name}_" in f"_{dim}_" for name in path)

    if dim != "seed" and not any(map(on_axis, cells[0][0])):
        return  # an axis that a dict made
    for own in cells[1:]:
        for first, other in zip(cells[0], own, strict=True):
            for path in first | other:
                if first.get(path) != other.get(path) and not on_axis(path):
                    raise ValueError(
                        f"These results come from different experiments: besides {dim!r}, they differ in "
                        f"{'.'.join(path)!r}. To compare them, pass a dict of them"
                    )


def _settings(encoded: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each class and value in an encoded experiment, under its path."""
    if isinstance(encoded, dict) and "fields" in encoded:
        yield path, encoded.get("type") or encoded["custom"]
        for name, value in encoded["fields"].items():
            yield from _settings(value, (*path, name))
    else:
        yield path, _rounded(encoded)


def _rounded(value: Any) -> Any:
    """0.3, for the 0.30000000000000004 of np.linspace."""
    return float(f"{value:.12g}") if isinstance(value, float) else value
