"""Checks of a user's own basis, made before training so that a mistake gets a message."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Features
from jaxrl_cont.linear.encoder import Encoder

MOST_POINTS = 256
MOST_NUMBERS = 2**20  # in the features of all the points that are tried


def check_basis(encoder: Encoder, traces: bool, replacing: bool) -> None:
    """Raises ValueError if the basis breaks its protocol, or does not suit the kind of traces that the agent has."""
    if encoder.built_in:
        return
    name, active = type(encoder.basis).__name__, _check_shapes(encoder)
    points = _points(max(3, min(MOST_POINTS, MOST_NUMBERS // active)), encoder.dimensions) * encoder.varies[None]
    with jax.ensure_compile_time_eval():
        index, value = jax.device_get(jax.vmap(encoder.basis.features)(jnp.asarray(points)))

    def refuse(faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            point = points[faulty.any(axis=1).argmax()].round(4).tolist()
            raise ValueError(f"At the point {point} of the unit cube, {name}.features gives {problem}")

    if replacing:
        refuse(value < 0, "a negative value, for which trace='replacing' is undefined. Use another kind of trace")
    if index is not None:
        outside = (index < 0) | (index >= encoder.count)
        refuse(
            outside,
            f"the index {index.flat[outside.argmax()]}, but the shape {encoder.shape} has room for 0 to "
            f"{encoder.count - 1}. Clip the index, as a coordinate can be exactly 0 or 1",
        )
        if traces:
            refuse(np.diff(np.sort(index)) == 0, "the same index twice. Traces need distinct indices")


def _check_shapes(encoder: Encoder) -> int:
    """Returns the number of active features."""
    basis, name = encoder.basis, type(encoder.basis).__name__
    room = f"{name}.shape({encoder.dimensions}) is {encoder.shape}, which is {encoder.count} features"
    features = jax.eval_shape(basis.features, jax.ShapeDtypeStruct((encoder.dimensions,), jnp.result_type(float)))
    if not isinstance(features, Features):
        raise ValueError(f"{name}.features must return jaxrl_cont.Features(index, value)")
    index, value = features
    if value.ndim != 1 or not value.size:
        raise ValueError(f"{name}.features must give its values as a vector, not in the shape {value.shape}")
    if index is None and value.size != encoder.count:
        raise ValueError(f"{name}.features gives {value.size} values and no indices, but {room}")
    if index is not None and (index.shape != value.shape or not jnp.issubdtype(index.dtype, jnp.integer)):
        raise ValueError(
            f"{name}.features must give one integer index for each of its {value.size} values, not "
            f"{index.dtype}{list(index.shape)}"
        )
    sizes = jax.eval_shape(encoder.step_sizes)
    if sizes is not None and sizes.shape != (encoder.count,):
        raise ValueError(
            f"{name}.step_sizes must be flat, with one for each feature, not of shape {sizes.shape}: {room}"
        )
    return value.size


def _points(count: int, dimensions: int) -> np.ndarray:
    """The lowest and the highest corner of the unit cube, then random points, many of them on its faces."""
    points = np.clip(np.random.default_rng(0).uniform(-0.2, 1.2, (count, dimensions)), 0, 1)
    points[:2] = [[0], [1]]
    return points
