"""The compiled functions of one group of runs, kept for later sweeps."""

import collections
import functools
import gc
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core.chance import seeded
from jaxrl_cont.core.trees import by_name, from_plain, to_plain
from jaxrl_cont.engine.memory import refuse_beyond_memory
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.identity import Fingerprint, JaxSettings, fingerprint
from jaxrl_cont.identity.objects import digest
from jaxrl_cont.identity.stale_arrays import stale_arrays
from jaxrl_cont.loop import Loop

KEPT_PROGRAMS = 64
# Level 1 compiles a third sooner and runs as fast. Without the second, XLA leaves half of AVX-512's width unused.
CPU_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}


class Output(NamedTuple):
    """What `Program.advance` returns. All but `state` have a leading axis of lanes."""

    state: Any  # a list of plain arrays
    records: dict[str, Any]
    policy: dict[str, Any]
    progress: Any  # 1 where the run is over, and below 1 until then


class Program:
    """`start(leaves, seeds)` and `advance(leaves, state, chunks)`, over the leaves of a lowered experiment."""

    def __init__(self, experiment: Lowered, seeds: Any, device: Any) -> None:
        leaves, tree = jax.tree.flatten(experiment)
        batched = seeds.ndim > 0
        over_lanes: Callable[..., Any] = jax.vmap if batched else lambda function, in_axes=0: function
        model = None

        def start(leaves: Any, seed: Any) -> Any:
            nonlocal model
            run = Loop(jax.tree.unflatten(tree, leaves)).init(seeded(seed))
            model = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), run)
            return jax.tree.leaves(to_plain(run))

        def advance(leaves: Any, state: Any, chunks: Any) -> Output:
            loop = Loop(jax.tree.unflatten(tree, leaves))
            run = loop.advance(from_plain(state, model), chunks)
            progress = jnp.where(run.over, 1.0, jnp.minimum(loop.iteration.progress(run.training), 0.999))
            seen = (loop.report(run), by_name(to_plain(loop.policy(run))), progress)
            return Output(jax.tree.leaves(to_plain(run)), *(seen if batched else jax.tree.map(lambda x: x[None], seen)))

        self.device = device
        self.seconds_per_chunk: float | None = None
        place = jax.sharding.make_single_device_sharding(device)
        placed = functools.partial(jax.tree.map, lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place))
        starting = jax.jit(over_lanes(start), keep_unused=True).trace(*placed((leaves, seeds)))
        arguments = placed((leaves, starting.out_info, jax.ShapeDtypeStruct((), jnp.int32)))
        self._traced = (starting, jax.jit(over_lanes(advance, in_axes=(0, 0, None))).trace(*arguments))
        self._lowered = [traced.lower() for traced in self._traced]
        self._lock = threading.Lock()
        self._compiled: Any = None

    def fingerprint(self) -> Fingerprint:
        """Taken anew each time, as a constant may share its memory with an array that the user has since changed."""
        found = fingerprint(*(traced.jaxpr for traced in self._traced))
        # The text adds the names of the outputs and the work of primitives that are defined outside JAX.
        texts = [] if found.calls_python else [lowered.as_text() for lowered in self._lowered]
        return found._replace(digest=digest("".join([found.digest, *texts])))

    def compiled(self) -> tuple[Any, Any]:
        with self._lock:
            if self._compiled is None:
                settings = JaxSettings.current()

                def build(lowered: Any) -> Any:
                    with settings.applied():
                        return _compile_for_cpu(lowered) if self.device.platform == "cpu" else lowered.compile()

                with ThreadPoolExecutor(2) as pool:
                    compiled = tuple(pool.map(build, self._lowered))
                if self.device.platform == "cpu":  # Only now is it known how much the learner's updates need.
                    refuse_beyond_memory(0, compiled[1].memory_analysis().temp_size_in_bytes)
                self._compiled = compiled
        return self._compiled


def _compile_for_cpu(lowered: Any) -> Any:
    """The options only change the speed, and XLA may rename them. Any other failure comes again without them."""
    try:
        return lowered.compile(CPU_OPTIONS)
    except jax.errors.JaxRuntimeError as error:
        compiled = lowered.compile()
        warnings.warn(f"This XLA refused the options that make programs faster on a CPU: {error}", stacklevel=1)
        return compiled


_programs: collections.OrderedDict[Any, Program] = collections.OrderedDict()
_tracing = threading.Lock()


def program_for(experiment: Lowered, seeds: Any, device: Any, name: str | None) -> Program:
    """Built-in parts are found by their structure. Users' code can change between sweeps without a sign, as when a
    notebook redefines a constant, so it is traced again under each sweep's own `name`, and found by its fingerprint.
    """
    leaves, tree = jax.tree.flatten(experiment)
    context = (device, JaxSettings.current())
    key = (name or (tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves), seeds.shape), context)
    if (program := _programs.get(key)) is not None:
        return program
    with _tracing:
        if key not in _programs:
            program = Program(experiment, seeds, device)
            if name and not (found := program.fingerprint()).calls_python:
                earlier = _programs.get((found, context))
                program = earlier if earlier and earlier.fingerprint() == found else program
                _programs[found, context] = program
            _programs[key] = program
        program = _programs[key]
        while len(_programs) > KEPT_PROGRAMS:
            _programs.popitem(last=False)
        return program


def refresh_constants() -> None:
    """Call it before tracing users' code. If an array has changed in place, it drops all that holds the old values."""
    if not stale_arrays():
        return
    with _tracing:
        _programs.clear()
        jax.clear_caches()
        gc.collect()
    if stale := stale_arrays():
        raise ValueError(
            f"A NumPy array of shape {stale[0].shape} has changed in place, and a compiled function keeps JAX from "
            "seeing that. Put a copy in its place, as in `table = table.copy()`"
        )
