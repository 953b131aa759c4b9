"""Sine and cosine. For float32 on a CPU they are polynomials, as XLA would call the C library for each number."""

import math
from typing import Any

import jax
import jax.numpy as jnp

# Minimax fits over ±π/2, highest power first: of (sin x − x) / x³ and of (cos x − 1) / x², in powers of x².
SINE = (2.59989938e-06, -1.98065454e-04, 8.33301633e-03, -1.66666571e-01)
COSINE = (-2.60756262e-07, 2.47618062e-05, -1.3888402e-03, 4.16666406e-02, -0.5)
# These three parts add up to π. The first two are short, so that their products with a count of half turns are exact.
PI_PARTS = (3.140625, 9.675025939941406e-04, 1.5099579897537296e-07)


@jax.jit
def sin_cos(angle: Any) -> tuple[jax.Array, jax.Array]:
    """The sine and cosine. The error is below 3e-7 up to 10,000 radians, and then grows with the angle's rounding."""
    angle = jnp.asarray(angle, float)
    if angle.dtype != jnp.float32:
        return _native(angle)
    return jax.lax.platform_dependent(angle, cpu=_polynomials, default=_native)


def sin(angle: Any) -> jax.Array:
    return sin_cos(angle)[0]


def cos(angle: Any) -> jax.Array:
    return sin_cos(angle)[1]


def wrap(angle: jax.Array) -> jax.Array:
    """The same direction, between −π and π."""
    return jnp.clip(angle - 2 * math.pi * jnp.floor(angle * (0.5 / math.pi) + 0.5), -math.pi, math.pi)


def _native(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jnp.sin(angle), jnp.cos(angle)


def _polynomials(angle: jax.Array) -> tuple[jax.Array, jax.Array]:
    half_turns = jnp.floor(angle * (1 / math.pi) + 0.5)
    for part in PI_PARTS:
        angle -= half_turns * part
    square, sign = angle * angle, 1 - 2 * (half_turns - 2 * jnp.floor(half_turns * 0.5))
    sine, cosine = angle + angle * _series(SINE, square), 1 + _series(COSINE, square)
    # Without the barriers, XLA computes the polynomials again at each use.
    sine, cosine = (jax.lax.optimization_barrier(jnp.clip(sign * x, -1, 1)) for x in (sine, cosine))
    return sine, cosine


def _series(coefficients: tuple[float, ...], square: jax.Array) -> jax.Array:
    total = coefficients[0] * square
    for coefficient in coefficients[1:]:
        total = (total + coefficient) * square
    return total
