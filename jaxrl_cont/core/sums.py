"""Long sums that keep their precision. In float32, a plain sum of ten million equal terms is 9% off."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp


class Total(NamedTuple):
    """A running sum that carries its rounding error into the next addition (Kahan, 1965)."""

    value: jax.Array
    error: jax.Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> Self:
        return cls(jnp.zeros(shape), jnp.zeros(shape))

    def add(self, amount: jax.Array) -> "Total":
        amount += self.error
        value = self.value + amount
        error = amount - (value - self.value)
        return Total(value, jnp.where(jnp.isnan(error), 0, error))  # An infinite sum has no error to carry.

    def cleared(self, where: jax.Array) -> "Total":
        return Total(jnp.where(where, 0, self.value), jnp.where(where, 0, self.error))


class Table(NamedTuple):
    """Rows of sums, to which many terms can be added at once.

    Each term is split into its leading 8 bits and the rest. Tens of thousands of the former add up exactly, and the
    latter are too small for their rounding to matter. Call `settle` after about that many terms.
    """

    recent: jax.Array  # [rows, 2 · columns]: the sums of the leading bits, then those of the rest
    settled: jax.Array  # [rows, columns]

    @classmethod
    def zeros(cls, rows: int, columns: int) -> Self:
        return cls(jnp.zeros((rows, 2 * columns)), jnp.zeros((rows, columns)))

    def add(self, rows: jax.Array, terms: jax.Array) -> Self:
        """Adds `terms` [..., columns] to `rows` [...]."""
        leading = jax.lax.reduce_precision(terms, jnp.finfo(terms.dtype).nexp, 7)
        halves = jnp.concatenate([leading, jnp.where(jnp.isfinite(leading), terms - leading, 0)], axis=-1)
        return self._replace(recent=self.recent.at[rows.astype(jnp.uint32)].add(halves, mode="promise_in_bounds"))

    def settle(self) -> "Table":
        return Table(jnp.zeros_like(self.recent), self.sums())

    def sums(self) -> jax.Array:
        leading, rest = jnp.split(self.recent, 2, axis=1)
        return self.settled + (leading + rest)
