"""Every door at several sizes, with no peer: for finding the worst gap."""

import dataclasses
import itertools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

import jaxrl_cont as rl
from bench.timing import Row, once, process, side_by_side

BASES = (rl.Triangular(7), rl.RBF(7), rl.Fourier(4), rl.Tiles(6, 7))
LINEAR = (rl.QLearning, rl.Sarsa, rl.ActorCritic, rl.ProfitSharing)
PRICES = np.exp(np.random.default_rng(0).normal(0, 0.01, (3000, 2)).cumsum(axis=0))
FAMILIES = (rl.PuddleWorld(), rl.MountainCar(), rl.CartPole(), rl.Pendulum(), rl.Wheels(), rl.Portfolio(PRICES))


def timed(work: str, seconds: float, **details: object) -> Row:
    return {"work": work, "unit": "s", "ours": seconds, **details}


def pairings() -> Iterator[Row]:
    """Steps a second through `sweep` for each agent, basis and family, and the seconds of the first call."""
    agents = [*(kind(basis) for kind, basis in itertools.product(LINEAR, BASES)), rl.PPO()]
    for env, agent in itertools.product(FAMILIES, agents):
        experiment = rl.Experiment(env, agent, steps=50_000)
        first, _ = once(lambda e=experiment: rl.sweep(dataclasses.replace(e, steps=100), seeds=1, progress=False))
        seconds, results = once(lambda e=experiment: rl.sweep(e, seeds=4, progress=False))
        names = (type(part).__name__ for part in (env, agent, getattr(agent, "basis", agent)))
        rate = int(results.data.steps.sum()) / seconds
        yield {"work": " ".join(dict.fromkeys(names)), "unit": "steps/s", "ours": rate, "first_call": first}


def doors() -> Iterator[Row]:
    """`sweep` against `train` under jit and vmap, compiled, at 1, 40 and 2,000 runs."""
    cases = ((rl.Sarsa(rl.Tiles(6, 7)), 8_000_000), (rl.QLearning(rl.RBF(7)), 8_000_000), (rl.PPO(), 1_000_000))
    for (agent, steps), runs in itertools.product(cases, (1, 40, 2000)):
        experiment = rl.Experiment(rl.MountainCar(), agent, steps=steps // runs * (1 + 3 * (runs > 40)))
        keys, train = jax.random.split(jax.random.key(0), runs), jax.jit(jax.vmap(rl.train, (None, 0)))
        both = side_by_side(
            lambda e=experiment, runs=runs: rl.sweep(e, seeds=runs, progress=False).data.steps.values,
            lambda e=experiment, keys=keys, train=train: train(e, keys)[1]["steps"],
            repeats=1,
        )
        for door, (seconds, done) in zip(("sweep", "jit(vmap(train))"), both, strict=True):
            work = f"{type(agent).__name__}, {runs:,} runs, {door}"
            yield {"work": work, "unit": "steps/s", "ours": int(done.sum()) / seconds}


def chores() -> Iterator[Row]:
    """What users wait for besides training."""
    imports = side_by_side(lambda: process("-c", "import jaxrl_cont"), lambda: process("-c", "import jax"))
    yield timed("import, in a new process", imports[0][0], jax_alone=imports[1][0])
    experiment = rl.Experiment(rl.MountainCar(), rl.Sarsa(rl.Tiles(5, 9)), episodes=200)

    def study(alphas: object, seeds: int, **options: object) -> rl.Results:
        return rl.sweep(experiment, {"agent.alpha": alphas}, seeds=seeds, **{"progress": False, **options})

    yield timed("a first sweep, with its compile", once(lambda: study([0.1], 1))[0])
    yield timed("a second, with new values", once(lambda: study([0.05], 1))[0])
    alphas = np.geomspace(0.01, 0.1, 20)
    with tempfile.TemporaryDirectory() as name:
        folders = (Path(name) / str(number) for number in itertools.count())
        (bare, results), (kept, _) = side_by_side(
            lambda: study(alphas, 100), lambda: study(alphas, 100, progress=True, checkpoint=next(folders))
        )
        yield timed("2,000 runs", bare)
        yield timed("2,000 runs with progress and a checkpoint", kept, overhead=kept / bare - 1)
        file, points = Path(name) / "results.nc", np.zeros((100_000, 2))
        policy = results.policy(alpha=0.01, seed=0)
        calls = {
            "summary() of them": results.summary,
            "save()": lambda: results.save(file, overwrite=True),
            "load()": lambda: rl.load(file),
            "policy()": lambda: results.policy(alpha=0.1, seed=1),
            "a policy on one observation": lambda: policy(points[0]),
            "a policy on 100,000 observations": lambda: policy(points),
        }
        for work, (seconds, _) in zip(calls, side_by_side(*calls.values()), strict=True):
            yield timed(work, seconds)
        command = Path(sys.executable).with_name("jaxrl-cont")
        for seeds in (1, 5, 50):
            arguments = ("replicate", "puddle-world", "--seeds", seeds, "--out", next(folders))
            yield timed(
                f"jaxrl-cont replicate puddle-world, {8 * seeds} runs",
                once(lambda a=arguments: process(command, *a))[0],
            )
