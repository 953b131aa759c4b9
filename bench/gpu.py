"""Both papers and the PPO workload on an accelerator."""

import dataclasses
from collections.abc import Iterator

import jax
import numpy as np

import jaxrl_cont as rl
from bench import ppo_programs as programs
from bench.timing import Row, once, row, side_by_side


def papers() -> Iterator[Row]:
    for preset, seeds in ((rl.presets.puddle_world, 5), (rl.presets.puddle_world, 1000), (rl.presets.compound_ppo, 20)):
        seconds, results = once(lambda preset=preset, seeds=seeds: rl.sweep(*preset(), seeds=seeds, progress=False))
        work, steps = f"{preset.__name__}, {seeds:,} seeds, with its compile", int(results.data.steps.sum())
        yield {
            "work": work,
            "unit": "s",
            "ours": seconds,
            "steps": steps,
            "scores": results.summary("episode_length").score.tolist(),
        }


def ppo() -> Iterator[Row]:
    seeds = 2048
    both = side_by_side(programs.ours(seeds), programs.rejax(seeds), repeats=1)
    rates, returns = ([seeds * programs.STEPS / seconds for seconds, _ in both], [float(score) for _, score in both])
    yield row("PPO workload, 2,048 seeds, compiled", "Rejax", "steps/s", *rates, 2, returns=returns)


def precision() -> Iterator[Row]:
    """Whether the accelerator's default, which rounds matrix products, changes a result."""
    puddle, grid = rl.presets.puddle_world()
    studies = {
        "Puddle World": (dataclasses.replace(puddle, steps=50_000), grid, 5),
        "PPO workload": (programs.experiment("workload", 100_000), None, 512),
    }
    for name, (experiment, grid, seeds) in studies.items():
        found = {}
        for level in ("default", "highest"):
            with jax.default_matmul_precision(level):
                found[level] = rl.sweep(experiment, grid, seeds=seeds, progress=False)
        first, second = (results.data.episode_length.values for results in found.values())
        details = {"same_bits": np.array_equal(first, second, equal_nan=True)}
        if not details["same_bits"]:
            details |= rl.concat(found).compare("study").iloc[0][["difference", "low", "high", "verdict"]].to_dict()
        yield {"work": f"{name}, highest precision against default", **details}
