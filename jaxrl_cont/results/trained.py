"""What results keep of a run besides its records."""

import functools
import importlib.metadata
import json
from typing import Any, NamedTuple

import numpy as np

from jaxrl_cont import serialize
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.identity import Identity


class Facts(NamedTuple):
    """What analyses need to know of an experiment, kept so that they work without the user's classes."""

    metric: str
    minimize: bool
    observation_settings: list[str]
    identity: Identity

    @classmethod
    def of(cls, experiment: Experiment, identity: Identity) -> "Facts":
        return cls(*experiment.goal, list(experiment.env.observation_settings), identity)


class Configuration:
    """A cell's experiment, or its stored form, which is only decoded when needed: the data opens without `types`."""

    def __init__(
        self,
        source: Experiment | dict[str, Any],
        facts: Facts,
        arrays: dict[str, Any] | None = None,
        types: serialize.Types | None = None,
    ) -> None:
        self.source, self.facts, self.arrays, self.types = source, facts, arrays or {}, types

    @functools.cached_property
    def experiment(self) -> Experiment:
        if isinstance(self.source, Experiment):
            return self.source
        return serialize.decode(self.source, self.arrays, self.types)

    def encode(self, arrays: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.source, Experiment):
            return serialize.encode(self.source, arrays)
        used = [node.get("key", node).get("array") for node in serialize.nodes(self.source)]
        arrays.update({digest: self.arrays[digest] for digest in used if digest})
        return self.source

    def settings(self, arrays: dict[str, Any]) -> dict[tuple[str, ...], Any]:
        """Each class name and value under its path, for comparing. An object known by name alone needs `types`."""
        data = self.encode(arrays)
        if any("object" in node and "settings" not in node for node in serialize.nodes(data)):
            data = serialize.encode(self.experiment, arrays)
        return serialize.flatten(data)

    def task(self, arrays: dict[str, Any]) -> str:
        """Equal for two configurations whose environments differ at most in what the agent observes."""
        env = (
            serialize.encode(self.source.env, arrays)
            if isinstance(self.source, Experiment)
            else self.source["fields"]["env"]
        )
        kept = {
            path: x
            for path, x in serialize.flatten(env).items()
            if not set(path[:1]) & {*self.facts.observation_settings}
        }
        return repr(sorted(kept.items()))


class Trained:
    """One run's configuration and policy. The policy is None if the run never started."""

    def __init__(self, configuration: Configuration, policy: dict[str, np.ndarray] | None) -> None:
        self.configuration, self.policy = configuration, policy


@functools.cache
def versions() -> str:
    names = ("jaxrl-cont", "jax", "jaxlib", "flax", "optax", "numpy", "xarray")
    return json.dumps({name: importlib.metadata.version(name) for name in names})
