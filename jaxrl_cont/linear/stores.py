"""Three ways to hold linear weights: without traces, with a trace for every feature, and with lazy traces.

Each sees the weights of the active features as a block [columns, active], and makes the same update:

    z = mark(decay · z);  w += step · z + correction · gradient
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Features
from jaxrl_cont.core.trees import choose
from jaxrl_cont.linear.rows import add_rows, after, combine, contract, get_rows, put_rows


class Update(NamedTuple):
    gradient: jax.Array  # [columns, active]
    mark: Callable[[jax.Array], jax.Array]  # the decayed trace of the active features -> their new trace
    decay: jax.Array  # []
    step: jax.Array  # []
    correction: jax.Array  # []
    valid: jax.Array  # []; where False, `gradient`, `step` and `correction` are 0 and `decay` is 1


class Plain:
    """No traces. Weights are [features, columns], unless they are dense and those rows too short to vectorise."""

    def __init__(self, dense: bool, columns: int) -> None:
        self.transposed = dense and columns < 8

    def init(self, weights: jax.Array) -> jax.Array:
        return weights.T if self.transposed else weights

    def weights(self, state: jax.Array) -> jax.Array:
        return self.init(state)

    def read(self, state: jax.Array, features: Features) -> jax.Array:
        return contract(state, features.value) if self.transposed else combine(state, features)

    def learn(self, state: jax.Array, index: jax.Array | None, update: Update) -> jax.Array:
        change = (update.step + update.correction) * update.gradient
        if self.transposed:
            return state + change
        if index is None:  # XLA vectorises a scatter along each row, but not a plain sum with such short rows
            index = jax.lax.optimization_barrier(jnp.arange(len(state)))
        return add_rows(state, index, change.T)


class DenseTraces:
    """Weights and traces, each [columns, features]."""

    def init(self, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        return weights.T, jnp.zeros_like(weights.T)

    def weights(self, state: tuple[jax.Array, jax.Array]) -> jax.Array:
        return state[0].T

    def read(self, state: tuple[jax.Array, jax.Array], features: Features) -> jax.Array:
        return contract(state[0], features.value)

    def learn(self, state: tuple[jax.Array, jax.Array], index: None, update: Update) -> tuple[jax.Array, jax.Array]:
        weights, traces = state
        traces = jax.lax.optimization_barrier(update.mark(update.decay * traces))
        return weights + update.step * traces + update.correction * update.gradient, traces


class LazyState(NamedTuple):
    table: jax.Array  # [features, 2·columns + 1]: weights and traces as of the last visit, and that visit's slot
    visited: jax.Array  # [slots, active]: the features of each recent step
    decay: jax.Array  # [slots + 1]: how far a trace from that step has decayed
    credit: jax.Array  # [slots + 1]: what a unit trace from that step has earned since
    slot: jax.Array  # []


class LazyTraces:
    """Traces for a local basis, at a cost that does not grow with the number of features.

    Between two visits to a feature, its trace only decays and its weight only gains multiples of that trace. So two
    numbers for each recent step bring any feature up to date when it is next needed. A step is forgotten after
    `slots` more, by when its trace is below float32's resolution. Slot number `slots` stands for no trace.
    """

    def __init__(self, slots: int, active: int) -> None:
        self.slots, self.active = slots, active

    def init(self, weights: jax.Array) -> LazyState:
        table = jnp.hstack([weights, jnp.zeros_like(weights), jnp.full((len(weights), 1), float(self.slots))])
        zeros = jnp.zeros(self.slots + 1)
        return LazyState(table, jnp.zeros((self.slots, self.active), int), zeros, zeros, jnp.zeros((), int))

    def weights(self, state: LazyState) -> jax.Array:
        return self._current(state, state.table)[0]

    def read(self, state: LazyState, features: Any) -> jax.Array:
        return contract(self._current(state, get_rows(state.table, features.index))[0].T, features.value)

    def learn(self, state: LazyState, index: jax.Array, update: Update) -> LazyState:
        forgotten = after(update.step, get_rows(state.visited, state.slot), state.table)
        rows = get_rows(state.table, forgotten)
        weights, traces = self._current(state, rows)
        due = update.valid & (rows[:, -1:] == state.slot)
        table = put_rows(state.table, forgotten, jnp.where(due, _pack(weights, traces, self.slots), rows))

        rows = get_rows(table, index)
        weights, traces = self._current(state, rows)
        weights, traces = weights + update.correction * update.gradient.T, update.mark(update.decay * traces.T).T
        table = put_rows(table, index, jnp.where(update.valid, _pack(weights, traces, state.slot), rows))

        now = update.valid & (jnp.arange(self.slots + 1) == state.slot)
        decay = jnp.where(now, 1, update.decay * state.decay)
        credit = jnp.where(now, 0, state.credit) + update.step * decay
        visited = put_rows(state.visited, state.slot, jnp.where(update.valid, index, forgotten))
        slot = choose(update.valid, jnp.where(state.slot + 1 == self.slots, 0, state.slot + 1), state.slot)
        return LazyState(table, visited, decay, credit, slot)

    def _current(self, state: LazyState, rows: jax.Array) -> tuple[jax.Array, jax.Array]:
        (weights, traces), slot = jnp.split(rows[:, :-1], 2, axis=1), rows[:, -1:].astype(int)
        return weights + get_rows(state.credit, slot) * traces, get_rows(state.decay, slot) * traces


def _pack(weights: jax.Array, traces: jax.Array, slot: jax.Array | int) -> jax.Array:
    return jnp.hstack([weights, traces, jnp.full((len(weights), 1), slot, float)])
