"""Runs an experiment over a grid of settings and seeds."""

import contextlib
import math
import os
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_cont import serialize
from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.engine.checkpoint import Checkpoint
from jaxrl_cont.engine.driver import Driver, choose_devices, refuse_forking
from jaxrl_cont.engine.grid import MAX_RUNS, Axis, Grid, expand, read_axes, read_seeds
from jaxrl_cont.engine.plan import Plan, check_curves
from jaxrl_cont.engine.program import Output
from jaxrl_cont.experiment import Experiment
from jaxrl_cont.results import Results
from jaxrl_cont.results.collect import Collector

_partial: list[Results] = []


class Progress(NamedTuple):
    """What a `callback` is told about one run."""

    setting: dict[str, Any]  # its labels on the grid's axes
    seed: int
    steps: int
    over: bool
    records: dict[str, np.ndarray]  # as `train` gives them, with NaN for what is yet to come


def sweep(
    experiment: Experiment,
    grid: Grid | None = None,
    *,
    seeds: int | Iterable[int],
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
    callback: Callable[[Progress], Any] | None = None,
    executor: Executor | None = None,
    devices: int | list[Any] | None = None,
    width: int | None = None,
    one_program: bool = False,
) -> Results:
    """Runs every cell of `grid` with every seed. After Ctrl-C or an error, `partial_results()` has what was computed.

    Args:
        grid: maps a dotted path, such as "agent.alpha", to a list of values or a dict of labelled values. A tuple of
            paths takes tuples of values, and moves them together.
        seeds: a count, or the seeds themselves.
        checkpoint: a folder in which progress is kept, so that the same call goes on where it stopped.
        callback: called for each run as it advances, a few times a second, and at its end.
        executor: runs the work elsewhere, such as a Dask client's `get_executor()`.
        devices: how many local JAX devices to use, or which. By default all, or `jax.default_device`.
        width: runs in one vmapped batch, a power of two. By default 1 on a CPU, and all that fit on an accelerator.
        one_program: pads all cells into one compiled program, even where several would be faster.
    """
    experiment, width = coerce("experiment", experiment, Experiment), coerce("width", width, int | None)
    executor = coerce("executor", executor, Executor | None)
    if width is not None and (width < 1 or width & (width - 1)):
        raise ValueError(f"`width` must be a power of two, not {width}: at other widths bits depend on the lane")
    axes, seed_list = read_axes(grid), read_seeds(seeds)
    refuse_forking(executor)
    runs = len(seed_list) * math.prod(len(axis.labels) for axis in axes)
    if runs > MAX_RUNS:
        raise ValueError(f"This sweep has {runs:,} runs, and one sweep takes {MAX_RUNS:,} at most")
    budget_varies = any(path in ("episodes", "steps", "record_every") for axis in axes for path in axis.paths)
    check_curves(runs, 1 if budget_varies else -(-experiment.extent // experiment.window))
    cells, chosen = expand(experiment, axes), choose_devices(devices)
    plan = Plan(cells, seed_list, chosen, width, one_program)
    driver = Driver(plan, chosen, executor)
    plan.check_memory(len(driver.idle))

    collector = Collector(plan, axes)
    pending: dict[int, Any] = dict.fromkeys(range(len(plan.batches)))
    unfinished: dict[int, Output] = {}  # left on their devices unless the sweep is cut short
    done = np.zeros(len(plan.batches))

    def take(batch: int, output: Output) -> None:
        done[batch] = np.asarray(output.progress)[: len(plan.batches[batch].runs)].sum()
        if output.state is None:
            collector.add(batch, output)
            unfinished.pop(batch, None)
        else:
            unfinished[batch] = output

    try:
        with contextlib.ExitStack() as stack:
            saved = None
            if checkpoint is not None and (identity := _identity(plan, axes, driver)):
                saved = Checkpoint(Path(checkpoint).expanduser(), identity)
                stack.callback(saved.close)
                for batch, output in saved.load():
                    take(batch, output)
                    pending[batch] = output.state
                    if output.state is None:
                        del pending[batch]
            bar = stack.enter_context(_bar(collector.count, done.sum(), progress))
            for outputs in stack.enter_context(contextlib.closing(driver.run(pending))):
                for batch, output in outputs.items():
                    take(batch, output)
                if saved is not None:
                    saved.add(outputs)
                bar.update(done.sum() - bar.n)
                for batch, output in outputs.items() if callback else ():
                    _notify(callback, plan, axes, batch, output)
    except BaseException as error:
        if done.any():
            for batch, output in unfinished.items():
                collector.add(batch, output)
            _partial[:] = [collector.results()]
            error.add_note("What was computed so far is in jaxrl_cont.partial_results().")
        raise
    results = collector.results()
    _warn_of_cuts(results)
    return results


def partial_results() -> Results:
    """The latest sweep that was cut short after some work, with its unfinished runs marked "interrupted"."""
    if not _partial:
        raise ValueError("No sweep has been cut short after computing something")
    return _partial[0]


def _identity(plan: Plan, axes: list[Axis], driver: Driver) -> dict[str, Any] | None:
    """What must be equal for a checkpoint to be resumed, or None if that cannot be known."""
    programs = driver.fingerprints()
    if not all(program.identified for program in programs):
        warnings.warn(
            "`checkpoint` is not used: this experiment calls back into Python, so nothing could show that a later "
            "call is the same one. Run a few seeds at a time, and save their results",
            stacklevel=3,
        )
        return None
    arrays: dict[str, Any] = {}
    # The programs identify the code, so an edit that changes no computation loses no checkpoint.
    settings = [serialize.without_sources(serialize.encode(cell, arrays)) for cell in plan.cells]
    return {
        "the seeds": plan.seeds,
        "the grid": [(axis.name, axis.labels) for axis in axes],
        "the experiment's settings": settings,
        "the version of JAX": jax.__version__,
        "a setting of JAX": (driver.settings.precision(), driver.settings.threefry_partitionable),
        "the devices, `width` or `one_program`": (driver.device.platform, plan.groups, plan.widths),
        "the code (your own, or jaxrl_cont's) or one of its constants": [program.digest for program in programs],
    }


def _warn_of_cuts(results: Results) -> None:
    cuts = np.asarray(results.data.get("greedy_cut_at", 0))
    if (cuts := cuts[cuts > 0]).size:
        warnings.warn(
            f"In {cuts.size:,} runs, greedy episodes were cut before their time limit, the first at step "
            f"{cuts.min():,.0f}, so their greedy returns are no scores. Give Experiment.greedy_steps one limit for all",
            stacklevel=3,
        )


def _notify(callback: Any, plan: Plan, axes: list[Axis], batch: int, output: Output) -> None:
    records, progress = jax.device_get((output.records, output.progress))
    for lane, run in enumerate(plan.batches[batch].runs):
        *places, seed = np.unravel_index(run, [*(len(axis.labels) for axis in axes), len(plan.seeds)])
        setting = {axis.name: axis.labels[place] for axis, place in zip(axes, places, strict=True)}
        own = {name: values[lane] for name, values in records.items()}
        callback(Progress(setting, plan.seeds[seed], int(own["steps"]), bool(progress[lane] == 1), own))


def _bar(runs: int, done: float, shown: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # in a notebook without widgets, the text bar will do
        from tqdm.auto import tqdm

    layout = f"{{l_bar}}{{bar}}| {runs:,} runs [{{elapsed}}<{{remaining}}]"
    return tqdm(total=runs, initial=done, disable=not shown, bar_format=layout, miniters=0)
