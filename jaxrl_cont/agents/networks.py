"""The neural networks of PPO."""

import math
from typing import Any, NamedTuple

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxrl_cont.core import Features
from jaxrl_cont.core.chance import normal, split, uniform
from jaxrl_cont.linear.rows import MOST_TERMS, SHORT_ROW, combine, contract

FEW_INPUTS = 8


class Network(NamedTuple):
    """Layers of tanh units, or a user's own `body`, followed by a linear output. Variables are laid out as in Flax."""

    layers: tuple[int, ...]
    body: nn.Module | None
    outputs: int
    initializer: str
    output_gain: float

    def init(self, key: jax.Array, x: jax.Array) -> dict[str, Any]:
        variables: dict[str, Any] = {"params": {}}
        widths = [*self._hidden(), self.outputs]
        body_key, *keys = split(key, 1 + len(widths))
        if self.body is not None:
            x, own = self.body.init_with_output(body_key, x)
            variables |= {kind: {"body": values} for kind, values in own.items()}
        for layer, shape in enumerate(zip([x.shape[-1], *widths], widths, strict=False)):
            kernel = self._kernel(keys[layer], shape, math.sqrt(2) if layer + 1 < len(widths) else self.output_gain)
            variables["params"][f"Dense_{layer}"] = {"kernel": kernel, "bias": jnp.zeros(shape[1])}
        return variables

    def apply(self, variables: dict[str, Any], x: Any, acting: bool = False) -> jax.Array:
        """The outputs for a batch `x`. With `acting`, they take a form that is quicker but has no gradient."""
        if self.body is not None:
            x = _apply_body(self.body, {kind: each["body"] for kind, each in variables.items() if "body" in each}, x)
        for layer in range(len(self._hidden()) + 1):
            dense = variables["params"][f"Dense_{layer}"]
            x = (_act_on if acting else jnp.matmul)(jnp.tanh(x) if layer else x, dense["kernel"]) + dense["bias"][None]
        return x

    def _hidden(self) -> tuple[int, ...]:
        return self.layers if self.body is None else ()

    def _kernel(self, key: jax.Array, shape: tuple[int, int], gain: float) -> jax.Array:
        """Glorot or orthogonal weights. JAX's own initialisers take several times as long to compile."""
        if self.initializer == "glorot":
            return math.sqrt(6 / sum(shape)) * uniform(key, shape, -1.0, 1.0)
        basis, triangle = jnp.linalg.qr(normal(key, (max(shape), min(shape))))
        tall = gain * basis * jnp.sign(jnp.diagonal(triangle))[None]
        return tall if shape[0] >= shape[1] else tall.T


def _apply_body(body: nn.Module, variables: dict[str, Any], x: jax.Array) -> Any:
    """PPO compares the chance of an action when it was taken with its chance later, so a module must be a function."""
    try:
        return body.apply(variables, x)
    except flax.errors.ModifyScopeVariableError as error:
        raise ValueError(
            f"{type(body).__name__} changes its own mutable state when it is called, as BatchNorm does with "
            "use_running_average=False, but PPO trains only parameters. Use LayerNorm, or use_running_average=True"
        ) from error
    except flax.errors.InvalidRngError as error:
        raise ValueError(
            f"{type(body).__name__} needs a random key when it is called, as Dropout does, but PPO needs the same "
            "output for the same observation. Remove the layer, or give it deterministic=True"
        ) from error


@jax.custom_batching.custom_vmap
def _act_on(inputs: jax.Array, kernel: jax.Array) -> jax.Array:
    """`inputs @ kernel`. A small product is a sum of rows, since a matrix library would split the rollout's loop."""
    if len(inputs) > FEW_INPUTS or max(kernel.shape) > MOST_TERMS:
        return inputs @ kernel

    def product(x: jax.Array) -> jax.Array:
        return contract(kernel.T, x) if kernel.shape[1] < SHORT_ROW else combine(kernel, Features(None, x))

    return jax.vmap(product)(jax.lax.optimization_barrier(inputs))


@_act_on.def_vmap
def _act_on_many(size: int, batched: list[bool], inputs: jax.Array, kernel: jax.Array) -> tuple[jax.Array, bool]:
    """A batch of environments shares its weights, so it only adds rows. A batch of runs does not, and uses `matmul`."""
    if batched[1]:
        return jax.vmap(jnp.matmul, (0 if batched[0] else None, 0))(inputs, kernel), True
    return _act_on(inputs.reshape(-1, len(kernel)), kernel).reshape(*inputs.shape[:-1], -1), True
