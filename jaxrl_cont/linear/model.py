"""A linear function of features with one or more outputs, and its updates."""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Features
from jaxrl_cont.core.chance import GOLDEN, numbered_keys, uniform
from jaxrl_cont.linear.encoder import Encoder
from jaxrl_cont.linear.rows import contract
from jaxrl_cont.linear.stores import MAX_TRACE_STEPS, DenseTraces, LazyTraces, Plain, Update

Trace = Literal["accumulating", "replacing", "true_online"]
EXACT = jax.lax.Precision.HIGHEST  # accelerators otherwise round products to about three digits


class Linear:
    """outputs = read · (W x(s)), and a step for output a adds step · outer(write[a], x(s)) to W.

    With separate weights for each output, `read` and `write` are the identity. With features Φ [outputs, K] over
    candidate actions, the weights of x(s) ⊗ Φ[a] are held projected on the candidates: read = I and write = ΦΦᵀ, which
    is exact and makes a step's cost independent of K. Replacing traces are not linear, so they keep read = write = Φ.

    Args:
        actions: the basis over the action and the candidates [outputs, size], if the outputs share weights.
        trace_steps: for how many steps a trace matters; 0 for no traces.
    """

    def __init__(
        self,
        encoder: Encoder,
        outputs: int,
        actions: tuple[Encoder, jax.Array] | None = None,
        trace_steps: int = 0,
        trace: Trace = "accumulating",
    ) -> None:
        self.encoder, self.outputs, self.trace = encoder, outputs, trace
        self.step_sizes = encoder.step_sizes()
        self.shared: jax.Array | None = None
        self.column_shape: tuple[int, ...] = (outputs,)
        self.write: jax.Array | None = None
        self.projected = not (trace == "replacing" and trace_steps)
        self.action_norm: Any = 1.0
        if actions is not None:
            over_action, candidates = actions
            self.shared, self.column_shape = jax.vmap(over_action.dense)(candidates), over_action.shape
            sizes = over_action.step_sizes()
            self.write = self.shared if sizes is None else self.shared * sizes[None]
            self.action_norm = jnp.mean(jnp.sum(self.write * self.shared, axis=1))
            if self.projected:
                self.write = jnp.matmul(self.write, self.shared.T, precision=EXACT)
        dense = encoder.layout.index is None
        self.columns = outputs if self.projected or self.shared is None else self.shared.shape[1]
        # Rows are padded to a multiple of 4, as a row of 4 takes one instruction where a row of 3 takes several.
        self.spare = 0 if dense or self.columns < 3 else -self.columns % 4
        self.store: Any = Plain(dense, outputs)
        if trace_steps > MAX_TRACE_STEPS and not dense:
            raise ValueError(
                f"With a local basis, a trace may last {MAX_TRACE_STEPS:,} steps at most, and a decay that is traced "
                "by JAX counts as no decay. Give the task a lower `max_steps`, or build the agent outside `jit`"
            )
        if trace_steps:
            self.store = DenseTraces() if dense else LazyTraces(trace_steps, len(encoder.layout.value))

    def init(self, key: jax.Array, value: Any = 0.0, spread: Any = None) -> Any:
        """Weights uniform in [value, value + spread), drawn by coordinates so that padding leaves them alone."""
        shape = self.encoder.shape + self.column_shape
        weights = jnp.full(shape, value, float)
        if spread is not None:
            name = jnp.zeros(shape, jnp.uint32)
            for axis in range(len(shape)):
                name = name * np.uint32(GOLDEN) + jax.lax.broadcasted_iota(jnp.uint32, shape, axis)
            draws = jax.vmap(uniform)(numbered_keys(key, name.ravel()))
            weights += spread * draws.reshape(shape)
        weights = weights.reshape(self.encoder.count, -1)
        return self.store.init(self._widen(self._project(weights) if self.projected else weights))

    def read(self, state: Any, features: Features) -> jax.Array:
        """The value of each output for these features, as an array [outputs]."""
        return self._outputs(self.store.read(state, features))

    def learn(
        self,
        state: Any,
        features: Features,
        output: jax.Array,
        alpha: Any,
        error: jax.Array,
        decay: Any,
        valid: jax.Array,
        drift: Any = 0.0,
    ) -> Any:
        """z = decay · z + ∇; w += alpha · error · z, or the replacing or true online form of that.

        Args:
            output: the index of the output whose gradient ∇ is, or [outputs] coefficients that mix several.
            drift: for true online traces, how far the last update moved this output (Q − Q_old).
        """
        if output.ndim:
            direction = self._widen(output if self.write is None else jnp.matmul(output, self.write, precision=EXACT))
        elif self.write is None:
            direction = jax.nn.one_hot(output, self.columns + self.spare)
        else:
            direction = self._widen(self.write)[output]
        value = features.value
        if self.step_sizes is not None:
            value *= self.step_sizes if features.index is None else self.step_sizes[features.index]
        value, direction = jax.lax.optimization_barrier((value, jnp.where(valid, direction, 0)))

        def mark(traces: jax.Array, gradient: jax.Array, overlap: jax.Array) -> jax.Array:
            if self.trace == "replacing":
                return jnp.where(traces > gradient, traces, gradient)
            if self.trace == "true_online":  # van Seijen and Sutton, 2014
                return traces + (1 - alpha * self._outputs(overlap)[output]) * gradient
            return traces + gradient

        step, correction = jnp.where(valid, alpha * error, 0), None
        if self.trace == "true_online":
            step, correction = jnp.where(valid, alpha * (error + drift), 0), jnp.where(valid, -alpha * drift, 0)
        decay, step, correction = jax.lax.optimization_barrier((jnp.where(valid, decay, 1.0), step, correction))
        return self.store.learn(state, features, Update(value, direction, mark, decay, step, correction, valid))

    def export(self, state: Any) -> jax.Array:
        """The weights as an array [*features' shape, outputs], in whichever form the store holds them."""
        weights = self.store.weights(state)[:, : self.columns]
        return (weights if self.projected else self._project(weights)).reshape(*self.encoder.shape, self.outputs)

    def evaluate(self, exported: jax.Array, observation: jax.Array) -> jax.Array:
        """The value of each output at an observation, given the weights that `export` returned."""
        features, weights = self.encoder(observation), exported.reshape(-1, self.outputs)
        return contract((weights if features.index is None else weights[features.index]).T, features.value)

    def squared_norm(self) -> jax.Array:
        """How far a step of α·δ = 1 moves its own output, on average. Default step sizes are divided by this."""

        def at(point: jax.Array) -> jax.Array:
            index, value = self.encoder.basis.features(point)
            sizes = 1.0 if self.step_sizes is None else self.step_sizes if index is None else self.step_sizes[index]
            return jnp.sum(sizes * value**2)

        points = np.random.default_rng(0).random((16, self.encoder.dimensions))
        return jnp.mean(jax.vmap(at)(jnp.asarray(points) * self.encoder.varies[None])) * self.action_norm

    def _project(self, weights: jax.Array) -> jax.Array:
        return weights if self.shared is None else jnp.matmul(weights, self.shared.T, precision=EXACT)

    def _outputs(self, columns: jax.Array) -> jax.Array:
        return columns[: self.columns] if self.projected else self._project(columns[: self.columns])

    def _widen(self, rows: jax.Array) -> jax.Array:
        return jnp.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, self.spare)])
