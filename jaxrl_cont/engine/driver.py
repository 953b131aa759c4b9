"""Keeps every worker supplied with short tasks until all batches are over."""

import collections
import uuid
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from typing import Any

import jax
import joblib

from jaxrl_cont.core.coerce import coerce
from jaxrl_cont.engine.plan import Plan
from jaxrl_cont.engine.program import Output, program_for
from jaxrl_cont.engine.worker import Job, Reply, Task, work
from jaxrl_cont.identity import Fingerprint, JaxSettings, is_built_in

LOCAL_SECONDS = 0.25
REMOTE_SECONDS = 1.0


def local_workers(devices: list[Any]) -> list[Any]:
    """A device for each thread. A loop of small operations uses one core, so a CPU gets a thread for each core."""
    count = max(joblib.cpu_count(), len(devices)) if devices[0].platform == "cpu" else len(devices)
    return [devices[place % len(devices)] for place in range(count)]


class Driver:
    def __init__(self, plan: Plan, devices: list[Any], executor: Executor | None) -> None:
        self.plan, self.executor, self.device = plan, executor, devices[0]
        self.settings = JaxSettings.current()
        self.idle = local_workers(devices) if executor is None else [None] * 4
        self.sweep = uuid.uuid4().hex
        firsts = (plan.experiments[group[0]] for group in plan.groups)
        self.names = [None if is_built_in(first) else f"{self.sweep}-{i}" for i, first in enumerate(firsts)]

    def fingerprints(self) -> list[Fingerprint]:
        """One for each group's program."""
        batches = {batch.group: batch for batch in self.plan.batches}.values()
        with self.settings.applied():
            programs = [program_for(*self.plan.inputs(each), self.device, self.names[each.group]) for each in batches]
        return [program.fingerprint() for program in programs]

    def run(self, pending: dict[int, Any]) -> Generator[dict[int, Output], None, None]:
        """Runs the batches in `pending` from their states (None is the start), and yields their outputs as they come.

        Also yields, with nothing, a few times a second. Closing the generator abandons the tasks in flight.
        """
        executor = self.executor or ThreadPoolExecutor(len(self.idle), "jaxrl_cont")
        waiting = collections.deque(self._order(pending))
        flying: dict[Future[Reply], Task] = {}
        slots, workers, size = len(self.idle), set(), 1

        def submit(jobs: list[Job], device: Any) -> None:
            share = min(size - len(jobs), -(-len(waiting) // (2 * slots)), len(waiting))
            jobs = jobs + [self._job(batch, pending.pop(batch)) for batch in (waiting.popleft() for _ in range(share))]
            if not jobs:
                return self.idle.append(device)
            seconds = LOCAL_SECONDS if self.executor is None else REMOTE_SECONDS
            task = Task(jobs, seconds, device, self.settings, uuid.uuid4().hex)
            flying[executor.submit(work, task)] = task

        try:
            while waiting or flying:
                while waiting and self.idle:
                    submit([], self.idle.pop())
                outputs: dict[int, Output] = {}
                for future in wait(flying, 0.2, FIRST_COMPLETED).done:
                    task, reply = flying.pop(future), future.result()
                    outputs |= reply.outputs
                    unreached = [job.batch for job in task.jobs if job.batch not in reply.outputs]
                    pending.update({job.batch: job.state for job in task.jobs if job.batch not in reply.outputs})
                    waiting.extendleft(reversed(unreached))
                    states = {batch: output.state for batch, output in reply.outputs.items()}
                    going = [job._replace(state=states[job.batch]) for job in task.jobs if states.get(job.batch)]
                    size = len(reply.outputs) if unreached or going else min(2 * len(task.jobs), 1024)
                    # An executor does not tell its size: keep two tasks in flight for each worker that has replied.
                    workers.add(reply.worker)
                    if self.executor is not None and 2 * len(workers) + 2 > slots:
                        self.idle += [None] * (2 * len(workers) + 2 - slots)
                        slots = 2 * len(workers) + 2
                    submit(going, task.device)
                yield outputs
        finally:
            for future in flying:
                future.cancel()
            if self.executor is None:
                executor.shutdown(wait=False)

    def _order(self, pending: dict[int, Any]) -> list[int]:
        """Each group's first batch comes early, so that programs compile side by side."""
        firsts = set({self.plan.batches[batch].group: batch for batch in reversed(pending)}.values())
        return sorted(pending, key=lambda batch: batch not in firsts)

    def _job(self, batch: int, state: Any) -> Job:
        planned = self.plan.batches[batch]
        return Job(batch, self.names[planned.group], *self.plan.inputs(planned), state)


def refuse_forking(executor: Executor | None) -> None:
    if isinstance(executor, ProcessPoolExecutor) and executor._mp_context.get_start_method() == "fork":  # type: ignore[union-attr]
        raise ValueError(
            "This executor forks its workers, and JAX hangs in a forked process. "
            'Use ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))'
        )


def choose_devices(devices: Any) -> list[Any]:
    """Those listed, or the first so many. By default all local devices, or what `jax.default_device` names."""
    default = jax.default_device.value
    local = jax.local_devices(backend=getattr(default, "platform", default))
    if devices is None:
        return [default] if isinstance(default, jax.Device) else local
    devices = [devices] if isinstance(devices, jax.Device) else coerce("devices", devices, int | list | tuple)
    chosen = (
        list(devices) if isinstance(devices, list | tuple) else local[:devices] if 0 < devices <= len(local) else []
    )
    if not chosen or not all(isinstance(device, jax.Device) for device in chosen):
        raise ValueError(f"`devices` must be a list of JAX devices, or a count from 1 to {len(local)}, not {devices!r}")
    return chosen
