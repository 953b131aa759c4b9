"""What the linear agents have in common: a basis, the tasks it suits, and candidate actions."""

import dataclasses
import itertools
import math
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from jaxrl_cont.agents.selection import best
from jaxrl_cont.bases import RBF
from jaxrl_cont.core import Agent, Basis, Box, Discrete, Environment, Space, Transition, derived, setting
from jaxrl_cont.core.chance import uniform
from jaxrl_cont.core.parts import is_concrete
from jaxrl_cont.core.schedules import resolve
from jaxrl_cont.linear import Encoder, Linear, Trace
from jaxrl_cont.linear.checks import check_basis
from jaxrl_cont.linear.stores import MAX_TRACE_STEPS

MAX_WEIGHTS = 200_000_000
MAX_CANDIDATES = 10_000


class LinearAgent(Agent):
    """An agent that is linear in the features of a basis. Its policy is `{"weights": [*features' shape, outputs]}`."""

    basis: Basis = RBF()
    trace_steps: int = derived()

    model: ClassVar[Linear]  # set by `prepare`

    def columns(self, env: Environment) -> int:
        """Weights for each feature of the state."""
        return 1

    def action_dimensions(self, space: Space) -> int:
        """How many dimensions of the action the features span."""
        return 0

    def encoders(self, observations: Box, actions: Any) -> tuple[Encoder, Encoder | None]:
        """Features of the state and, if they span it, of the action."""
        basis, split = self.basis.lower(), observations.size
        total = split + self.action_dimensions(actions)
        over_state = Encoder(basis.restrict(slice(split), total), observations)
        return over_state, Encoder(basis.restrict(slice(split, None), total), actions) if total > split else None

    def accept(self, env: Environment) -> None:
        if not env.observation_space.bounded:
            raise ValueError(
                f"{type(self).__name__} needs a finite range on each observation for its basis to cover, but "
                f"{type(env).__name__} has {env.observation_space}. Give it finite bounds, or use PPO"
            )
        if resolve(self.basis, 0.0) != self.basis:
            raise ValueError(
                f"{self.basis!r} holds a schedule, but {type(self).__name__} needs features that stay fixed"
            )
        replacing = getattr(self, "trace", None) == "replacing"
        if replacing and self.basis.signed:
            raise ValueError(f"trace='replacing' is undefined for {self.basis!r}, whose features can be negative")
        over_state, over_action = self.encoders(env.observation_space, env.action_space)
        size = over_state.count * max(self.columns(env), over_action.count if over_action else 1)
        if size > MAX_WEIGHTS:
            raise ValueError(
                f"{self.basis!r} is too large for the {env.observation_space.size} observations of "
                f"{type(env).__name__}: {size:,} weights ({size * 4 / 1e9:,.1f} GB) a run, where the limit is "
                f"{MAX_WEIGHTS:,}. Use fewer features on each dimension, or PPO"
            )
        traces = bool(self.trace_steps)
        check_basis(over_state, traces, replacing and traces)
        if over_action:
            check_basis(over_action, False, replacing and traces)
        if min(self.trace_steps, env.horizon) > MAX_TRACE_STEPS and over_state.layout.index is not None:
            decay = "`ratio`" if hasattr(self, "ratio") else "`lam` or `gamma`"
            raise ValueError(
                f"With {self.basis!r}, a trace may last {MAX_TRACE_STEPS:,} steps at most, but these hardly decay and "
                f"{type(env).__name__}.max_steps is {env.max_steps}. Lower {decay}, or set a shorter `max_steps`"
            )

    def usual_alpha(self, model: Linear, lam: Any, careful: bool = False) -> Any:
        """The α at which a step corrects a set share of the error.

        The share is less where traces or global features carry it further. It is least for rates of return, which are
        mostly noise.
        """
        share = 0.002 if self.compounds else 0.03 if careful or self.basis.signed else 0.2
        return share * (1 - 0.5 * lam) / model.squared_norm()

    def step_cost(self, env: Environment) -> float:
        layout = self.encoders(env.observation_space, env.action_space)[0].layout
        row = (1.3 if layout.index is None else 2.6) + 0.12 * self.columns(env)
        return len(layout.value) * row * (3 if self.trace_steps else 1) + min(self.trace_steps, env.horizon) / 4

    def policy(self, state: Any) -> dict[str, jax.Array]:
        return {"weights": self.model.export(state.weights)}

    def values(self, policy: dict[str, jax.Array], observation: jax.Array) -> jax.Array:
        return self.model.evaluate(policy["weights"], observation)


