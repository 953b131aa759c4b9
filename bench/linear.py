"""The linear learners beside Numba and MushroomRL."""

from collections.abc import Iterator

import joblib
import numpy as np

import jaxrl_cont as rl
from bench.timing import CORES, Row, row, side_by_side

SARSA = {"max_steps": 1000, "tilings": 8, "tiles": 8, "alpha": 0.5 / 8, "lam": 0.9, "epsilon": 0.0}


def puddle_world() -> Iterator[Row]:
    from bench.numba_peers import on_all_cores, puddle_world_run

    experiment, grid = rl.presets.puddle_world()
    runs = [
        (n, gaussian, seed, 10_000, 2_000_000) for gaussian in (False, True) for n in range(3, 7) for seed in range(5)
    ]
    (ours, data), (theirs, done) = side_by_side(
        lambda: rl.sweep(experiment, grid, seeds=5, progress=False).data,
        lambda: on_all_cores(puddle_world_run, runs, CORES),
    )
    rates = int(data.steps.sum()) / ours, sum(steps for steps, _ in done) / theirs
    lengths = _final(data.episode_length.values.reshape(40, -1)[5:]), _final([lengths for _, lengths in done[5:]])
    yield row("Puddle World grid", "Numba", "steps/s", *rates, 2, final_lengths=lengths)


def mountain_car() -> Iterator[Row]:
    from bench.numba_peers import mountain_car_run, on_all_cores

    basis, episodes = rl.Tiles(SARSA["tilings"], SARSA["tiles"]), 1000
    agent = rl.Sarsa(basis, SARSA["alpha"], gamma=1, epsilon=SARSA["epsilon"], lam=SARSA["lam"], trace="replacing")
    experiment = rl.Experiment(rl.MountainCar(max_steps=SARSA["max_steps"]), agent, episodes=episodes)

    def numba(sparse: bool) -> list:
        return on_all_cores(mountain_car_run, [(seed, episodes, *SARSA.values(), sparse) for seed in range(100)], CORES)

    (ours, data), *peers = side_by_side(
        lambda: rl.sweep(experiment, seeds=100, progress=False).data, lambda: numba(True), lambda: numba(False)
    )
    (theirs, done), rate = min(peers, key=lambda peer: peer[0]), int(data.steps.sum()) / ours
    lengths = _final(data.episode_length.values), _final([lengths for _, lengths in done])
    work = "SARSA(λ), Mountain Car, 100 seeds"
    yield row(work, "Numba", "steps/s", rate, sum(steps for steps, _ in done) / theirs, 2, final_lengths=lengths)

    from bench.mushroom_peer import steps_per_second

    rates = joblib.Parallel(CORES)(joblib.delayed(steps_per_second)(seed, 20_000, **SARSA) for seed in range(CORES))
    yield row(work, "MushroomRL", "steps/s", rate, sum(rates), 500)


def _final(lengths: object) -> float:
    return float(np.nanmean(np.asarray(lengths)[:, -100:]))
