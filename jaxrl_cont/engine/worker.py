"""One short task. Threads, devices and remote workers all call `work`."""

import os
import socket
import threading
import time
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxrl_cont.engine.program import Output, program_for
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.identity import JaxSettings


class Job(NamedTuple):
    batch: int
    name: str | None  # of the program, for `program_for`
    experiment: Lowered
    seeds: Any
    state: Any  # None before the start


class Task(NamedTuple):
    jobs: list[Job]
    seconds: float  # how long to work before replying
    device: Any  # None on a remote worker, which uses its first
    settings: JaxSettings
    number: str  # makes each task distinct, as Dask merges equal submissions


class Reply(NamedTuple):
    outputs: dict[int, Output]  # by batch, for the jobs that were reached; without a state where all lanes are over
    worker: tuple[str, int, int]


def work(task: Task) -> Reply:
    """Advances the jobs, one after another, until the time is up. The number of chunks in a call changes no bits."""
    device, outputs, left = task.device or jax.local_devices()[0], {}, task.seconds
    with task.settings.applied():
        for job in task.jobs:
            program = program_for(job.experiment, job.seeds, device, job.name)
            start, advance = program.compiled()
            deadline, leaves = time.perf_counter() + left, jax.tree.leaves(job.experiment)
            state = start(leaves, job.seeds) if job.state is None else job.state
            while True:
                began = time.perf_counter()
                chunks = max(1, min(int(left / (program.seconds_per_chunk or np.inf)), 1024))
                output = advance(leaves, state, np.int32(chunks))
                state, over = output.state, np.asarray(output.progress).min() == 1
                left = deadline - time.perf_counter()
                if not over:
                    program.seconds_per_chunk = (time.perf_counter() - began) / chunks
                if over or left < task.seconds / 4:
                    break
            output = output._replace(state=None) if over else output
            outputs[job.batch] = jax.tree.map(np.asarray, output) if over or task.device is None else output
            if left < task.seconds / 4:
                break
    return Reply(outputs, (socket.gethostname(), os.getpid(), threading.get_ident()))