class CandidateAgent(LinearAgent):
    """A linear agent with one value for each of a fixed set of actions.

    For continuous actions, `candidates` is that set: an array [count, size], or how many evenly spaced points to take
    on each dimension. Left out, it is the environment's suggestion, or 5 points. With `action_features="shared"` the
    basis spans the action too, so that neighbouring candidates learn together; with `"separate"` each has its own
    weights, as discrete actions always do.
    """

    _: dataclasses.KW_ONLY
    candidates: int | np.ndarray | None = setting(None, kind="static")
    action_features: Literal["shared", "separate"] = "shared"

    actions: ClassVar[jax.Array | None]  # set by `prepare`

    def action_dimensions(self, space: Space) -> int:
        return space.size if isinstance(space, Box) and self.action_features == "shared" else 0

    def columns(self, env: Environment) -> int:
        space = env.action_space
        return space.n if isinstance(space, Discrete) else len(self._candidates(space))

    def accept(self, env: Environment) -> None:
        space = env.action_space
        if isinstance(space, Discrete) and self.candidates is not None:
            raise ValueError(f"`candidates` is for continuous actions, and those of {type(env).__name__} are discrete")
        if isinstance(space, Box):
            points = self._candidates(space)
            if points.ndim != 2 or points.shape[1] != space.size or not len(points):
                raise ValueError(f"`candidates` must have the shape [count, {space.size}], not {list(points.shape)}")
            if self.action_features == "shared" and not space.bounded:
                raise ValueError(
                    f"A basis cannot span the unbounded actions of {type(env).__name__}, {space}. Give them finite "
                    "bounds, or use action_features='separate'"
                )
            slack = 1e-6 * np.maximum(np.abs(points), np.nan_to_num(space.high - space.low, posinf=0)[None])
            if np.any((points < space.low - slack) | (points > space.high + slack)):
                raise ValueError(f"Some `candidates` lie outside the actions of {type(env).__name__}, {space}")
        super().accept(env)

    def prepare_model(self, trace: Trace = "accumulating") -> dict[str, Any]:
        over_state, over_action = self.encoders(self.observation_space, self.action_space)
        steps = min(self.trace_steps, self.max_steps)
        if isinstance(self.action_space, Discrete):
            return {"model": Linear(over_state, self.action_space.n, None, steps, trace), "actions": None}
        actions = jnp.asarray(self._candidates(self.action_space), float)
        shared = (over_action, actions) if over_action else None
        return {"model": Linear(over_state, len(actions), shared, steps, trace), "actions": actions}

    def action(self, choice: jax.Array) -> jax.Array:
        return choice if self.actions is None else self.actions[choice]

    def greedy(self, policy: dict[str, jax.Array], observation: jax.Array, key: jax.Array) -> jax.Array:
        return self.action(best(self.values(policy, observation), uniform(key)))

    def _candidates(self, space: Box) -> Any:
        given = space.candidates if self.candidates is None else self.candidates
        if given is not None and not isinstance(given, int):
            return given[:, None] if given.ndim == 1 and space.size == 1 else given
        points = 5 if given is None else given
        if points < 2 or points**space.size > MAX_CANDIDATES or not space.bounded:
            raise ValueError(
                f"`candidates` needs a bounded action and 2 or more points on each dimension, for {MAX_CANDIDATES:,} "
                f"actions at most; {points} points on {space} give {points**space.size:,}. List them, or use PPO"
            )
        unit = np.array(list(itertools.product(np.linspace(0, 1, points), repeat=space.size)))
        return space.low[None] + unit * (space.high - space.low)[None]


def bootstrap_observation(transition: Transition) -> jax.Array:
    """The next observation. Nothing is learned from a terminal one, which may be NaN, so zeros take its place."""
    return jnp.where(transition.terminated | ~transition.valid, 0, transition.next_observation)


def trace_steps(*factors: Any) -> int:
    """After how many steps a trace that decays by the product of `factors` is below float32's resolution."""
    decay = math.prod(max(getattr(f, "extremes", [f])) if is_concrete(f) else 1.0 for f in factors)
    return 0 if decay == 0 else 2**31 - 1 if decay == 1 else math.ceil(math.log(1e-7) / math.log(decay))
