"""Joins results, so that a study can grow."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxrl_cont import serialize
from jaxrl_cont.engine.labels import label
from jaxrl_cont.records.names import FINAL
from jaxrl_cont.results.cells import axis_paths, goal_attributes, is_under, rounded
from jaxrl_cont.results.results import Results
from jaxrl_cont.results.scores import CURVE_DIMS, curve_dim, grid_dims, reduce_curve
from jaxrl_cont.results.trained import Configuration


def concat(
    results: Iterable[Results] | Mapping[Any, Results], dim: str | None = None, check_code: bool = True
) -> Results:
    """Joins a list along the one axis on which its members differ: `seed`, or an axis of the grid.

    A dict becomes a new axis, named `dim` ("study" by default), with its keys as labels. The members of a list must
    agree in all other settings and, unless `check_code` is False, in the user's own code.
    """
    parts = list(results.values() if isinstance(results, Mapping) else results)
    if not parts or not all(isinstance(part, Results) for part in parts):
        raise ValueError("concat takes a list or a dict of Results (for what best() returns, use its .results)")
    if len({curve_dim(part.data.episode_return) for part in parts}) > 1:
        raise ValueError("Results by episode and results by step cannot be joined")
    sets = [_with_finals(part.data).assign(_trained=part._trained) for part in parts]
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
        _check_experiments(sets, dim, check_code)

    joined = xr.concat(
        sets, dim, data_vars="all", coords="minimal", compat="override", join="outer", combine_attrs="drop_conflicts"
    )
    order = [*grid_dims(parts[0].data), "seed"]
    joined = joined.transpose(*([] if dim in order else [dim]), *order, ...)
    attrs = dict(sets[0].attrs)
    if len({(each.attrs["metric"], each.attrs["minimize"]) for each in sets}) > 1:
        attrs |= goal_attributes(joined["_trained"])
    paths = [json.loads(each.attrs.get("paths", "{}")) for each in sets]
    kept = {axis: own for axis, own in paths[0].items() if all(each.get(axis) == own for each in paths)}
    attrs["paths"] = json.dumps(
        {axis: own for axis, own in kept.items() if not (isinstance(results, Mapping) and axis == dim)}
    )
    found = [json.loads(each.attrs["versions"]) for each in sets]
    attrs["versions"] = json.dumps({name: ", ".join(sorted({each[name] for each in found})) for name in found[0]})
    return Results(joined.drop_vars("_trained").assign_attrs(attrs), joined["_trained"])


def _with_finals(data: xr.Dataset) -> xr.Dataset:
    """Format 1 has no final scores for its curves by step, and would be left without any beside results that do."""
    lacking = [str(name) for name, x in data.items() if curve_dim(x) == "step" and f"{name}{FINAL}" not in data]
    return data.assign({f"{name}{FINAL}": reduce_curve(data, name, whole=False) for name in lacking})


def _labels(data: xr.Dataset, dim: Any) -> list[Any]:
    return [rounded(each) for each in np.atleast_1d(data[dim].values).tolist()]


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


def _check_experiments(sets: list[xr.Dataset], dim: str, check_code: bool) -> None:
    """Whatever else differed would be credited to the axis."""
    found = [axis_paths(each).get(dim) for each in sets]
    if dim != "seed" and all(paths is None for paths in found):
        return  # A dict made this axis, so anything may differ along it.
    if len({frozenset(paths) for paths in found if paths}) > 1:
        described = sorted({" with ".join(map(".".join, paths)) for paths in found if paths})
        raise ValueError(f"The axis {dim!r} sets {' in some of these results and '.join(described)} in others")
    on_axis, arrays = max((paths or [] for paths in found), key=len), dict[str, Any]()
    cells = [[run.configuration for run in each["_trained"].isel({dim: 0, "seed": 0}).values.flat] for each in sets]
    for own in cells[1:]:
        for first, other in zip(cells[0], own, strict=True):
            if first is not other and (difference := _difference(first, other, on_axis, arrays, check_code)):
                raise ValueError(
                    f"These results come from different experiments: besides {dim!r}, they differ in {difference}. "
                    "To compare them, pass a dict of them"
                )


def _difference(
    first: Configuration, other: Configuration, on_axis: list[tuple[str, ...]], arrays: dict[str, Any], check_code: bool
) -> str | None:
    def comparable(value: Any) -> Any:
        return rounded(value if check_code else serialize.without_sources(value))

    a, b = first.settings(arrays), other.settings(arrays)
    for path in a | b:
        # The traces below compare the code of classes, so an edit that changes no computation is no difference.
        if (
            path[-1:] != (serialize.SOURCE,)
            and not is_under(path, on_axis)
            and comparable(a.get(path)) != comparable(b.get(path))
        ):
            return repr(".".join(path))
    ours, theirs = first.facts.identity, other.facts.identity
    for name, value in ours.precision.items():
        if theirs.precision.get(name, value) != value:
            return f"`jax_{name}`"
    if ours.former_defaults != theirs.former_defaults and ("agent",) not in on_axis:
        return "the default step size, which has changed since the older of them were saved"
    if check_code and (changed := ours.changed_code(theirs)):
        return (
            f"your own code for the {changed[0]} or in one of its constants, or that code calls back into Python and "
            "cannot be compared (check_code=False skips this check)"
        )
    return None
