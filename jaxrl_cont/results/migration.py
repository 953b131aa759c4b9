"""Brings what format 1 stored up to date."""

import json
from typing import Any

import numpy as np
import xarray as xr

from jaxrl_cont import serialize
from jaxrl_cont.core import Discrete, Environment
from jaxrl_cont.core.parts import settings
from jaxrl_cont.identity import Identity
from jaxrl_cont.results.trained import Facts


def from_format_1(data: xr.Dataset, stored: dict[str, Any], numbers: np.ndarray) -> None:
    """Changes `data` and `stored` in place. `numbers` has each run's place among the stored experiments."""
    experiments = stored["experiments"]
    cells = data.status.copy(data=numbers.reshape(data.status.shape)).isel(seed=0)
    for node in serialize.nodes(experiments):
        if "type" in node:
            _add_new_settings(node, stored["arrays"])
    _mark_namesakes([experiments[number] for number in cells.values.flat], experiments)
    stored["facts"] = [_facts(data, each, _update_agent(data, each, stored["arrays"])) for each in experiments]
    data.attrs["paths"] = json.dumps(_paths(cells, [serialize.flatten(each) for each in experiments]))


def _add_new_settings(part: dict[str, Any], arrays: dict[str, Any]) -> None:
    fields = part["fields"]
    if part["type"] == "Tiles" and fields["tilings"] & (fields["tilings"] - 1):  # For a power of two, both rules agree.
        fields["offsets"] = "odd"
    for field in settings(serialize.BUILT_IN[part["type"]]):
        if field.name not in fields:
            fields[field.name] = serialize.encode(field.default, arrays)


def _mark_namesakes(cells: list[Any], experiments: list[Any]) -> None:
    """Where two cells were stored alike, their objects differed under one name. No `types` can be matched to them."""
    texts = [json.dumps(cell) for cell in cells]
    if len(set(texts)) < len(texts):
        for place, node in enumerate(serialize.nodes(experiments)):
            if "object" in node and any(texts.count(text) > 1 and json.dumps(node) in text for text in set(texts)):
                node["source"] = f"unknown-{place}"


def _update_agent(data: xr.Dataset, experiment: dict[str, Any], arrays: dict[str, Any]) -> bool:
    """Leaves out a former default where that means the same today. Returns whether a default step size has changed."""
    env, agent = experiment["fields"]["env"], experiment["fields"]["agent"]
    kind, fields = agent.get("type"), agent["fields"]
    is_plain = all("type" in node or "array" in node for node in serialize.nodes(env))
    task = serialize.decode(env, arrays) if is_plain and kind in ("PPO", "ActorCritic") else None
    compounds = serialize.BUILT_IN[env["type"]].compounds if "type" in env else "log_growth" in data
    is_discrete = isinstance(getattr(task, "action_space", None), Discrete)
    if kind in ("PPO", "ActorCritic") and fields["sigma"] == 0.1 and (compounds or is_discrete):
        fields["sigma"] = None
    if kind == "ActorCritic" and fields["sigma"] == 0.1 and fields["actor_alpha"] is not None:
        fields["sigma"] = None
    if kind == "ProfitSharing" and fields["ratio"] == 0.9 and not (compounds and fields["alpha"] is None):
        fields["ratio"] = None
    if kind == "ActorCritic":
        return fields["actor_alpha"] is None
    return (kind == "ProfitSharing" or (compounds and kind in ("QLearning", "Sarsa"))) and fields["alpha"] is None


def _facts(data: xr.Dataset, experiment: dict[str, Any], former_defaults: bool) -> Facts:
    env = serialize.BUILT_IN.get(experiment["fields"]["env"].get("type"), Environment)
    metric, minimize = (
        (data.attrs["metric"], bool(data.attrs["minimize"])) if env is Environment else (env.metric, env.minimize)
    )
    return Facts(metric, minimize, list(env.observation_settings), Identity(former_defaults=former_defaults))


def _paths(cells: xr.DataArray, flat: list[dict[tuple[str, ...], Any]]) -> dict[str, list[str]]:
    """An axis was named by its path, or by that path's end. Among several with one end, it is the one that varies."""
    known = sorted({path for each in flat for path in each if path})
    found: dict[str, list[str]] = {}
    for axis in (name for name, coord in cells.coords.items() if name != "seed" and coord.dims in ((), (name,))):
        members = [name for name, coord in cells.coords.items() if coord.dims == (axis,) and name != axis]
        along = np.atleast_1d(cells.isel({dim: 0 for dim in cells.dims if dim != axis}).values)
        for name in map(str, members or [axis]):
            fitting = [path for path in known if name.removeprefix("experiment.") in (".".join(path), path[-1])]
            changing = [path for path in fitting if len({repr(flat[number].get(path)) for number in along}) > 1]
            if fitting:
                chosen = fitting if len(fitting) == 1 else changing if len(changing) == 1 else []
                found.setdefault(str(axis), []).extend(map(".".join, chosen))
    return found
