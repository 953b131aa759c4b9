"""What results keep of a run besides its records."""

import functools
import importlib.metadata
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxrl_cont import serialize
from jaxrl_cont.experiment import Experiment


class Configuration:
    """A cell's experiment, or its stored form, which is only decoded when needed: the data opens without `types`."""

    def __init__(
        self, source: Experiment | dict[str, Any], arrays: dict[str, Any] | None = None, types: Sequence[Any] = ()
    ) -> None:
        self.source, self.arrays, self.types = source, arrays or {}, types

    @functools.cached_property
    def experiment(self) -> Experiment:
        if isinstance(self.source, Experiment):
            return self.source
        return serialize.decode(self.source, self.arrays, self.types)

    def encode(self, arrays: dict[str, Any]) -> dict[str, Any]:
        if isinstance(self.source, Experiment):
            return serialize.encode(self.source, arrays)
        arrays.update(self.arrays)
        return self.source


class Trained:
    """One run's configuration and policy. The policy is None if the run never started."""

    def __init__(self, configuration: Configuration, policy: dict[str, np.ndarray] | None) -> None:
        self.configuration, self.policy = configuration, policy


@functools.cache
def versions() -> str:
    names = ("jaxrl-cont", "jax", "jaxlib", "flax", "optax", "numpy", "xarray")
    return json.dumps({name: importlib.metadata.version(name) for name in names})
