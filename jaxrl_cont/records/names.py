"""The names that metrics may have."""

from collections.abc import Iterable
from typing import Any

from jaxrl_cont.core.stepping import require

FINAL = ".final"  # A curve's name with this appended is that of its final score.
RESERVED = {
    *("seed", "episode", "step", "evaluation", "steps", "status"),
    *("length", "return", "reward_rate", "truncations", "cut_at"),
}


def check_names(metrics: Iterable[Any]) -> None:
    """Refuses a name that is no text, is used twice, or would stand for two variables in the results."""
    names = list(metrics)
    for name in names:
        require(isinstance(name, str) and name, f"A metric's name must be text, not {name!r}")
        taken = name in RESERVED or name.endswith(FINAL) or name.startswith(("greedy_", "evaluation_", "episode_"))
        require(not taken and names.count(name) == 1, f"The metric name {name!r} is taken. Give it another")
