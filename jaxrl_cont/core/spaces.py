"""What an environment shows and what it accepts."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core.chance import uniform
from jaxrl_cont.core.coerce import coerce


@dataclasses.dataclass(frozen=True)
class Discrete:
    """The integers 0 .. n − 1."""

    n: int

    def __post_init__(self) -> None:
        if np.ndim(self.n):
            raise ValueError(f"Discrete takes one count, not {self.n!r}. Number the combinations of several choices")
        object.__setattr__(self, "n", coerce("Discrete.n", self.n, int))
        if self.n < 1:
            raise ValueError(f"Discrete.n must be at least 1, not {self.n}")

    def sample(self, key: jax.Array) -> jax.Array:
        return jnp.minimum((uniform(key) * self.n).astype(int), self.n - 1)


class Box:
    """Vectors between `low` and `high`, which hold one number for each dimension.

    Args:
        strict: False says that observations may leave the box, which is then only the range that bases cover.
        candidates: for actions, the [count, size] points among which value-based agents choose by default.
        names: one for each dimension, for plots.
    """

    def __init__(
        self, low: Any, high: Any, *, strict: bool = True, candidates: Any = None, names: tuple[str, ...] = ()
    ) -> None:
        # Bounds may follow from traced settings; NumPy keeps the others readable while a program is traced.
        xp: Any = jnp if any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((low, high))) else np
        self.low, self.high = xp.broadcast_arrays(*(xp.atleast_1d(xp.asarray(x, dtype=float)) for x in (low, high)))
        self.size: int = self.low.size
        self.strict, self.candidates, self.names = strict, candidates, names
        if self.low.ndim != 1:
            raise ValueError(f"A Box holds flat vectors, not arrays of shape {self.low.shape}")
        if xp is np and not np.all(self.low <= self.high):
            raise ValueError(f"A Box needs low <= high in every dimension, not {self.low} and {self.high}")

    @property
    def bounded(self) -> bool:
        return not isinstance(self.low, np.ndarray) or bool(np.all(self.high - self.low < 1e30))

    def sample(self, key: jax.Array) -> jax.Array:
        return uniform(key, (self.size,), self.low, self.high)

    def __repr__(self) -> str:
        return f"Box({self.low}, {self.high})"


Space = Discrete | Box


def same_space(a: Space, b: Space) -> bool:
    if isinstance(a, Box) and isinstance(b, Box):
        return a.size == b.size and np.allclose([a.low, a.high], [b.low, b.high], rtol=1e-6, atol=0)
    return a == b


def blank_action(space: Space) -> jax.Array:
    """An action of the right shape and dtype, for tracing."""
    return jnp.zeros((), int) if isinstance(space, Discrete) else jnp.zeros(space.size)
