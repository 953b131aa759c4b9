"""Three ways to hold linear weights: without traces, with a trace for every feature, and with lazy traces.

Each makes the same update, with the gradient outer(value, direction) on the rows of the active features:

    z = mark(decay · z);  w += step · z + correction · gradient
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxrl_cont.core import Features
from jaxrl_cont.core.trees import choose
from jaxrl_cont.linear.rows import SHORT_ROW, VECTOR, add_rows, combine, contract, get_rows, look_up, put_rows

MAX_TRACE_STEPS = 8_000_000  # lazy traces number their slots in float32, and `look_up` needs those below 2²³


class Update(NamedTuple):
    value: jax.Array  # [active]
    direction: jax.Array  # [columns]
    mark: Callable[..., jax.Array]  # (decayed traces, gradient, the traces' product with the features) -> new traces
    decay: jax.Array  # []
    step: jax.Array  # []
    correction: jax.Array | None  # []
    valid: jax.Array  # []; where False, `direction`, `step` and `correction` are 0 and `decay` is 1

    @property
    def gradient(self) -> jax.Array:
        """The gradient on the rows of the active features, as an array [active, columns]."""
        return jnp.outer(self.value, self.direction)

    def correct(self, weights: jax.Array, gradient: jax.Array) -> jax.Array:
        return weights if self.correction is None else weights + self.correction * gradient


class Plain:
    """No traces. Weights are [features, columns], unless they are dense and those rows too short to vectorise."""

    def __init__(self, dense: bool, columns: int) -> None:
        self.transposed = dense and columns < SHORT_ROW

    def init(self, weights: jax.Array) -> jax.Array:
        return weights.T if self.transposed else weights

    def weights(self, state: jax.Array) -> jax.Array:
        return self.init(state)

    def read(self, state: jax.Array, features: Features) -> jax.Array:
        return contract(state, features.value) if self.transposed else combine(state, features)

    def learn(self, state: jax.Array, features: Features, update: Update) -> jax.Array:
        change, index = update.correct(update.step * update.gradient, update.gradient), features.index
        if self.transposed:
            return state + change.T
        if index is None:  # XLA vectorises a scatter along each row, but not a plain sum with such short rows
            index = jax.lax.optimization_barrier(jnp.arange(len(state)))
        return add_rows(state, index, change)


class DenseTraces:
    """Weights and traces, each [columns, features]."""

    def init(self, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
        return weights.T, jnp.zeros_like(weights.T)

    def weights(self, state: tuple[jax.Array, jax.Array]) -> jax.Array:
        return state[0].T

    def read(self, state: tuple[jax.Array, jax.Array], features: Features) -> jax.Array:
        return contract(state[0], features.value)

    def learn(self, state: tuple[jax.Array, jax.Array], features: Features, update: Update) -> tuple[jax.Array, ...]:
        weights, traces, gradient = state[0], update.decay * state[1], jnp.outer(update.direction, update.value)
        traces = jax.lax.optimization_barrier(update.mark(traces, gradient, contract(traces, features.value)))
        return update.correct(weights + update.step * traces, gradient), traces


class LazyState(NamedTuple):
    table: jax.Array  # [features, 3, columns]: weights and traces as of the last visit, and that visit's slot
    visited: jax.Array  # [slots, active]: the features of each recent step
    decay: jax.Array  # [slots]: how far a trace from that step has decayed
    credit: jax.Array  # [slots]: what a unit trace from that step has earned since
    slot: jax.Array  # [], the slot that the coming step will use


class LazyTraces:
    """Traces for a local basis, at a cost that does not grow with the number of features.

    Between two visits to a feature, its trace only decays and its weight only gains multiples of that trace. So two
    numbers for each recent step bring any feature up to date when it is next needed. A step is forgotten after
    `slots` more, by when its trace is below float32's resolution. Everything is in one table, because work on several
    could run side by side (see `rows.after`).
    """

    def __init__(self, slots: int, active: int) -> None:
        self.slots, self.active = slots + -slots % VECTOR, active

    def init(self, weights: jax.Array) -> LazyState:
        table, zeros = _pack(weights, jnp.zeros_like(weights), 0), jnp.zeros(self.slots)
        return LazyState(table, jnp.zeros((self.slots, self.active), int), zeros, zeros, jnp.zeros((), int))

    def weights(self, state: LazyState) -> jax.Array:
        return _weights(state, state.table)

    def read(self, state: LazyState, features: Any) -> jax.Array:
        return combine(_weights(state, get_rows(state.table, features.index)), Features(None, features.value))

    def learn(self, state: LazyState, features: Any, update: Update) -> LazyState:
        rows = get_rows(state.table, features.index)
        traces = jax.lax.optimization_barrier(update.decay * _of_visit(state.decay, rows) * rows[:, 1])
        traces = update.mark(traces, update.gradient, combine(traces, Features(None, features.value)))
        marked = _pack(update.correct(_weights(state, rows), update.gradient), traces, state.slot)

        def put(array: jax.Array, index: jax.Array, new: Any) -> jax.Array:
            return put_rows(array, index, jnp.where(update.valid, new, get_rows(array, index)))

        table, visited = put(state.table, features.index, marked), put(state.visited, state.slot, features.index)
        decay = put(update.decay * state.decay, state.slot, 1)
        credit = put(state.credit + update.step * decay, state.slot, update.step)
        slot = choose(update.valid, jnp.where(state.slot + 1 == self.slots, 0, state.slot + 1), state.slot)
        return _forget(LazyState(table, visited, decay, credit, slot))


def _forget(state: LazyState) -> LazyState:
    """Frees the coming step's slot. Features last visited in it get their pending updates, and lose their traces."""
    index = get_rows(state.visited, state.slot)
    weights, traces, slots = jnp.unstack(get_rows(state.table, index), axis=1)
    lost = jnp.where(slots == state.slot, traces, 0)
    rows = _pack(weights + get_rows(state.credit, state.slot) * lost, traces - lost, slots)
    return state._replace(table=put_rows(state.table, index, rows))


def _weights(state: LazyState, rows: jax.Array) -> jax.Array:
    return jax.lax.optimization_barrier(rows[:, 0] + _of_visit(state.credit, rows) * rows[:, 1])


def _of_visit(by_slot: jax.Array, rows: jax.Array) -> jax.Array:
    return look_up(by_slot, rows[:, 2, 0])[:, None]


def _pack(weights: jax.Array, traces: jax.Array, slot: jax.Array | int) -> jax.Array:
    return jnp.stack([weights, traces, jnp.full(weights.shape, slot, float)], axis=1)
