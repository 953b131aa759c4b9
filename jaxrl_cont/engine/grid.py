"""A grid, as users type it, checked and expanded into experiments."""

import collections
import dataclasses
import difflib
import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.core.parts import brief, same, settings
from jaxrl_cont.engine.labels import label, plain, text
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.records import RESERVED

Grid = Mapping[Any, Any]
MAX_RUNS = 10_000_000
# An axis cannot share its name with a variable that every run has.
TAKEN = RESERVED | {
    f"{prefix}_{name}"
    for prefix in ("episode", "greedy", "evaluation")
    for name in ("length", "return", "reward_rate", "truncations", "cut_at")
}


class Axis(NamedTuple):
    name: str
    paths: tuple[str, ...]
    labels: list[Any]
    values: list[tuple[Any, ...]]  # for each label, one value for each path
    members: dict[str, list[Any]]  # for paths that move together, the labels of each by itself


def read_axes(grid: Grid | None) -> list[Axis]:
    if not isinstance(grid, Mapping | None):
        raise ValueError(f"A grid is a dict from paths to values, such as {{'agent.alpha': [0.1, 0.2]}}, not {grid!r}")
    keys = {key: key if isinstance(key, tuple) else (key,) for key in grid or {}}
    paths = [path for group in keys.values() for path in group]
    if not all(keys.values()) or not all(isinstance(path, str) for path in paths):
        raise ValueError(f"A grid's keys are dotted paths, or tuples of them, not {list(keys)}")
    if len(set(paths)) < len(paths):
        raise ValueError(f"The path {_repeated(paths)!r} is in the grid twice")
    if (cells := math.prod(len(given) for given in (grid or {}).values() if _has_length(given))) > MAX_RUNS:
        raise ValueError(f"This grid has {cells:,} cells, and one sweep takes {MAX_RUNS:,} runs at most")
    ends = collections.Counter(path.rpartition(".")[2] for path in paths)

    def name(path: str) -> str:
        end = path.rpartition(".")[2]
        if end in TAKEN:
            return path if "." in path else f"experiment.{path}"
        return path if ends[end] > 1 else end

    axes = [_read_axis(key, {path: name(path) for path in group}, (grid or {})[key]) for key, group in keys.items()]
    names = [each for axis in axes for each in (axis.name, *axis.members)]
    if len(set(names)) < len(names):
        raise ValueError(f"Two axes of this grid would be named {_repeated(names)!r}. Reorder the paths in the tuple")
    return axes


def read_seeds(seeds: Any) -> list[int]:
    """A count or a sequence, as a list."""
    seeds = plain(seeds)
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(coerce("seeds", seeds, int))
    if hasattr(seeds, "__len__") and len(seeds) > MAX_RUNS:
        raise ValueError(f"{len(seeds):,} seeds are more than the {MAX_RUNS:,} runs that one sweep takes")
    listed = [coerce("Each of `seeds`", seed, int) for seed in seeds]
    if not listed:
        raise ValueError("`seeds` must be a count of 1 or more, or a sequence that is not empty")
    if not 0 <= min(listed) <= max(listed) < 2**32:
        raise ValueError(f"`seeds` must lie between 0 and 2³² − 1, but they span {min(listed)} to {max(listed)}")
    if len(set(listed)) < len(listed):
        raise ValueError(f"Seed {_repeated(listed)} is repeated in `seeds`; its run would count twice")
    return listed


def expand(experiment: Experiment, axes: list[Axis]) -> list[Experiment]:
    """The grid's cells, with the last axis changing fastest."""
    cells = []
    for places in itertools.product(*(range(len(axis.labels)) for axis in axes)):
        chosen = list(zip(axes, places, strict=True))
        changes = {path: value for axis, i in chosen for path, value in zip(axis.paths, axis.values[i], strict=True)}
        try:
            cells.append(_apply(experiment, changes, ""))
        except ValueError as error:
            where = ", ".join(f"{axis.name}={text(axis.labels[i])}" for axis, i in chosen)
            raise ValueError(f"{error} (in the grid at {where})") from None
    if len({cell.unit for cell in cells}) > 1:
        raise ValueError("`episodes` must be given in every cell of a grid or in none, as curves share one axis")
    return cells


