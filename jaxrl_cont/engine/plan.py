"""Decides which cells share a compiled program, and which runs share a batch.

The plan follows from the call and the kind of device alone, because padding and batch width can change bits.
"""

import collections
import itertools
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_cont.core.parts import capacities
from jaxrl_cont.engine.memory import refuse_beyond_memory
from jaxrl_cont.engine.program import refresh_constants
from jaxrl_cont.engine.shapes import COLUMN_BYTES, Shapes, shapes_of
from jaxrl_cont.experiment import Experiment, Lowered, canonical, pad
from jaxrl_cont.identity import Identity, identify, is_built_in

COMPILE_NANOSECONDS = 1e9
ACCELERATOR_DISCOUNT = 1000  # a step there costs launches, and little for its arithmetic
ACCELERATOR_BATCH_BYTES = 2**31
MAX_WIDTH = 16_384


class Batch(NamedTuple):
    group: int  # batches of one group share a program
    runs: range | list[int]  # each run is numbered cell · seeds + seed


class Plan:
    """`experiments` are the cells, lowered and padded, and `shapes` their sizes without the padding."""

    def __init__(
        self, cells: list[Experiment], seeds: list[int], devices: list[Any], width: int | None, one_program: bool
    ) -> None:
        self.cells, self.seeds = cells, seeds
        self.experiments = [cell.lower() for cell in cells]
        accelerated = devices[0].platform != "cpu"
        families: dict[Any, dict[Any, list[int]]] = collections.defaultdict(lambda: collections.defaultdict(list))
        for cell, experiment in enumerate(self.experiments):
            families[experiment.structure()][tuple(capacities(experiment))].append(cell)
        if one_program and len(families) > 1:
            raise ValueError(
                f"one_program=True, but this grid needs {len(families)} programs: its cells differ in a class or in a "
                "static setting, such as a layer's size, or in a size inside a class of your own that does not say "
                "`paddable = True`"
            )

        self.shapes: dict[int, Shapes] = {}
        self.groups: list[list[int]] = []
        self._buckets = [bucket for family in families.values() for bucket in family.values()]
        for family in families.values():
            for bucket in family.values():
                self.shapes |= dict.fromkeys(bucket, shapes_of(self.experiments[bucket[0]]))
            price = math.inf if one_program else COMPILE_NANOSECONDS * (ACCELERATOR_DISCOUNT if accelerated else 1)
            self.groups += self._merge(list(family.values()), price)

        self.widths: list[int] = []
        self.batches: list[Batch] = []
        for number, group in enumerate(self.groups):
            for cell, padded in zip(group, pad([self.experiments[cell] for cell in group]), strict=True):
                self.experiments[cell] = jax.tree.map(canonical, padded)
            runs = [cell * len(seeds) + seed for cell in group for seed in range(len(seeds))]
            lanes = width or (self._accelerator_width(group, len(devices)) if accelerated else 1)
            self.widths.append(lanes)
            self.batches += [Batch(number, runs[start : start + lanes]) for start in range(0, len(runs), lanes)]

    def inputs(self, batch: Batch) -> tuple[Lowered, np.ndarray]:
        """A batch's experiments and seeds: stacked and filled up to the width, or bare where the width is 1."""
        width = self.widths[batch.group]
        cells, places = np.divmod(np.pad(batch.runs, (0, width - len(batch.runs)), "edge"), len(self.seeds))
        seeds = np.array([self.seeds[place] for place in places], np.uint32)
        if width == 1:
            return self.experiments[cells[0]], seeds[0]
        distinct, lanes = np.unique(cells, return_inverse=True)
        return jax.tree.map(lambda *leaves: np.stack(leaves)[lanes], *(self.experiments[c] for c in distinct)), seeds

    def check_memory(self, workers: int) -> None:
        results = len(self.seeds) * sum(shapes.result_bytes for shapes in self.shapes.values())
        batch = max(width * self._working_bytes(group) for group, width in zip(self.groups, self.widths, strict=True))
        # Cells can differ in their budgets, and each curve has room for the points of all.
        budgets = {(cell.extent, cell.window): cell for cell in self.cells}.values()
        working = 3 * batch * min(workers, len(self.batches))
        refuse_beyond_memory(results, working)
        if len(budgets) > 1 and self.cells[0].unit == "step":
            points = len(np.unique(np.concatenate([cell.curve_points() for cell in budgets])))
        else:
            points = max(-(-cell.extent // cell.window) for cell in budgets)
        refuse_beyond_memory(COLUMN_BYTES * points * len(self.cells) * len(self.seeds), working)

    def identities(self) -> list[Identity]:
        """One for each cell. Cells that differ only in traced settings have the same."""
        if not all(is_built_in(self.experiments[group[0]]) for group in self.groups):
            refresh_constants()
        found: dict[int, Identity] = {}
        for bucket in self._buckets:
            found |= dict.fromkeys(bucket, identify(self.cells[bucket[0]].lower()))
        return [found[cell] for cell in range(len(self.cells))]

    def _merge(self, buckets: list[list[int]], price: float) -> list[list[int]]:
        """Joins the two groups whose padding costs least, for as long as that is less than one more compile."""
        step_costs: dict[Any, float] = {}

        def cost(experiment: Lowered, steps: float) -> float:
            if (key := tuple(capacities(experiment))) not in step_costs:
                step_costs[key] = experiment.agent.step_cost(experiment.env)
            return step_costs[key] * steps

        def join(pair: tuple[int, int]) -> tuple[float, Lowered, float]:
            (a, a_steps), (b, b_steps) = (sizes[each] for each in pair)
            padded, steps = pad([a, b])[0], a_steps + b_steps
            return cost(padded, steps) - cost(a, a_steps) - cost(b, b_steps), padded, steps

        groups = dict(enumerate(buckets))
        sizes = {
            i: (self.experiments[cells[0]], len(self.seeds) * sum(_likely_steps(self.cells[cell]) for cell in cells))
            for i, cells in groups.items()
        }
        joins = {pair: join(pair) for pair in itertools.combinations(groups, 2)}
        while joins and joins[pair := min(joins, key=lambda pair: joins[pair][0])][0] < price:
            kept, gone = pair
            groups[kept], sizes[kept] = sorted(groups[kept] + groups.pop(gone)), joins[pair][1:]
            joins = {each: join(each) if kept in each else old for each, old in joins.items() if gone not in each}
        return list(groups.values())

    def _accelerator_width(self, group: list[int], devices: int) -> int:
        wanted = 1 << (-(-len(group) * len(self.seeds) // devices) - 1).bit_length()
        fitting = 1 << max(0, (ACCELERATOR_BATCH_BYTES // self._working_bytes(group)).bit_length() - 1)
        return max(min(wanted, fitting, MAX_WIDTH), 2)  # unbatched, each branch would be a round trip to the host

    def _working_bytes(self, group: list[int]) -> int:
        return max(self.shapes[cell].working_bytes for cell in group)


def check_curves(runs: int, points: int) -> None:
    """Refuses a sweep whose curves alone cannot fit, before its grid is expanded."""
    refuse_beyond_memory(runs * (1024 + COLUMN_BYTES * points), 0)


def _likely_steps(cell: Experiment) -> float:
    return min(cell.steps or math.inf, (cell.episodes or math.inf) * min(cell.env.horizon, 100))
