"""What the bases share: counts that are given once or for each dimension, and products over dimensions."""

from typing import Any

import jax

Counts = int | tuple[int, ...]


def usual(dimensions: int) -> int:
    """Divisions of each dimension that give a few hundred cells at most: a learner has to visit them all."""
    return max(2, min(8, int(300 ** (1 / dimensions))))


def each(counts: Any, dimensions: int) -> tuple[Any, ...]:
    return counts if isinstance(counts, tuple) else (counts,) * dimensions


def restrict(basis: Any, names: tuple[str, ...], chosen: slice, dimensions: int) -> Any:
    """The basis with its per-dimension fields cut down to the chosen dimensions."""
    counts = getattr(basis, names[0])
    if isinstance(counts, tuple) and len(counts) != dimensions:
        raise ValueError(
            f"The basis has {len(counts)} counts in `{names[0]}`, but its features span {dimensions} dimensions: those "
            "of the observation, followed by those of a continuous action unless action_features='separate'"
        )
    return basis.evolve(**{name: each(getattr(basis, name), dimensions)[chosen] for name in names})


def flatten(products: jax.Array) -> jax.Array:
    """Flattens an outer product. Without the barrier, XLA would divide each flat index to find its two factors."""
    return jax.lax.optimization_barrier(products).ravel()