def _read_axis(key: Any, names: dict[str, str], given: Any) -> Axis:
    if isinstance(given, str | set) or not isinstance(plain(given), Iterable):
        raise ValueError(f"The values for {key!r} must be a list, or a dict of labelled values, not {brief(given)}")
    values = [plain(value) for value in (given.values() if isinstance(given, Mapping) else given)]
    if not values:
        raise ValueError(f"The grid's axis {key!r} is empty")
    together = isinstance(key, tuple)
    if together and not all(isinstance(row, tuple | list | np.ndarray) and len(row) == len(key) for row in values):
        raise ValueError(f"Each value for {key!r} must be a tuple of {len(key)}, one for each path")
    rows = [tuple(map(plain, row)) if together else (row,) for row in values]
    _refuse_repeats(key, rows)
    members = {}
    if together and len(names) > 1:
        members = {name: _member_labels([row[i] for row in rows]) for i, name in enumerate(names.values())}
    if isinstance(given, Mapping):
        labels = label([plain(name) for name in given])
    elif members:
        labels = label([", ".join(map(text, row)) for row in zip(*members.values(), strict=True)])
    else:
        labels = label([row[0] for row in rows])
    return Axis("_".join(names.values()), tuple(names), labels, rows, members)


def _member_labels(values: list[Any]) -> list[Any]:
    """Labels for one of several paths that move together, where a value may come more than once."""
    if all(isinstance(value, numbers.Real) for value in values):
        return values
    firsts = [next(i for i, other in enumerate(values) if same(value, other)) for value in values]
    distinct = sorted(set(firsts))
    labels = dict(zip(distinct, label([values[i] for i in distinct]), strict=True))
    return [labels[first] for first in firsts]


def _refuse_repeats(key: Any, rows: list[tuple[Any, ...]]) -> None:
    alike: dict[Any, list[Any]] = collections.defaultdict(list)
    for row in rows:
        others = alike[tuple(value if isinstance(value, numbers.Real) else text(value) for value in row)]
        if any(all(map(same, row, other)) for other in others):
            raise ValueError(f"The value {', '.join(map(text, row))} is repeated on the grid's axis {key!r}")
        others.append(row)


def _apply(target: Any, changes: dict[str, Any], prefix: str) -> Any:
    """Changes all of an object's fields at once, so that no half-changed object has to be valid."""
    fields = [field.name for field in settings(target)] if dataclasses.is_dataclass(target) else []
    own = {}
    for path in changes:
        name = path.partition(".")[0]
        if name not in fields:
            raise ValueError(_no_such_path(target, prefix, path))
        if name not in own:
            value = changes.get(name, getattr(target, name))
            deeper = {p.partition(".")[2]: v for p, v in changes.items() if p.startswith(f"{name}.")}
            own[name] = _apply(value, deeper, f"{prefix}{name}.") if deeper else value
    return dataclasses.replace(target, **own) if own else target


def _no_such_path(target: Any, prefix: str, path: str) -> str:
    known = list(_paths(target))
    by_end = {each.rpartition(".")[2]: each for each in reversed(known)}
    close = [by_end[path]] if path in by_end else difflib.get_close_matches(path, [*known, *by_end], n=1)
    message = f"The path {prefix + path!r} does not exist: {type(target).__name__} has no {path.partition('.')[0]!r}."
    if close:
        return f"{message} Did you mean {prefix + (close[0] if close[0] in known else by_end[close[0]])!r}?"
    return f"{message} Its settings are: {', '.join(each for each in known if '.' not in each) or 'none'}"


def _paths(target: Any) -> Iterator[str]:
    for field in settings(target) if dataclasses.is_dataclass(target) else []:
        yield field.name
        yield from (f"{field.name}.{path}" for path in _paths(getattr(target, field.name)))


def _has_length(values: Any) -> bool:
    return isinstance(plain(values), Sized)


def _repeated(items: list[Any]) -> Any:
    return collections.Counter(items).most_common(1)[0][0]
