"""Gathers the outputs of batches into labelled results."""

import json
from typing import Any

import jax.numpy as jnp
import numpy as np
import xarray as xr

from jaxrl_cont.engine.grid import Axis
from jaxrl_cont.engine.plan import Plan
from jaxrl_cont.engine.program import Output
from jaxrl_cont.loop import STATUSES
from jaxrl_cont.records.names import FINAL
from jaxrl_cont.results.cells import goal_attributes
from jaxrl_cont.results.results import Results
from jaxrl_cont.results.trained import Configuration, Facts, Trained, versions


class Collector:
    def __init__(self, plan: Plan, axes: list[Axis]) -> None:
        self.plan, self.axes, self.unit = plan, axes, plan.cells[0].unit
        self.count = len(plan.cells) * len(plan.seeds)
        self.configurations = [
            Configuration(cell, Facts.of(cell, identity))
            for cell, identity in zip(plan.cells, plan.identities(), strict=True)
        ]
        self.trained = np.empty(self.count, object)
        self.trained[:] = [Trained(each, None) for each in self.configurations for _ in plan.seeds]
        status = np.full(self.count, STATUSES.index("interrupted"))
        self.arrays: dict[str, np.ndarray] = {"status": status, "steps": np.zeros(self.count, np.int64)}
        # Cells can differ in their budgets, so each axis is the union of theirs.
        budgets = [(cell.extent, cell.window, cell.evaluate_every) for cell in plan.cells]
        examples = dict(zip(budgets, plan.cells, strict=True))
        self.points: dict[str, np.ndarray] = {}
        self.places: dict[str, list[np.ndarray]] = {}
        for dim, method in ((self.unit, "curve_points"), ("evaluation", "evaluation_points")):
            own = {budget: getattr(cell, method)() for budget, cell in examples.items()}
            self.points[dim] = np.unique(np.concatenate(list(own.values())))
            places = {budget: np.searchsorted(self.points[dim], points) for budget, points in own.items()}
            self.places[dim] = [places[budget] for budget in budgets]
        for name in ("length", "return"):
            self._array(f"episode_{name}", curve=True)
            if any(cell.greedy_episodes for cell in plan.cells):
                self._array(f"greedy_{name}", curve=False)
        self._array("reward_rate", curve=True)

    def add(self, batch: int, output: Output) -> None:
        records, policy = (
            {name: np.asarray(x) for name, x in each.items()} for each in (output.records, output.policy)
        )
        arrays = {name: self._array(name, values.ndim > 1) for name, values in records.items()}
        for lane, run in enumerate(self.plan.batches[batch].runs):
            cell = run // len(self.plan.seeds)
            for name, values in records.items():
                if values.ndim == 1:
                    arrays[name][run] = values[lane]
                else:
                    places = self.places[self._dim(name)][cell]
                    arrays[name][run, places] = values[lane, : len(places)]
            shapes = self.plan.shapes[cell].stored
            unpadded = {name: np.array(policy[name][lane][tuple(map(slice, x.shape))]) for name, x in shapes.items()}
            self.trained[run] = Trained(self.configurations[cell], unpadded)

    def results(self) -> Results:
        coords: dict[str, Any] = {axis.name: axis.labels for axis in self.axes} | {"seed": self.plan.seeds}
        dims, shape = tuple(coords), tuple(map(len, coords.values()))
        coords |= {name: (axis.name, labels) for axis in self.axes for name, labels in axis.members.items()}
        arrays = self.arrays | {"status": np.array(STATUSES)[self.arrays["status"]]}
        variables: dict[str, tuple[Any, ...]] = {}
        for name, array in arrays.items():
            further = (self._dim(name),) if array.ndim > 1 else ()
            coords |= {dim: self.points[dim] for dim in further}
            variables[name] = (dims + further, array.reshape(shape + array.shape[1:]))
        summed = {"episode_length", "episode_return"}.union(*(shapes.summed for shapes in self.plan.shapes.values()))
        for name, (own_dims, _) in variables.items():
            if self.unit in own_dims and name not in summed:
                variables[name] += ({"mean_over": "steps"},)
        # A metric gives way to an axis of its name, and takes its final score along.
        for name in [name for name in variables if name in coords]:
            for suffix in ("", FINAL):
                if name + suffix in variables:
                    variables[f"{name}_metric{suffix}"] = variables.pop(name + suffix)
        data = xr.Dataset(variables, coords)
        trained = data.status.copy(data=self.trained.reshape(shape))
        paths = json.dumps({axis.name: axis.paths for axis in self.axes})
        return Results(data.assign_attrs(goal_attributes(trained), paths=paths, versions=versions()), trained)

    def _dim(self, name: str) -> str:
        return "evaluation" if name.startswith("evaluation_") else self.unit

    def _array(self, name: str, curve: bool) -> np.ndarray:
        if name not in self.arrays:
            further = (len(self.points[self._dim(name)]),) if curve else ()
            self.arrays[name] = np.full((self.count, *further), np.nan, jnp.result_type(float))
        return self.arrays[name]
