"""What one run consists of, as users write it and as it is compiled."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Agent, Box, Discrete, Environment, Part, Transform, setting
from jaxrl_cont.core.parts import capacities, with_capacities
from jaxrl_cont.core.protocols import MAX_STEPS
from jaxrl_cont.rewards import Identity

WINDOWS = 100  # points on a curve by step, unless `record_every` says otherwise


class Experiment(Part):
    """One run. It ends after `episodes` episodes or `steps` steps, whichever comes first.

    With `episodes`, curves have a point for each episode. With `steps` alone, they have one for each window of
    `record_every` steps. The greedy policy is scored at the end and, if asked, after every `evaluate_every` episodes
    (or steps, with `steps` alone), each time by the mean of `greedy_episodes` episodes.
    """

    env: Environment
    agent: Agent
    reward: Transform = Identity()
    episodes: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    steps: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    record_every: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    evaluate_every: int | None = setting(None, at_least=1)
    greedy_episodes: int = setting(5, at_least=1)

    def check(self) -> None:
        if self.episodes is None and self.steps is None:
            raise ValueError("An Experiment needs a budget: give `episodes`, `steps` or both")
        if self.episodes is not None and self.record_every is not None:
            raise ValueError("`record_every` is for a budget of `steps` alone: with `episodes`, each one is recorded")
        if (self.evaluate_every or 0) > self.extent:
            raise ValueError(f"`evaluate_every` ({self.evaluate_every:,}) is beyond the budget ({self.extent:,})")
        name = type(self.env).__name__
        if not isinstance(self.env.observation_space, Box):
            raise ValueError(f"{name}.observation_space must be a Box. Observe a state's number as a vector of one")
        if not isinstance(self.env.action_space, Box | Discrete):
            raise ValueError(f"{name}.action_space must be a jaxrl_cont Box or Discrete")
        self.agent.accept(self.env)
        self.reward.accept(self.env)

    @property
    def unit(self) -> str:
        """What curves are indexed by."""
        return "step" if self.episodes is None else "episode"

    @property
    def extent(self) -> int:
        """The budget, in `unit`s."""
        return self.episodes or self.steps or 0

    @property
    def window(self) -> int:
        """The `unit`s that one point of a curve covers."""
        return 1 if self.episodes else self.record_every or -(-self.extent // WINDOWS)

    def curve_points(self) -> np.ndarray:
        """Where each point of a curve ends."""
        return np.minimum(np.arange(self.window, self.extent + self.window, self.window), self.extent)

    def evaluation_points(self) -> np.ndarray:
        return (
            np.arange(self.evaluate_every, self.extent + 1, self.evaluate_every)
            if self.evaluate_every
            else np.arange(0)
        )

    def lower(self) -> "Lowered":
        points = -(-self.extent // self.window)
        budget = Budget(
            episodes=self.episodes,
            steps=self.steps or MAX_STEPS,
            window=self.window,
            evaluate_every=self.evaluate_every,
            points=points if self.episodes or self.record_every else WINDOWS,
            evaluations=self.extent // self.evaluate_every if self.evaluate_every else 0,
        )
        return Lowered(self.env.lower(), self.agent.lower(), self.reward.lower(), budget, self.greedy_episodes)


class Budget(Part):
    """The limits of a run, traced, and the room for its records."""

    episodes: int | None = setting(kind="traced")
    steps: int = setting(kind="traced")
    window: int = setting(kind="traced")
    evaluate_every: int | None = setting(kind="traced")
    points: int = setting(kind="capacity")
    evaluations: int = setting(kind="capacity")


class Lowered(Part):
    """An experiment as it is compiled. Two with the same `structure` can be padded to share a program."""

    env: Environment
    agent: Agent
    reward: Transform
    budget: Budget
    greedy_episodes: int

    def structure(self) -> Any:
        """All that a program depends on, but for the values of the capacities."""
        leaves, tree = jax.tree.flatten(with_capacities(self, iter(map(np.shape, capacities(self)))))
        return tree, tuple(getattr(leaf, "shape", ()) for leaf in leaves)


def pad(experiments: list[Lowered]) -> list[Lowered]:
    """Raises each capacity to the greatest among experiments of one structure."""

    def greater(a: Any, b: Any) -> Any:
        return tuple(map(max, a, b)) if isinstance(a, tuple) else a if a == b else max(a, b)

    greatest = [functools.reduce(greater, values) for values in zip(*map(capacities, experiments), strict=True)]
    return [with_capacities(experiment, iter(greatest)) for experiment in experiments]


def stack(experiments: Iterable[Experiment]) -> Lowered:
    """Pads experiments and stacks them on a leading axis, for `jax.vmap(train)`.

    They may differ in any number, in feature counts, between `Triangular` and `RBF`, and among the fixed transforms.
    """
    lowered = [experiment.lower() for experiment in experiments]
    if not lowered:
        raise ValueError("`stack` needs at least one experiment")
    for position, other in enumerate(lowered):
        if other.structure() != lowered[0].structure():
            raise ValueError(
                f"Experiments 0 and {position} need different programs, so they cannot be stacked (`sweep` takes any "
                f"mix). They differ in a class or a static setting:\n{lowered[0]!r}\n{other!r}"
            )
    return jax.tree.map(lambda *leaves: jnp.asarray(np.stack(leaves)), *pad(lowered))
