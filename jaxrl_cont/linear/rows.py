"""Reads and writes of a few rows of weights, in the forms that XLA compiles well.

Inside a loop on a CPU, XLA multiplies a matrix by a vector one number at a time. Sums of slices are vectorised, and are
3 to 10 times as fast. They also keep float32's precision on accelerators.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Features
from jaxrl_cont.core.trees import count_bytes

MOST_TERMS = 64  # the most slices in one sum, as compile time grows with their number
VECTOR = 16  # the float32 numbers in the widest vector register
SHORT_ROW = 8  # below this many columns, a dense product is quicker along the features
LARGE_BYTES = 2**16  # from this size on, work on a table has to be ordered by `after`


def get_rows(array: jax.Array, index: jax.Array) -> jax.Array:
    # The barrier stops XLA from putting off the read until after a write, for which it would copy the whole array.
    return jax.lax.optimization_barrier(_at(array, index).get(mode="promise_in_bounds"))


def put_rows(array: jax.Array, index: jax.Array, rows: jax.Array) -> jax.Array:
    return _at(array, index).set(jax.lax.optimization_barrier(rows), mode="promise_in_bounds")


def add_rows(array: jax.Array, index: jax.Array, rows: jax.Array) -> jax.Array:
    return _at(array, index).add(rows, mode="promise_in_bounds")


def look_up(numbers: jax.Array, places: jax.Array) -> jax.Array:
    """`numbers[places]`, where `places` are whole numbers below 2²³ held as floats."""
    # Adding 2²³ moves a whole number into the low bits of its float. That is quicker than a cast, which checks range.
    index = (places.astype(jnp.float32) + 2**23).view(jnp.int32) & (2 ** len(numbers).bit_length() - 1)
    if len(index) > VECTOR:  # a gather only pays for many indices
        return get_rows(numbers, index)
    return jax.lax.optimization_barrier(jnp.stack([_at(numbers, each).get(mode="promise_in_bounds") for each in index]))


def after(earlier: Any, value: Any, table: Any) -> Any:
    """Returns `value`, but makes XLA compute `earlier` before anything that uses the result.

    If work on a large `table` could run side by side, XLA gives up the loop's single kernel, and is ten times as slow.
    The order comes from a real dependency: if the first number in `earlier` is NaN, the floats in the result are NaN
    and its indices are 0.
    """
    if count_bytes(table) < LARGE_BYTES:
        return value
    lost = jax.lax.optimization_barrier(jnp.isnan(jax.tree.leaves(earlier)[0].ravel()[0]))
    return jax.tree.map(lambda x: jnp.where(lost, jnp.nan if jnp.issubdtype(x.dtype, jnp.floating) else 0, x), value)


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
