"""Control flow that stays cheap under `vmap`, where each run is one lane."""

from collections.abc import Callable
from typing import Any

import jax


@jax.custom_batching.custom_vmap
def any_lane(flag: jax.Array) -> jax.Array:
    """Whether `flag` holds in any lane, as one value for all lanes.

    A loop or a branch on a flag that differs by lane makes `vmap` select between whole old and new states on every
    pass. On this value it stays a real loop or branch; lanes that have no work to do must mask it themselves.
    """
    return flag


@any_lane.def_vmap
def _any_lane(size: int, batched: Any, flags: jax.Array) -> tuple[jax.Array, bool]:
    return any_lane(flags.any()), False


def repeat(function: Callable[[Any], Any], value: Any, times: Any, wanted: Callable[[Any], jax.Array]) -> Any:
    """Applies `function` up to `times` times, for as long as any lane wants it."""
    return jax.lax.while_loop(
        lambda carry: (carry[0] < times) & any_lane(wanted(carry[1])),
        lambda carry: (carry[0] + 1, function(carry[1])),
        (0, value),
    )[1]
