"""Code, identified by what it computes: the operations and constants that JAX records as it traces.

A trace covers whatever the code reads, globals included. The lowered text of a program would not do, because it leaves
out large constants.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from jaxrl_cont.identity.objects import array_digest, stable_repr

# These carry Python rules for gradients and batching. A rule that is used shows in the trace by what it computes.
WITH_RULES = ("custom_jvp_call", "custom_vjp_call", "custom_vmap_call", "checkpoint", "remat2")


class Fingerprint(NamedTuple):
    digest: str
    calls_python: bool  # A compiled copy would go on calling the functions that it was compiled with.
    identified: bool  # False if results depend on such calls, which a trace cannot see into.


def fingerprint(*jaxprs: Any, inputs: Sequence[str] = ()) -> Fingerprint:
    """With names for the `inputs`, one that is not used changes nothing."""
    reader = _Reader()
    for jaxpr in jaxprs:
        reader.jaxpr(jaxpr, inputs)
    return Fingerprint(reader.hash.hexdigest()[:32], reader.calls_python, reader.identified)


class _Reader:
    def __init__(self) -> None:
        self.hash, self.calls_python, self.identified = hashlib.sha256(), False, True

    def write(self, *words: Any) -> None:
        self.hash.update(repr(words).encode())

    def jaxpr(self, closed: Any, inputs: Sequence[str] = ()) -> None:
        constants = [array_digest(each) for each in getattr(closed, "consts", ())]
        jaxpr = getattr(closed, "jaxpr", closed)
        names: dict[Any, Any] = {var: ("constant", place) for place, var in enumerate(jaxpr.constvars)}
        names |= zip(jaxpr.invars, inputs or range(len(jaxpr.invars)), strict=True)

        def operands(variables: Any) -> list[Any]:
            return [(array_digest(x.val) if isinstance(x, Literal) else names[x], str(x.aval)) for x in variables]

        self.write("begin", constants)
        for number, equation in enumerate(jaxpr.eqns):
            self.write(equation.primitive.name, operands(equation.invars))
            if "callback" in equation.params:
                self.calls_python = True
                self.identified &= not equation.outvars
            for name, parameter in sorted(equation.params.items()):
                self.parameter(equation, name, parameter)
            names |= {var: (number, place) for place, var in enumerate(equation.outvars)}
        self.write("end", operands(jaxpr.outvars))

    def parameter(self, equation: Any, name: str, value: Any) -> None:
        if isinstance(value, Jaxpr | ClosedJaxpr):
            self.jaxpr(value)
        elif type(value) in (tuple, list):
            self.write(name, len(value))
            for item in value:
                self.parameter(equation, name, item)
        elif name != "name" and equation.primitive.name not in WITH_RULES:
            self.write(name, array_digest(value) if isinstance(value, np.ndarray | jax.Array) else stable_repr(value))
