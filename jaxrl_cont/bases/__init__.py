"""Features for the linear agents."""

from jaxrl_cont.bases.fourier import Fourier
from jaxrl_cont.bases.grid import RBF, Triangular
from jaxrl_cont.bases.tiles import Tiles

__all__ = ["RBF", "Fourier", "Tiles", "Triangular"]
