"""The settings of JAX that a program depends on."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax


class JaxSettings(NamedTuple):
    """Named as JAX's context managers. JAX holds them for each thread, so every worker has to take them up again."""

    enable_x64: bool
    default_matmul_precision: str | None
    default_prng_impl: str
    threefry_partitionable: bool
    numpy_rank_promotion: str
    numpy_dtype_promotion: str

    @classmethod
    def current(cls) -> "JaxSettings":
        return cls(*(getattr(jax, name).value for name in cls._fields))

    def precision(self) -> dict[str, Any]:
        """The two that results keep, because they change the numbers of every experiment."""
        return {name: getattr(self, name) for name in ("enable_x64", "default_matmul_precision")}

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """The checks for NaN are off, because NaN marks what is missing, and a run that makes one is "diverged"."""
        with contextlib.ExitStack() as stack:
            for name, value in (self._asdict() | {"debug_nans": False, "debug_infs": False}).items():
                stack.enter_context(getattr(jax, name)(value))
            yield
