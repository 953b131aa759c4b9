"""The growth of wealth in one period."""

from typing import Any

import jax
import jax.numpy as jnp


def log_growth(rate: Any) -> jax.Array:
    """log(1 + rate), and −∞ where all is lost, or more than all."""
    return jnp.log1p(jnp.maximum(rate, -1))
