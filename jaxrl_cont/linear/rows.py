"""Reads and writes of a few rows of weights, in the forms that XLA compiles well.

Its products of a matrix and a vector run on scalars inside a loop on a CPU. Sums of slices are vectorised, and 3 to 10
times as fast. They also keep float32's precision on accelerators.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Features
from jaxrl_cont.core.trees import count_bytes

MOST_TERMS = 64  # in one sum of slices; compile time grows with them
VECTOR = 16
SHORT_ROW = 8  # below this many columns, a dense product is quicker along the features
LARGE_BYTES = 2**16


def get_rows(array: jax.Array, index: jax.Array) -> jax.Array:
    # The barrier stops XLA from putting off the read until after a write, for which it would copy the whole array.
    return jax.lax.optimization_barrier(_at(array, index).get(mode="promise_in_bounds"))


def put_rows(array: jax.Array, index: jax.Array, rows: jax.Array) -> jax.Array:
    return _at(array, index).set(jax.lax.optimization_barrier(rows), mode="promise_in_bounds")


def add_rows(array: jax.Array, index: jax.Array, rows: jax.Array) -> jax.Array:
    return _at(array, index).add(rows, mode="promise_in_bounds")


def look_up(numbers: jax.Array, places: jax.Array) -> jax.Array:
    """`numbers[places]`, where `places` are whole numbers below 2²³ held as floats."""
    # Adding 2²³ leaves them in the low bits, which spares a conversion its checks of range.
    index = (places.astype(jnp.float32) + 2**23).view(jnp.int32) & (2 ** len(numbers).bit_length() - 1)
    if len(index) > VECTOR:  # a few are fetched sooner one by one
        return get_rows(numbers, index)
    return jax.lax.optimization_barrier(jnp.stack([_at(numbers, each).get(mode="promise_in_bounds") for each in index]))


def after(earlier: Any, value: Any, table: Any) -> Any:
    """`value`, once `earlier` is known (and 0 if that starts with NaN, in a run that has diverged anyway).

    If work on a large `table` could run side by side, XLA gives up the loop's single kernel, and is ten times as slow.
    """
    if count_bytes(table) < LARGE_BYTES:
        return value
    lost = jax.lax.optimization_barrier(jnp.isnan(jax.tree.leaves(earlier)[0].ravel()[0]))
    return jax.tree.map(lambda x: jnp.where(lost, 0, x), value)


def combine(table: jax.Array, features: Features) -> jax.Array:
    """[columns]: the rows of `table` [features, columns], weighted by `features`."""
    index, value = features
    if len(value) > MOST_TERMS:
        return contract((table if index is None else get_rows(table, index)).T, value)
    rows = table if index is None else [_at(table, row).get(mode="promise_in_bounds") for row in index]
    return _add([x * row for x, row in zip(value, rows, strict=True)])


def contract(block: jax.Array, value: jax.Array | None) -> jax.Array:
    """`block` [columns, active] times `value` [active], or times ones."""

    def terms(start: int, stop: int) -> jax.Array:
        return block[:, start:stop] if value is None else block[:, start:stop] * value[None, start:stop]

    size = block.shape[1]
    if size < 2 * VECTOR:
        return terms(0, size).sum(axis=1)
    length = size // min(size // VECTOR, VECTOR)
    folded = _add([terms(start, start + length) for start in range(0, size - length + 1, length)])
    return contract(folded, None) + terms(size - size % length, size).sum(axis=1)


def _add(terms: list[jax.Array]) -> jax.Array:
    while len(terms) > 1:
        terms = [*terms[2:], terms[0] + terms[1]]
    return jax.lax.optimization_barrier(terms[0])


def _at(array: jax.Array, index: jax.Array) -> Any:
    return array.at[index.astype(jnp.uint32)]  # unsigned, so that no code is spent on negative indices
