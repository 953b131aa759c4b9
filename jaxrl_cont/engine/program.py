"""The compiled functions of one group of runs, kept for later sweeps."""

import collections
import contextlib
import functools
import hashlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core.parts import Part, walk
from jaxrl_cont.core.trees import by_name, from_plain, to_plain
from jaxrl_cont.experiment import Lowered
from jaxrl_cont.loop import Loop

KEPT_PROGRAMS = 64
# Level 1 compiles a third sooner and runs as fast. Without the second, XLA leaves half of AVX-512's width unused.
CPU_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}


class JaxSettings(NamedTuple):
    """The caller's settings. JAX holds them for each thread, so every worker has to take them up again."""

    x64: bool
    precision: str | None
    rank_promotion: str

    @classmethod
    def current(cls) -> "JaxSettings":
        names = ("jax_enable_x64", "jax_default_matmul_precision", "jax_numpy_rank_promotion")
        return cls(*(getattr(jax.config, name) for name in names))

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        precision, promotion = (
            jax.default_matmul_precision(self.precision),
            jax.numpy_rank_promotion(self.rank_promotion),
        )
        with jax.enable_x64(self.x64), precision, promotion:
            yield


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
            run = Loop(jax.tree.unflatten(tree, leaves)).init(jax.random.key(seed))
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
        starting = jax.jit(over_lanes(start), keep_unused=True).lower(*placed((leaves, seeds)))
        arguments = placed((leaves, starting.out_info, jax.ShapeDtypeStruct((), jnp.int32)))
        self._lowered = (starting, jax.jit(over_lanes(advance, in_axes=(0, 0, None))).lower(*arguments))
        self._lock = threading.Lock()
        self._compiled: Any = None

    @functools.cached_property
    def digest(self) -> str:
        """Changes with anything that the computation depends on, users' own code and its constants included."""
        return hashlib.sha256("".join(lowered.as_text() for lowered in self._lowered).encode()).hexdigest()

    def compiled(self) -> tuple[Any, Any]:
        with self._lock:
            if self._compiled is None:
                settings = JaxSettings.current()

                def build(lowered: Any) -> Any:
                    with settings.applied():
                        return lowered.compile(CPU_OPTIONS if self.device.platform == "cpu" else None)

                with ThreadPoolExecutor(2) as pool:
                    self._compiled = tuple(pool.map(build, self._lowered))
        return self._compiled


_programs: collections.OrderedDict[Any, Program] = collections.OrderedDict()
_tracing = threading.Lock()


def is_built_in(experiment: Lowered) -> bool:
    """Whether the experiment holds no code but this package's."""
    data = (Part, int, float, str, tuple, type(None), np.ndarray)
    return all(
        type(part).__module__.startswith("jaxrl_cont.") and all(isinstance(x, data) for x in vars(part).values())
        for part in walk(experiment)
    )


def program_for(experiment: Lowered, seeds: Any, device: Any, name: str | None) -> Program:
    """Built-in parts are found by their structure. Users' code can change between sweeps without a sign, as when a
    notebook redefines a constant, so it is traced again under each sweep's own `name`, and found by its digest.
    """
    leaves, tree = jax.tree.flatten(experiment)
    key = (name or (tree, tuple(leaf.shape for leaf in leaves), seeds.shape), device, JaxSettings.current())
    if (program := _programs.get(key)) is not None:
        return program
    with _tracing:
        if key not in _programs:
            program = Program(experiment, seeds, device)
            _programs[key] = _programs.setdefault((program.digest, device), program) if name else program
        program = _programs[key]
        while len(_programs) > KEPT_PROGRAMS:
            _programs.popitem(last=False)
        return program
