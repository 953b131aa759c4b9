"""What one run consists of, as users write it and as it is compiled."""

import functools
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.core import Agent, Box, Discrete, Environment, Part, Transform, setting
from jaxrl_cont.core.parts import capacities, with_capacities, without_capacities
from jaxrl_cont.core.protocols import MAX_STEPS
from jaxrl_cont.rewards import Identity

WINDOWS = 100  # points on a curve by step, unless `record_every` says otherwise
GREEDY_STEPS = 10_000  # a greedy episode may always last this long, unless `greedy_steps` says otherwise


class Experiment(Part):
    """One run. It ends after `episodes` episodes or `steps` steps, whichever comes first.

    With `episodes`, curves have a point for each episode. With `steps` alone, they have one for each window of
    `record_every` steps. The greedy policy is scored at the end and, if asked, after every `evaluate_every` episodes
    (or steps, with `steps` alone), each time by the mean of `greedy_episodes` episodes; 0 plays none. These are cut
    after `greedy_steps` steps: by default as many as the run has trained for, and 10,000 at least.
    """

    env: Environment
    agent: Agent
    reward: Transform = Identity()
    episodes: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    steps: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    record_every: int | None = setting(None, at_least=1, at_most=MAX_STEPS)
    evaluate_every: int | None = setting(None, at_least=1)
    greedy_episodes: int = setting(5, at_least=0, at_most=10_000_000)
    greedy_steps: int | None = setting(None, at_least=1, at_most=MAX_STEPS)

    def check(self) -> None:
        if self.episodes is None and self.steps is None:
            raise ValueError("An Experiment needs a budget: give `episodes`, `steps` or both")
        if self.episodes is not None and self.record_every is not None:
            raise ValueError("`record_every` is for a budget of `steps` alone: with `episodes`, each one is recorded")
        if (self.evaluate_every or 0) > self.extent:
            raise ValueError(f"`evaluate_every` ({self.evaluate_every:,}) is beyond the budget ({self.extent:,})")
        name = type(self.env).__name__
        if self.steps is None and self.env.max_steps is None and self.env.terminates is False:
            raise ValueError(f"With max_steps=None, an episode of {name} never ends. Give a budget of `steps`")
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

    @property
    def goal(self) -> tuple[str, bool]:
        """The metric that analyses use by default, and whether less of it is better."""
        if self.env.continuing and self.unit == "step" and self.env.metric == Environment.metric:
            return "reward_rate", self.env.minimize
        return self.env.metric, self.env.minimize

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
            greedy_steps=self.greedy_steps or (GREEDY_STEPS if self.env.continuing and self.unit == "step" else 0),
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
    greedy_steps: int = setting(kind="traced")  # 0 where the limit follows the steps trained for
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
        leaves, tree = jax.tree.flatten(without_capacities(self))
        return tree, tuple((array.shape, array.dtype) for array in map(np.asarray, leaves))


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
                f"mix). They differ in a class, in a static setting, or in a size inside a class of your own that "
                f"does not say `paddable = True`:\n{lowered[0]!r}\n{other!r}"
            )
    return jax.tree.map(lambda *leaves: jnp.asarray(canonical(np.stack(leaves))), *pad(lowered))


def canonical(setting: Any) -> np.ndarray:
    """A traced setting in the dtype that JAX computes with. A number that this dtype cannot hold is refused."""
    given = np.asarray(setting)
    with np.errstate(over="ignore"):
        array = given.astype(jax.dtypes.canonicalize_dtype(given.dtype))
    lost = array != given if given.dtype.kind in "iu" else np.isinf(array) & np.isfinite(given)
    if lost.any():
        raise ValueError(
            f"A setting holds {given[lost].flat[0]}, which does not fit in {array.dtype}. "
            "Scale it down, or turn on `jax_enable_x64`"
        )
    return array
