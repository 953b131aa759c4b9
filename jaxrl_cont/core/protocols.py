"""What the loop asks of an environment, a basis, an agent and a reward transform. Each describes one run."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self

import jax

from jaxrl_cont.core.parts import Part, setting
from jaxrl_cont.core.schedules import resolve
from jaxrl_cont.core.spaces import Box, Space

Metrics = Mapping[str, Any]  # named scalars
MAX_STEPS = 2_000_000_000  # counters are 32-bit


class Step(NamedTuple):
    """What `Environment.step` returns. Time limits are the loop's business, so there is no truncation here."""

    state: Any
    reward: Any  # []
    terminated: Any  # []
    metrics: Metrics = {}  # noqa: RUF012  (never changed); summed over each episode


class Transition(NamedTuple):
    """What an agent learns from. For an agent with a `Rollout`, each field has the leading axes [steps, envs]."""

    observation: jax.Array  # [size]
    action: jax.Array  # [] or [size]
    reward: jax.Array  # [], after the reward transform
    next_observation: jax.Array  # [size], from the same episode even where it has ended
    terminated: jax.Array  # []
    truncated: jax.Array  # []
    time: jax.Array  # [], steps taken earlier in this episode
    valid: jax.Array  # [], False for padding, from which nothing may be learned
    extras: Any  # what `act` returned beside the action

    @property
    def done(self) -> jax.Array:
        return self.terminated | self.truncated


class Rollout(NamedTuple):
    """Update after `steps` steps, or one whole episode, in each of `envs` environments."""

    steps: int | Literal["episode"]
    envs: int = 1


class Environment(Part):
    """A task, as pure functions. Subclasses give the two spaces, `reset` and `step`.

    An episode is truncated after `max_steps` steps. With `max_steps=None` there is no time limit.
    """

    _: dataclasses.KW_ONLY
    max_steps: int | None = setting(1000, at_least=1, at_most=MAX_STEPS)

    compounds: ClassVar[bool] = False  # rewards are rates of return, so `log_growth` is recorded
    metric: ClassVar[str] = "episode_return"  # what analyses use by default
    minimize: ClassVar[bool] = False  # less of `metric` is better
    terminates: ClassVar[bool | None] = None  # whether episodes can end without a time limit, where that is known
    scored_whole: ClassVar[bool] = False  # greedy episodes are never cut short, however long they are
    observation_settings: ClassVar[tuple[str, ...]] = ()  # settings that change only what the agent sees of the task

    _advice: ClassVar[str] = (
        "A gymnax task goes through from_gymnax. One from Gymnasium runs in Python and cannot be compiled: "
        "use the built-in task of that name, or write it as a subclass of jaxrl_cont.Environment"
    )

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._hints["max_steps"] = int | None  # also where a subclass annotates its own default as `int`

    @property
    def horizon(self) -> int:
        """The most steps that an episode can take: `max_steps` or, without one, the most that a run takes."""
        return MAX_STEPS if self.max_steps is None else self.max_steps

    @property
    def continuing(self) -> bool:
        """Whether there is no time limit, and episodes are not known to end by themselves."""
        return self.horizon == MAX_STEPS and not self.terminates

    @property
    def observation_space(self) -> Box:
        raise NotImplementedError(f"{type(self).__name__} needs an `observation_space`")

    @property
    def action_space(self) -> Space:
        raise NotImplementedError(f"{type(self).__name__} needs an `action_space`")

    @property
    def worst_reward(self) -> float | None:
        """The least reward of one step, if it is known, so that ruin can be ruled out before a run."""
        return None

    def reset(self, key: jax.Array) -> Any:
        """The state in which an episode starts: any pytree of arrays."""
        raise NotImplementedError(f"{type(self).__name__} needs a `reset(key)`")

    def step(self, key: jax.Array, state: Any, action: jax.Array) -> Step:
        raise NotImplementedError(f"{type(self).__name__} needs a `step(key, state, action)`")

    def observe(self, state: Any) -> jax.Array:
        """What the agent sees: a vector, by default the state itself."""
        return state

    def for_evaluation(self) -> Self:
        """The task on which greedy scores are taken."""
        return self

    def as_observed_in(self, trained: "Environment") -> Self:
        """This task, for a policy that was trained on another. Observations that are fitted to data take its fit."""
        return self

    def assess(self, act: Callable[[Any], Any], value: Callable[[Any], Any], fraction: Any) -> Metrics:
        """Exact scores of a policy, given its greedy action and its state value as functions of an observation."""
        return {}

    def draw(self, ax: Any, state: Any = None) -> None:
        """Draws the task on matplotlib axes and, if one is given, a state."""
        if state is not None:
            observation = self.observe(state)
            ax.bar(range(len(observation)), observation)


