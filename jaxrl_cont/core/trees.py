"""Operations on pytrees of arrays."""

import math
from typing import Any

import jax
import jax.numpy as jnp

SMALL = 2**14  # numbers in an array that costs nothing to copy now and then


def choose(condition: Any, new: Any, old: Any) -> Any:
    """`new` where the scalar `condition` holds, in the dtypes of `old`. Too slow for large weights on every step."""
    return jax.tree.map(lambda a, b: jax.lax.select(condition, a, b), like(new, old), old)


def like(tree: Any, model: Any) -> Any:
    """`tree` in the dtypes of `model`, as a loop's carry must be."""
    return jax.tree.map(lambda x, m: x if is_key(m) else jnp.asarray(x, jnp.result_type(m)), tree, model)


def as_arrays(tree: Any) -> Any:
    """Python numbers as arrays of a definite dtype."""
    return like(tree, tree)


def is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def all_finite(tree: Any) -> jax.Array:
    floats = [leaf.ravel() for leaf in jax.tree.leaves(tree) if jnp.issubdtype(leaf.dtype, jnp.inexact)]
    # One pass over all the small leaves compiles far sooner than one for each.
    small = jnp.concatenate([jnp.zeros(1), *(leaf for leaf in floats if leaf.size <= SMALL)])
    return jnp.array([jnp.isfinite(leaf).all() for leaf in (small, *(x for x in floats if x.size > SMALL))]).all()


def count_bytes(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def by_name(tree: Any) -> dict[str, Any]:
    """The leaves, in order, under their dotted paths. Where two paths read alike, the later has its place appended."""
    named: dict[str, Any] = {}
    for place, (path, leaf) in enumerate(jax.tree.leaves_with_path(tree)):
        name = jax.tree_util.keystr(path, simple=True, separator=".") or "state"
        named[f"{name}#{place}" if name in named else name] = leaf
    return named


def to_plain(tree: Any) -> Any:
    """Random keys as their integers, which NumPy and files can hold."""
    return jax.tree.map(lambda leaf: jax.random.key_data(leaf) if is_key(leaf) else leaf, tree)


def from_plain(leaves: Any, model: Any) -> Any:
    """The tree shaped as `model`, from the leaves that `to_plain` gave."""
    tree = jax.tree.unflatten(jax.tree.structure(model), leaves)
    return jax.tree.map(lambda x, m: jax.random.wrap_key_data(x, dtype=m.dtype) if is_key(m) else x, tree, model)
