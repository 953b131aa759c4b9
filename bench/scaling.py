"""A sweep on one and on two Dask workers of one core each, and what each run costs the driver."""

import dataclasses
import os
import time
from collections.abc import Iterator

import psutil

import jaxrl_cont as rl
from bench.timing import Row, row, side_by_side


def dask_workers() -> Iterator[Row]:
    from distributed import Client, LocalCluster

    experiment = rl.Experiment(rl.MountainCar(), rl.Sarsa(rl.Tiles()), steps=1_000_000)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        workers = client.run(os.getpid)
        for pid, core in zip(workers.values(), psutil.Process().cpu_affinity(), strict=False):
            for thread in psutil.Process(pid).threads():
                os.sched_setaffinity(thread.id, {core})

        def run(experiment: rl.Experiment, seeds: int, count: int) -> rl.Results:
            executor = client.get_executor(workers=list(workers)[:count])
            return rl.sweep(experiment, seeds=seeds, progress=False, executor=executor)

        (two, _), (one, _) = side_by_side(lambda: run(experiment, 64, 2), lambda: run(experiment, 64, 1), repeats=2)
        yield row("64 runs on two Dask workers", "one worker", "s", two, one, 1.8)

        began, runs = time.process_time(), 10_000
        run(dataclasses.replace(experiment, steps=100), runs, 2)
        seconds = (time.process_time() - began) / runs
        yield {"work": "Processor time of driver and scheduler, for each batch", "unit": "s", "ours": seconds}
