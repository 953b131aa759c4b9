"""Control flow that is cheap both for one run and under `vmap`, where each run is a lane.

A loop or a branch on a flag that differs by lane makes `vmap` select between whole old and new states on every pass.
So these loops run alike in all lanes, and a lane that has no work masks its own.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


@jax.custom_batching.custom_vmap
def any_lane(flag: jax.Array) -> jax.Array:
    """Whether `flag` holds in any lane, as one value for all lanes."""
    return flag


@any_lane.def_vmap
def _any_lane(size: int, batched: Any, flags: jax.Array) -> tuple[jax.Array, bool]:
    return any_lane(flags.any()), False


@jax.custom_batching.custom_vmap
def _stop_or_mask(active: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether the loop goes on, and the mask for its pass. One run stops, so its mask is a constant True."""
    return active, jnp.array(True)


@_stop_or_mask.def_vmap
def _mask_lanes(size: int, batched: Any, active: jax.Array) -> tuple[Any, Any]:
    return (jnp.array(True), active), (False, True)


def repeat(function: Callable[[Any], Any], value: Any, times: Any, wanted: Callable[[Any], jax.Array]) -> Any:
    """Applies `function` up to `times` times, for as long as any lane wants it."""
    return jax.lax.while_loop(
        lambda carry: (carry[0] < times) & any_lane(wanted(carry[1])),
        lambda carry: (carry[0] + 1, function(carry[1])),
        (0, value),
    )[1]


def scan_while(
    function: Callable[[Any, Any, jax.Array], Any], value: Any, inputs: Any, active: Callable[[Any], Any]
) -> Any:
    """`value = function(value, input, mask)` for each of `inputs`, for as long as `active(value)`.

    One run leaves the loop, and pays for no masks. Lanes make every pass with `mask` False once they are done, because
    an accelerator has to ask the host about each pass of a loop whose length it does not know.
    """
    count = len(jax.tree.leaves(inputs)[0])

    def body(carry: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
        place, value = carry
        current = jax.tree.map(lambda x: jax.lax.dynamic_index_in_dim(x, place, keepdims=False), inputs)
        return place + 1, function(value, current, _stop_or_mask(active(value))[1])

    return jax.lax.while_loop(
        lambda carry: (carry[0] < count) & _stop_or_mask(active(carry[1]))[0], body, (jnp.uint32(0), value)
    )[1]
