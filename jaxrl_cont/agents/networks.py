"""The neural networks of PPO."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp


class Network(nn.Module):
    """Layers of tanh units, or a user's own `body`, followed by a linear output."""

    layers: tuple[int, ...]
    body: nn.Module | None
    outputs: int
    initializer: str
    output_gain: float

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.body is not None:
            x = self.body(x)
        else:
            for width in self.layers:
                x = jnp.tanh(self._dense(width, math.sqrt(2))(x))
        return self._dense(self.outputs, self.output_gain)(x)

    @nn.nowrap
    def _dense(self, width: int, gain: float) -> nn.Dense:
        orthogonal = self.initializer == "orthogonal"
        kernel = nn.initializers.orthogonal(gain) if orthogonal else nn.initializers.glorot_uniform()
        return nn.Dense(width, kernel_init=kernel, param_dtype=jnp.result_type(float))