class Features(NamedTuple):
    """A feature vector. A local basis lists only its active features, by distinct flat indices."""

    index: jax.Array | None  # type: ignore[assignment]  # [active], or None where `value` holds every feature
    value: jax.Array  # [active]


class Basis(Part):
    """Features of a point in the unit cube. Subclasses give `shape` and `features`."""

    signed: ClassVar[bool] = False  # features can be negative

    def shape(self, dimensions: int) -> tuple[int, ...]:
        """The features as an array; their count is the product."""
        raise NotImplementedError(f"{type(self).__name__} needs a `shape(dimensions)`")

    def features(self, point: jax.Array) -> Features:
        raise NotImplementedError(f"{type(self).__name__} needs a `features(point)`")

    def step_sizes(self, dimensions: int) -> jax.Array | None:
        """A factor on the step size of each feature, flat."""
        return None

    def restrict(self, chosen: slice, dimensions: int) -> Self:
        """The basis over some of the `dimensions` that it was set up for: those of the state, or of the action."""
        return self


class Agent(Part):
    """A learner. Subclasses give `init`, `act`, `update` and `greedy`, and may read the task's spaces from `self`."""

    # These describe the task. They are not settings: `bind` fills them in.
    observation_space: ClassVar[Box]
    action_space: ClassVar[Any]
    max_steps: ClassVar[int]
    compounds: ClassVar[bool]

    @property
    def rollout(self) -> Rollout | None:
        """When `update` is called. None is after each step, with one unbatched transition."""
        return None

    def accept(self, env: Environment) -> None:
        """Raises ValueError, with the reason, for a task that this agent cannot take."""

    def prepare(self) -> dict[str, Any]:
        """Attributes to compute once, outside the loop."""
        return {}

    def step_cost(self, env: Environment) -> float:
        """Nanoseconds of a step that depend on capacities. The planner weighs padding by this."""
        return 0.0

    def init(self, key: jax.Array) -> Any:
        """The learner's state: any pytree of finite arrays."""
        raise NotImplementedError(f"{type(self).__name__} needs an `init(key)`")

    def noise(self, key: jax.Array) -> Any:
        """What `act` gets as its last argument. Numbers drawn here are drawn many steps at once, which is faster."""
        return key

    def act(self, state: Any, observation: jax.Array, noise: Any, /) -> tuple[jax.Array, Any]:
        """An action, and anything that `update` should get back as `Transition.extras`."""
        raise NotImplementedError(f"{type(self).__name__} needs an `act(state, observation, key)`")

    def update(self, state: Any, transition: Transition, key: jax.Array, /) -> tuple[Any, Metrics]:
        """The new state, and named scalars, which are recorded as means over steps."""
        raise NotImplementedError(f"{type(self).__name__} needs an `update(state, transition, key)`")

    def policy(self, state: Any) -> Any:
        """The part of the state that `greedy` and `values` need. This is what results keep."""
        return state

    def greedy(self, policy: Any, observation: jax.Array, key: jax.Array, /) -> jax.Array:
        """The best action. `key` is for breaking ties."""
        raise NotImplementedError(f"{type(self).__name__} needs a `greedy(policy, observation, key)`")

    def values(self, policy: Any, observation: jax.Array, /) -> jax.Array:
        """What was learned: a value for each action, or one for the state."""
        raise NotImplementedError(f"{type(self).__name__} has no `values(policy, observation)`")

    def bind(self, env: Environment) -> Self:
        """This agent, ready to work on `env`."""
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        agent = self.lower().evolve(**spaces, max_steps=env.horizon, compounds=env.compounds)
        return agent.evolve(**agent.at(0.0).prepare())

    def at(self, progress: Any) -> Self:
        """This agent with each schedule replaced by its value, once the given share of the budget is used."""
        return resolve(self, progress)


class Transform(Part):
    """Stands between the environment's reward and the learner. A reward of −∞ is ruin, and ends the run."""

    @property
    def can_ruin(self) -> bool:
        """False spares the loop its watch for ruin."""
        return True

    def accept(self, env: Environment) -> None:
        """Raises ValueError for a task on which this transform can be undefined."""

    def init(self) -> Any:
        return ()

    def apply(self, state: Any, reward: jax.Array) -> jax.Array:
        """What the learner sees, element by element."""
        raise NotImplementedError(f"{type(self).__name__} needs an `apply(state, reward)`")

    def update(self, state: Any, reward: jax.Array, valid: jax.Array) -> Any:
        """Learns from one step's rewards: a scalar, or one for each environment."""
        return state

    def fraction(self, state: Any) -> Any:
        """Wealth is multiplied by 1 + fraction · reward."""
        return 1.0

    def metrics(self, state: Any) -> Metrics:
        return {}
