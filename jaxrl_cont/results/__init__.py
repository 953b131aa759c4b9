"""Labelled results: data, statistics, plots and storage."""

from jaxrl_cont.results.combine import concat
from jaxrl_cont.results.policy import Policy
from jaxrl_cont.results.results import Best, Results, load

__all__ = ["Best", "Policy", "Results", "concat", "load"]
