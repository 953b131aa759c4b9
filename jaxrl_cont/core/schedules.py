"""Settings that change as a run uses up its budget."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp

from jaxrl_cont.core.parts import Part, setting


class Schedule(Part):
    """Moves from `start` to `end` over the first `over` share of the budget, then stays."""

    start: float
    end: float
    over: float = setting(1.0, above=0, at_most=1)

    @property
    def extremes(self) -> tuple[float, float]:
        """What is held against the limits of the setting that the schedule stands for."""
        return self.start, self.end

    def __call__(self, progress: Any) -> jax.Array:
        return self.interpolate(jnp.minimum(progress / self.over, 1.0))

    def interpolate(self, share: jax.Array) -> jax.Array:
        raise NotImplementedError


def resolve(value: Any, progress: Any) -> Any:
    """`value` with each schedule in it replaced by its number: in parts, tuples, lists and dicts, at any depth."""
    if isinstance(value, Schedule):
        return value(progress)
    if isinstance(value, Part):
        return value.evolve(**{name: resolve(getattr(value, name), progress) for name in value._kinds})

    def is_part(node: Any) -> bool:
        return isinstance(node, Part)

    if not any(map(is_part, jax.tree.leaves(value, is_leaf=is_part))):
        return value
    return jax.tree.map(lambda leaf: resolve(leaf, progress) if is_part(leaf) else leaf, value, is_leaf=is_part)


# A number or a schedule. An agent's methods only ever see the number of the moment.
if TYPE_CHECKING:
    Scheduled = Any
else:
    Scheduled = float | Schedule


class LinearSchedule(Schedule):
    """Equal differences in equal times."""

    def interpolate(self, share: jax.Array) -> jax.Array:
        return (1 - share) * self.start + share * self.end


class ExponentialSchedule(Schedule):
    """Equal ratios in equal times."""

    start: float = setting(above=0)
    end: float = setting(above=0)

    def interpolate(self, share: jax.Array) -> jax.Array:
        return self.start * (self.end / self.start) ** share
