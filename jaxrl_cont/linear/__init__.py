"""The only code that touches linear weights."""

from jaxrl_cont.linear.encoder import Encoder
from jaxrl_cont.linear.model import Linear, Trace

__all__ = ["Encoder", "Linear", "Trace"]
