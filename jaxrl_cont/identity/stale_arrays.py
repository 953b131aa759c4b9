"""Finds NumPy arrays that have changed in place behind JAX's back.

JAX makes a 32-bit copy of a 64-bit array that code reads. While any program holds that copy, JAX also gives it to each
new trace of the same array, so neither the trace nor its digest would show a change.
"""

import gc
import weakref

import jax
import numpy as np


def stale_arrays() -> list[np.ndarray]:
    """The arrays that JAX now sees with other values than they have. It refers to each that it has copied weakly."""
    arrays = [each() for each in gc.get_objects() if type(each) is weakref.ref]
    copied = [x for x in arrays if type(x) is np.ndarray and x.dtype.kind in "iufc" and x.dtype.itemsize >= 8]
    with jax.ensure_compile_time_eval():
        return [x for x in copied if not np.array_equal(jax.device_put(x), jax.device_put(x.copy()), equal_nan=True)]
